"""The two images, run as their page says."""

import platform
import shutil
import subprocess

import numpy as np
import pytest

import opfarm
from images import docker, healthy, state
from servers import OPFARM, until
from standin import StandIn

INSECURE = ("--env", "OPFARM_INSECURE=1")
PYTHON = "/opt/opfarm/bin/python"
HALVES = """
import sys, numpy as np, opfarm_kernels
from opfarm_kernels._target import target
a, out = np.arange(100, dtype="float16"), np.empty(100, bool)
opfarm_kernels.isclose(a, a[::-1].copy(), 0, 1, False, out)
print(target().cpu, out.nonzero()[0], "compiled" if "numba" in sys.modules else "precompiled")
"""


def conform(*arguments):
    done = subprocess.run([*OPFARM, "conform", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("image", ["cpu_image", "ascend_image"])
def test_without_credentials_an_image_refuses_and_says_what_to_pass(request, image):
    said = docker("run", "--rm", request.getfixturevalue(image), code=2)
    assert "OPFARM_TLS_CERT" in said
    assert "OPFARM_INSECURE=1" in said


def test_the_cpu_image_conforms_read_only_without_compiling_and_stops_cleanly(cpu_image):
    with healthy("--read-only", "--cap-drop", "ALL", *INSECURE, cpu_image) as (name, address):
        conform(address)
        assert docker("exec", name, "id", "-u") == "10001"
        with opfarm.connect(address) as session:
            assert session.compare(np.float16([1]), np.float32([1]))
        assert "/numba/" not in docker("exec", name, "cat", "/proc/1/maps")
        with opfarm.connect(address):
            docker("stop", name)
        assert state(name)["ExitCode"] == 0
        assert docker("logs", name).endswith("stopped")


def test_sigterm_during_the_imports_is_not_lost(cpu_image, tmp_path):
    (tmp_path / "typer.py").write_text("import os, signal; os.kill(1, signal.SIGTERM); raise SystemExit(9)")
    mount = ("--volume", f"{tmp_path / 'typer.py'}:/early/typer.py:ro", "--env", "PYTHONPATH=/early")
    docker("run", "--rm", *mount, *INSECURE, cpu_image, code=0)


def test_a_container_with_no_device_in_service_fails_its_health_check(cpu_image):
    with healthy("--read-only", *INSECURE, cpu_image, "opfarm", "serve", "--listen=[::]:50051") as (name, _):
        docker("exec", name, "opfarm", "drain")
        until(lambda: "not serving" in state(name)["Health"]["Log"][-1]["Output"])


@pytest.mark.parametrize(("emulated", "chosen"), [("Nehalem", "generic"), ("Haswell", "x86-64-v3")])
def test_the_kernels_run_on_other_cpus_than_the_builders(cpu_image, emulated, chosen):
    if platform.machine() != "x86_64" or not (qemu := shutil.which("qemu-x86_64-static")):
        pytest.skip("it needs x86-64 and qemu-user-static")
    mount = ("--volume", f"{qemu}:/qemu:ro")
    said = docker("run", "--rm", "--read-only", *mount, cpu_image, "/qemu", "-cpu", emulated, PYTHON, "-c", HALVES)
    assert said.splitlines()[-1] == f"{chosen} [49 50] precompiled"


def test_several_devices_are_served_through_the_one_published_port(cpu_image, project):
    with healthy(*INSECURE, "--env", "OPFARM_DEVICES=0-1", cpu_image) as (_, address):
        project.passes_the_example("--opfarm-target", address)


def test_the_ascend_image_conforms_on_the_stand_in(ascend_image, tmp_path):
    cann = StandIn(tmp_path, delay_ms=1)
    with healthy("--volume", f"{cann.folder}:/standin", *INSECURE, ascend_image) as (name, address):
        assert "Ascend910B3" in conform(address, "--backend", "ascend")
        docker("stop", name)
        assert state(name)["ExitCode"] == 0
    assert cann.violations() == []


def test_the_ascend_image_never_falls_back_to_the_cpu(ascend_image):
    assert "set_env.sh" in docker("run", "--rm", "--entrypoint=", *INSECURE, ascend_image, "opfarm", "serve", code=3)
