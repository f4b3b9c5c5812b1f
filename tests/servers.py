"""Real server processes, and ways to watch them and keep them busy."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import numpy as np

import opfarm
from standin import StandIn

PATIENCE = 30  # Seconds. Only a failing test waits this long.
OPFARM = (sys.executable, "-m", "opfarm")
MEMORY = 256 << 20
TRANSPORTS = ("shared-memory", "tcp", "grpc")


def until(condition):
    """Wait for a condition to give something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


class Reachable:
    address: str

    def connect(self, **options):
        return opfarm.connect(self.address, **options)

    def device_memory(self):
        with self.connect() as session:
            return session.usage().device_memory


class ServerProcess(Reachable):
    """`opfarm serve` on a free loopback port."""

    def __init__(self, *flags, env=None, prefix=()):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, *OPFARM, "serve", "--listen", "127.0.0.1:0", *flags], stderr=log, env=env
            )
        try:
            self.address = until(self._announced)[1]
        except BaseException:
            self.stop()
            raise

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    def _announced(self):
        assert self.process.poll() is None, self.log
        return re.search(r"serving .* on (\S+)\n", self.log)


@contextlib.contextmanager
def on_a_standin(folder, *flags, **options):
    """A stand-in for CANN and a server on it, which in the end must stop cleanly with no rule broken."""
    cann = StandIn(folder, **options)
    server = ServerProcess(
        "--backend", "ascend", "--devices", "0", "--memory", str(MEMORY), *flags, env=os.environ | cann.env
    )
    try:
        yield cann, server
        cann.reset()
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
        # Leaks show only at the end, which a worker that was killed for a fault never reaches.
        assert cann.calls("aclFinalize") > 0 or '"event": "fault"' in server.log
        assert cann.violations() == []
    finally:
        server.stop()


@contextlib.contextmanager
def python(code, *arguments, env=None):
    """A Python process with pipes to its input and output, which is killed at the end of the block."""
    command = [sys.executable, "-u", "-c", textwrap.dedent(code), *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process
        finally:
            process.kill()


def regions(pid):
    """The inodes of the sessions' shared memory that a process has mapped."""
    return {line.split()[4] for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "memfd:opfarm" in line}


def endless_operands(session):
    """Two equal views of 2^48 elements, which PrecisionCompare on the CPU takes days to get through."""
    return [session.upload(np.ones(1 << 18, "float32")).as_strided((1 << 16,) * 3, (1, 1, 1)) for _ in range(2)]


def occupy(session, stream=None):
    """Keep a CPU stream busy until its session ends. Returns the output of that work."""
    out = session.empty((), "uint32")
    session.execute(session.get_workspace_size("aclnnPrecisionCompare", *endless_operands(session), out)[1], stream)
    return out


def launch(session, stream, operator, *arguments):
    session.execute(session.get_workspace_size(operator, *arguments)[1], stream)
