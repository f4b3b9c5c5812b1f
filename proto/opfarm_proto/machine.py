"""What a client and a server on one host know in common."""

import contextlib
import os
import socket
from pathlib import Path

from opfarm_proto.wire import is_local

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def boot_id() -> str:
    """The same in every container on a host, which the host name is not."""
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()


def network_id() -> str:
    """On Linux, the same for processes that have the same loopback and abstract sockets."""
    return f"{boot_id()} {os.stat('/proc/self/ns/net').st_ino}"


def owner_secret_file(address: str) -> Path:
    """Where a server without tokens leaves the secret that makes its own user an admin."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "opfarm", f"{socket.gethostname()}-{address.rpartition(':')[2]}")


def owner_secret(address: str) -> str | None:
    """The secret of the server at this address, if that is on this host and is this user's."""
    with contextlib.suppress(OSError):
        return owner_secret_file(address).read_text() if is_local(address) else None
    return None
