"""Networks of the tests' own making."""

import contextlib
import socket
import subprocess

import pytest

from pool.farm import background
from servers import PATIENCE


def needs_namespaces():
    if subprocess.run(["sh", "-c", "unshare -rn true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")


def off_the_network(*command, **options):
    """Runs in a network namespace that has nothing but its own loopback device."""
    needs_namespaces()
    return subprocess.run(["unshare", "-rn", *command], capture_output=True, text=True, timeout=PATIENCE, **options)


class Forwarder:
    """A server's port alone, by default at an address where its workers do not listen.

    `upstream` holds all that its clients have sent, for each connection.
    """

    def __init__(self, target, host="127.0.0.2"):
        self._target = target.split(":")
        self._listener = socket.create_server((host, 0))
        self.address = f"{host}:{self._listener.getsockname()[1]}"
        self.upstream, self._downstream = [], []
        background(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    @property
    def sent(self):
        return sum(map(len, self.upstream))

    @property
    def received(self):
        return sum(map(len, self._downstream))

    def _accept(self):
        while True:
            near, far = self._listener.accept()[0], socket.create_connection(self._target)
            for source, sink, records in ((near, far, self.upstream), (far, near, self._downstream)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                records.append(bytearray())
                background(_pump, source, sink, records[-1])


def _pump(source, sink, record):
    with contextlib.suppress(OSError), source:
        while data := source.recv(1 << 20):
            record += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
