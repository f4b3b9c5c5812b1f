"""Makes a session's shared memory, and gives it to the client."""

import contextlib
import mmap
import os
import socket
import sys
from collections.abc import Iterator

from opfarm_proto.lanes import REGION_BYTES, REVOKED


@contextlib.contextmanager
def shared(connection: socket.socket, greeting: bytes, replies: socket.socket) -> Iterator[memoryview]:
    """The memory has no name, so nothing outlives a kill. Its pages go at the end, even if the client maps it still."""
    if sys.platform != "linux":
        raise OSError("only Linux has sealed memory")
    import fcntl

    descriptor = os.memfd_create("opfarm", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    try:
        os.ftruncate(descriptor, REGION_BYTES)
        # A client that shrank it would kill this process with SIGBUS.
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
        region = mmap.mmap(descriptor, REGION_BYTES)
        with replies:
            socket.send_fds(connection, [greeting], [descriptor, replies.fileno()])
    finally:
        os.close(descriptor)
    try:
        yield memoryview(region)
    finally:
        region[REVOKED] = 1
        region.madvise(mmap.MADV_REMOVE, 0, REVOKED)
