"""Starts the server of a session that named no target."""

import secrets
import shutil
import sys
import tempfile
from contextlib import ExitStack

from opfarm._channel import Route, setting
from opfarm._waiting import interruptibly
from opfarm_proto.child import Child

_LONGEST_SOCKET_FOLDER = 70  # A socket's whole path holds about 100 bytes.


def start_private_server(undo: ExitStack, backend: str, soc: str, memory: str | None) -> Route:
    """A child process that only this user can reach, and that wants a secret which only this process has."""
    base = tempfile.gettempdir()
    if sys.platform != "win32" and not (len(base) <= _LONGEST_SOCKET_FOLDER and _is_plain(base)):
        base = "/tmp"
    folder, secret = tempfile.mkdtemp(prefix="opfarm-", dir=base), secrets.token_hex(32)
    undo.callback(shutil.rmtree, folder, ignore_errors=True)
    listen = "127.0.0.1:0" if sys.platform == "win32" else f"unix:{folder}/socket"
    settings = {"backend": backend, "soc": soc, "memory": memory, "listen": listen, "folder": folder, "secret": secret}
    allowed = setting("allow_operators", None)
    settings["allow_operators"] = "*" if allowed is None else allowed
    child = Child("opfarm_server.private", "the private server", settings)
    undo.callback(child.stop)
    return Route(interruptibly(child.answer)["address"], secret)


def _is_plain(path: str) -> bool:
    """gRPC reads a socket's path as part of a URI."""
    return path.isascii() and not set(path) & set("%?# ")
