"""`opfarm.container`, and `--opfarm-image`, which uses it."""

import os
import subprocess

import pytest

import opfarm
from images import ROOT, docker, exists
from projects import EXAMPLE, PYTEST
from servers import until


def test_a_container_serves_on_loopback_and_is_removed(cpu_image, monkeypatch):
    monkeypatch.setenv("OPFARM_CA", "system")
    with opfarm.container(cpu_image, soc="950", environment={"OPFARM_MEMORY": "1MiB"}) as server:
        assert docker("port", server.id, 50051) == server.target
        assert server.target.startswith("127.0.0.1:")
        with server.connect() as session:
            assert (session.device.soc, session.device.memory) == ("950", 1 << 20)
            assert session.transport == "grpc"
    assert not exists(server.id)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"soc": "a9"}, "unknown chip family 'a9'"), ({"backend": "ascend"}, "CANN was not found")],
)
def test_a_container_that_cannot_serve_says_why(cpu_image, settings, message):
    with pytest.raises(opfarm.Unavailable, match=message), opfarm.container(cpu_image, **settings):
        pass


@pytest.mark.parametrize("workers", [0, 4])
def test_the_example_passes_on_an_image(cpu_image, project, workers):
    run = project.passes_the_example("-n", workers, "--opfarm-image", cpu_image)
    assert f"on a container of {cpu_image}" in run.output


def test_the_container_goes_when_pytest_is_killed(cpu_image, project):
    project.tests("""
        def test_waits(opfarm_session):
            print("ready", flush=True)
            sys.stdin.read()
    """)
    alias = f"{cpu_image}-killed"
    docker("tag", cpu_image, alias)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PYTEST, "-s", "--opfarm-image", alias], cwd=project.folder, **pipes) as process:
        assert any("ready" in line for line in process.stdout)
        listed = docker("ps", "--format", "{{.Image}} {{.ID}}").splitlines()
        (name,) = (line.split()[1] for line in listed if line.startswith(alias))
        process.kill()
        process.wait()
    until(lambda: not exists(name))


def test_pytest_in_a_container_shares_its_network_with_the_server(cpu_image):
    runner = f"{cpu_image}-runner"
    arguments = ("--build-arg", "PYTHON_IMAGE", "--build-arg", "MORE_PACKAGES=pytest docker")
    docker("build", "--tag", runner, "--target", "installed", *arguments, ROOT)
    engine = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
    mounts = ("--volume", f"{engine}:/var/run/docker.sock", "--volume", f"{EXAMPLE}:/tests:ro")
    command = ("/opt/opfarm/bin/pytest", "-p", "no:cacheprovider", "/tests", "--opfarm-image", cpu_image)
    assert "7 passed" in docker("run", "--rm", "--hostname", "not-its-id", *mounts, runner, *command)
