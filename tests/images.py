"""The docker command, and containers of the images that the tests build."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from servers import until

ROOT = Path(__file__).parent.parent
CPU, ASCEND, CANN = "opfarm-test:cpu", "opfarm-test:ascend", "opfarm-test:cann-standin"
BUILD_SECONDS = 1200


def docker(*arguments, code=0, **variables):
    """Both of the command's outputs, once it has exited with `code`."""
    command = ["docker", *map(str, arguments)]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, stdin=subprocess.DEVNULL, **output)
    assert done.returncode == code, done.stdout
    return done.stdout.strip()


def state(name):
    return json.loads(docker("inspect", "--format", "{{json .State}}", name))


def exists(name):
    return bool(docker("ps", "--all", "--quiet", "--filter", f"id={name}"))


@contextlib.contextmanager
def healthy(*arguments):
    """A container's id and its server's address, once the engine calls it healthy."""
    name = docker("run", "--detach", "--publish", "127.0.0.1::50051", *arguments).split()[-1]
    try:
        until(lambda: not (now := state(name))["Running"] or now["Health"]["Status"] == "healthy")
        assert state(name)["Running"], docker("logs", name)
        yield name, docker("port", name, 50051)
    finally:
        docker("rm", "--force", name)
