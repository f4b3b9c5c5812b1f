"""The compose file's services."""

import json
import os
import shutil
import subprocess
from functools import partial

import pytest

import opfarm
from cluster.hosts import free_port
from images import ASCEND, CANN, CPU, docker
from opfarm_proto import tokens
from servers import until
from standin import StandIn

pytestmark = pytest.mark.slow  # Compose builds the images again.

# There is no card or driver to pass, and nothing may listen beyond loopback.
ON_THE_STAND_IN = """
services:
  ascend:
    devices: !reset []
    ports: !override ["127.0.0.1::50051"]
    volumes: !override ["{credentials}:/etc/opfarm:ro", "{standin}:/standin"]
"""


@pytest.fixture
def compose(building):
    names = {"OPFARM_CPU_IMAGE": f"{CPU}-compose", "OPFARM_ASCEND_IMAGE": f"{ASCEND}-compose", "CANN_IMAGE": CANN}
    command = ("compose", "--project-name", f"opfarm-test-{os.getpid()}", "--file", "docker-compose.yml")
    compose = partial(docker, *command, OPFARM_CPU_PORT="0", **names)
    yield compose
    compose("--profile", "*", "down", "--rmi", "local")


def test_up_gives_a_healthy_cpu_server_on_loopback(compose, cpu_image):
    compose("up", "--wait")
    assert compose("ps", "--services") == "cpu"
    address = compose("port", "cpu", 50051)
    assert address.startswith("127.0.0.1:")
    with opfarm.connect(address) as session:
        assert session.eq(1, 1)


def test_the_test_profile_returns_the_tests_exit_code(compose, cpu_image, project):
    command = ("--profile", "test", "run", "--rm", "test")
    said = compose(*command)
    assert "7 passed" in said
    assert "on the pool at cpu:50051" in said
    project.tests("def test_wrong(opfarm_session): assert opfarm_session.eq(1, 2)")
    assert "1 failed" in compose(*command, code=1, OPFARM_TESTS=str(project.folder))


def test_the_cluster_profile_is_one_pool_of_two_hosts(compose, cpu_image, tmp_path):
    variables = {f"OPFARM_HOST{number}_PORT": str(free_port()) for number in (1, 2)}
    first, second = (f"127.0.0.1:{port}" for port in variables.values())
    if base := os.environ.get("PYTHON_IMAGE"):  # There is no registry, so the image is made of this machine's etcd.
        shutil.copy(shutil.which("etcd"), tmp_path)
        (tmp_path / "Dockerfile").write_text(f"FROM {base}\nCOPY etcd /usr/local/bin/\n")
        docker("build", "--tag", "opfarm-test:etcd", tmp_path)
        variables["ETCD_IMAGE"] = "opfarm-test:etcd"
    compose("up", "--wait", "host1", "host2", **variables)
    status = ("exec", "-T", "host1", "opfarm", "status", first, "--json")
    until(lambda: len(json.loads(compose(*status, **variables))["hosts"]) == 2)
    with opfarm.connect(first, soc="a3") as session:
        assert session.device.host == second
        assert session.eq(1, 1)


def test_the_ascend_profile_passes_the_card_and_its_driver(compose):
    service = json.loads(compose("--profile", "ascend", "config", "--format", "json"))["services"]["ascend"]
    assert "/dev/davinci_manager" in str(service["devices"])
    assert ("/usr/local/Ascend/driver/lib64",) * 2 in [(each["source"], each["target"]) for each in service["volumes"]]


def test_the_ascend_profile_is_healthy_behind_tls_and_tokens(compose, ascend_image, tmp_path):
    cann, certificate = StandIn(tmp_path / "standin"), tmp_path / "cert.pem"
    subject = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")
    key = ("-newkey", "rsa:2048", "-nodes", "-keyout", tmp_path / "key.pem")
    subprocess.run(["openssl", "req", "-x509", *key, *subject, "-out", certificate], check=True)
    token = tokens.add(tmp_path / "tokens.json", tokens.Token("ci"))
    (tmp_path / "override.yml").write_text(ON_THE_STAND_IN.format(credentials=tmp_path, standin=cann.folder))

    compose("--file", tmp_path / "override.yml", "--profile", "ascend", "up", "--wait", "ascend")
    address = compose("port", "ascend", 50051).replace("127.0.0.1", "localhost")
    with pytest.raises(opfarm.TokenRefused):
        opfarm.connect(address, ca=certificate)
    with opfarm.connect(address, ca=certificate, token=token, backend="ascend") as session:
        assert session.eq(1, 1)
