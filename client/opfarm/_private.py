"""Starts and stops the server of a session that named no target."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from typing import IO, cast

from opfarm._waiting import interruptibly
from opfarm_proto import wire
from opfarm_proto.errors import Unavailable
from opfarm_proto.v1 import runtime_pb2 as pb

# The child finds what this process finds, but a user's own queue.py, say, comes last and shadows nothing.
_BOOTSTRAP = (
    "import sys; sys.path[:] = [*filter(None, sys.path), *sys.argv[1:]]; import opfarm_server.private as p; p.main()"
)
_LONGEST_SOCKET_FOLDER = 70  # A socket's whole path holds about 100 bytes.
_STOP_SECONDS = 8


class PrivateServer:
    """A child process that only this user can reach, and that wants a secret which only this process has."""

    def __init__(self, backend: str, soc: str | None, memory: str | None) -> None:
        self.secret = secrets.token_hex(16)
        base = tempfile.gettempdir()
        if sys.platform != "win32" and not (len(base) <= _LONGEST_SOCKET_FOLDER and _is_plain(base)):
            base = "/tmp"
        self._folder = tempfile.mkdtemp(prefix="opfarm-", dir=base)
        listen = "127.0.0.1:0" if sys.platform == "win32" else f"unix:{self._folder}/socket"
        settings = {"backend": backend, "soc": soc, "memory": memory, "listen": listen, "folder": self._folder}
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, *map(os.path.abspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                # Ctrl-C at the terminal is for the caller, which may catch it and go on.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise Unavailable(f"the private server cannot be started: {error}") from None
        self._lifeline = cast(IO[bytes], self._process.stdin)
        try:
            self._lifeline.write(json.dumps(settings | {"secret": self.secret, "parent": os.getpid()}).encode() + b"\n")
            self.address = interruptibly(self._await_address)
        except BaseException:
            self._process.kill()
            self.stop()
            raise

    def stop(self) -> None:
        self._lifeline.close()
        self._process.terminate()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _await_address(self) -> str:
        with cast(IO[bytes], self._process.stdout) as pipe:
            line = pipe.readline()
        if not line:
            code = self._process.wait()
            raise Unavailable(f"the private server ended with code {code} as it started; see its standard error")
        answer = json.loads(line)
        if "error" in answer:
            raise wire.from_message(pb.Error.FromString(bytes.fromhex(answer["error"])))
        return str(answer["address"])


def _is_plain(path: str) -> bool:
    """gRPC reads a socket's path as part of a URI."""
    return path.isascii() and not set(path) & set("%?# ")
