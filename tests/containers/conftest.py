"""These tests use the engine that `docker` reaches. .ci/containers starts one, and sets PYTHON_IMAGE for it."""

import os
import shutil
import subprocess

import pytest
from filelock import FileLock

from images import ASCEND, BUILD_SECONDS, CANN, CPU, ROOT, docker
from projects import Project
from standin import build

# Like Huawei's images, it has CANN's environment only through its entry point.
CANN_DOCKERFILE = """
ARG BASE
FROM $BASE
COPY . /usr/local/Ascend/cann
ENV CANN_STANDIN_FOLDER=/standin
ENTRYPOINT ["/bin/bash", "-c", "source /usr/local/Ascend/cann/set_env.sh && exec \\"$@\\"", "--"]
"""


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(ROOT / "tests/containers"):
            item.add_marker(pytest.mark.timeout(BUILD_SECONDS))


@pytest.fixture(scope="session")
def building():
    """The lock under which xdist's workers build, so that all but the first find the layers made."""
    if not shutil.which("docker") or subprocess.run(["docker", "version"], capture_output=True).returncode:
        stop = pytest.fail if os.environ.get("CONTAINER_TESTS") == "required" else pytest.skip
        stop("no Docker engine is running; .ci/containers starts one for these tests")
    (ROOT / "build").mkdir(exist_ok=True)
    return FileLock(ROOT / "build/images.lock")


@pytest.fixture(scope="session")
def cpu_image(building):
    with building:
        docker("build", "--tag", CPU, "--build-arg", "PYTHON_IMAGE", ROOT)
    return CPU


@pytest.fixture(scope="session")
def ascend_image(building, tmp_path_factory):
    context = shutil.copytree(build(), tmp_path_factory.mktemp("cann") / "context")
    (context / "Dockerfile").write_text(CANN_DOCKERFILE)
    base = os.environ.get("PYTHON_IMAGE", "python:3.11-slim-bookworm")
    with building:
        docker("build", "--tag", CANN, "--build-arg", f"BASE={base}", context)
        docker("build", "--tag", ASCEND, "--target", "ascend", "--build-arg", f"CANN_IMAGE={CANN}", ROOT)
    return ASCEND


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
