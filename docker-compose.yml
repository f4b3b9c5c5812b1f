# docs/containers.md explains the services.
name: opfarm

services:
  cpu: &cpu
    image: ${OPFARM_CPU_IMAGE:-opfarm:cpu}
    pull_policy: build
    build:
      context: .
      args: [PYTHON_IMAGE]
    environment:
      OPFARM_INSECURE: "1"  # Only this machine and this project's containers can reach it.
      OPFARM_SOC: ${OPFARM_SOC:-a2}
    ports: ["127.0.0.1:${OPFARM_CPU_PORT:-50051}:50051"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  test:
    profiles: [test]
    pull_policy: build
    build:
      context: .
      target: installed
      args: [PYTHON_IMAGE, MORE_PACKAGES=pytest]
    depends_on:
      cpu: {condition: service_healthy}
    environment:
      OPFARM_TARGET: cpu:50051
    volumes: ["${OPFARM_TESTS:-./examples/softmax}:/tests:ro"]
    working_dir: /tests
    command: [/opt/opfarm/bin/pytest, -p, "no:cacheprovider"]
    healthcheck: {disable: true}

  ascend:
    profiles: [ascend]
    image: ${OPFARM_ASCEND_IMAGE:-opfarm:ascend}
    pull_policy: build
    build:
      context: .
      target: ascend
      args:
        CANN_IMAGE: ${CANN_IMAGE:-quay.io/ascend/cann:9.0.1-910b-ubuntu22.04-py3.11}
    environment:
      OPFARM_TLS_CERT: /etc/opfarm/cert.pem
      OPFARM_TLS_KEY: /etc/opfarm/key.pem
      OPFARM_TOKENS: /etc/opfarm/tokens.json
      OPFARM_WORKER_PORTS: 50100-50107
    ports: ["${OPFARM_ASCEND_PORT:-50052}:50051", "50100-50107:50100-50107"]
    devices:
      - /dev/davinci0  # Add a line for each further card.
      - /dev/davinci_manager
      - /dev/devmm_svm
      - /dev/hisi_hdc
    # In this long form a missing source is an error, where the short form would make an empty folder of it.
    volumes:
      # The folder and not its files, because `opfarm token` replaces the file.
      - {type: bind, read_only: true, source: "${OPFARM_CREDENTIALS:-/etc/opfarm}", target: /etc/opfarm}
      - {type: bind, read_only: true, source: &install /etc/ascend_install.info, target: *install }
      - {type: bind, read_only: true, source: &driver /usr/local/Ascend/driver/lib64, target: *driver }
      - {type: bind, read_only: true, source: &version /usr/local/Ascend/driver/version.info, target: *version }
      - {type: bind, read_only: true, source: &smi /usr/local/bin/npu-smi, target: *smi }
      - {type: bind, read_only: true, source: &dcmi /usr/local/dcmi, target: *dcmi }
    restart: unless-stopped
    stop_grace_period: 30s

  # A pool of two hosts. They share etcd's network, so that one loopback address means the same host to them and to
  # this machine's clients, which are redirected from one to the other.
  etcd:
    profiles: [cluster]
    image: ${ETCD_IMAGE:-quay.io/coreos/etcd:v3.5.21}
    command: [etcd, --data-dir=/tmp/etcd]
    tmpfs: [/tmp]
    ports:
      - 127.0.0.1:${OPFARM_HOST1_PORT:-50061}:${OPFARM_HOST1_PORT:-50061}
      - 127.0.0.1:${OPFARM_HOST2_PORT:-50062}:${OPFARM_HOST2_PORT:-50062}

  host1: &host
    <<: *cpu
    image: ${OPFARM_CPU_IMAGE:-opfarm:cpu}-host1  # Two builds of one tag would collide.
    profiles: [cluster]
    network_mode: service:etcd
    ports: []
    environment: &member
      OPFARM_INSECURE: "1"
      OPFARM_ETCD: http://127.0.0.1:2379
      OPFARM_LISTEN: 0.0.0.0:${OPFARM_HOST1_PORT:-50061}
      OPFARM_ADVERTISE: 127.0.0.1:${OPFARM_HOST1_PORT:-50061}

  host2:
    <<: *host
    image: ${OPFARM_CPU_IMAGE:-opfarm:cpu}-host2
    environment:
      <<: *member
      OPFARM_LISTEN: 0.0.0.0:${OPFARM_HOST2_PORT:-50062}
      OPFARM_ADVERTISE: 127.0.0.1:${OPFARM_HOST2_PORT:-50062}
      OPFARM_SOC: a3
