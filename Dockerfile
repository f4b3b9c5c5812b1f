# cpu:     docker build --tag opfarm:cpu .
# ascend:  docker build --tag opfarm:ascend --target ascend \
#              --build-arg CANN_IMAGE=quay.io/ascend/cann:9.0.1-910b-ubuntu22.04-py3.11 .
#
# The classic builder runs every stage above its target. So CANN_IMAGE has no default, and `cpu` comes last.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
ARG CANN_IMAGE

FROM ${CANN_IMAGE:-$PYTHON_IMAGE} AS installed
COPY pyproject.toml README.md LICENSE /usr/src/opfarm/
COPY proto /usr/src/opfarm/proto
COPY kernels /usr/src/opfarm/kernels
COPY server /usr/src/opfarm/server
COPY client /usr/src/opfarm/client
# The official Python images hold no bytecode for the standard library, and a read-only container cannot add it.
RUN python3 -m venv --system-site-packages /opt/opfarm \
    && /opt/opfarm/bin/pip install --no-cache-dir '/usr/src/opfarm[cluster]' \
    && python3 -m compileall -q -x '/(tests?|site-packages)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY docker/healthcheck.py /opt/opfarm/
COPY docker/launch.py /usr/local/bin/opfarm
# The compose file's tests add pytest this way.
ARG MORE_PACKAGES
RUN chmod 755 /opt/opfarm/healthcheck.py /usr/local/bin/opfarm \
    && if [ -n "$MORE_PACKAGES" ]; then /opt/opfarm/bin/pip install --no-cache-dir $MORE_PACKAGES; fi
# /dev/shm can be written even in a read-only container, so `opfarm drain` finds its secret there.
ENV OPFARM_LISTEN=0.0.0.0:50051 XDG_STATE_HOME=/dev/shm
EXPOSE 50051
HEALTHCHECK --interval=2s --timeout=5s --start-period=5m --retries=5 \
    CMD ["/opt/opfarm/bin/python", "-I", "-S", "/opt/opfarm/healthcheck.py"]
# No ENTRYPOINT: that of CANN's image sets up CANN's environment.
CMD ["opfarm", "serve"]

FROM installed AS ascend
ENV OPFARM_BACKEND=ascend

FROM installed AS cpu
ARG CANN_IMAGE
RUN if [ -n "$CANN_IMAGE" ]; then echo "CANN_IMAGE needs --target ascend" >&2; exit 1; fi \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /nonexistent opfarm \
    && /opt/opfarm/bin/python -m opfarm_kernels.precompile /opt/opfarm/kernels
ENV OPFARM_BACKEND=cpu OPFARM_KERNELS=/opt/opfarm/kernels
USER 10001:10001
