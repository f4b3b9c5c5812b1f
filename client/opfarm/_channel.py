"""From a target to a gRPC channel, and from a failed call to an opfarm error."""

import os
import re

import grpc

from opfarm_proto import wire
from opfarm_proto.errors import Error, InvalidArgument, QuotaExceeded, SessionLost, Unavailable

DEFAULT_PORT = 50051

_first_user: int | None = None  # The process in which gRPC was started.


def setting(name: str, given: str | None) -> str | None:
    """An argument, or else its OPFARM_* variable."""
    return os.environ.get(f"OPFARM_{name.upper()}") if given is None else str(given)


def address_of(target: str) -> str:
    target = target.strip()
    if not target:
        raise InvalidArgument("the target is empty; give HOST:PORT, or unset OPFARM_TARGET for a private CPU server")
    if target.startswith("unix:"):
        return target
    match = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?", target)
    if not match or not 0 < int(match[2] or DEFAULT_PORT) < 65536:
        raise InvalidArgument(f"{target!r} is not a target; give HOST:PORT, such as 127.0.0.1:{DEFAULT_PORT}")
    return f"{match[1]}:{match[2] or DEFAULT_PORT}"


def check_not_forked() -> None:
    global _first_user
    _first_user = _first_user or os.getpid()
    if _first_user != os.getpid():
        raise Unavailable(
            "this process is a fork of one that had already used opfarm, and gRPC does not survive a fork; "
            "start it with multiprocessing's 'spawn' or 'forkserver' method"
        )


def open_channel(address: str) -> grpc.Channel:
    check_not_forked()
    options = (
        *wire.KEEPALIVE_OPTIONS,
        ("grpc.enable_http_proxy", int(not wire.is_local(address))),
        ("grpc.enable_retries", 0),
        # A connection of its own, with no back-off left over from another's failures.
        ("grpc.use_local_subchannel_pool", 1),
    )
    return grpc.insecure_channel(address, options)


def unreachable(address: str, failure: grpc.RpcError) -> Error:
    """The error for a call that failed before there was a session."""
    if error := wire.from_call(failure):
        return error
    if failure.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return QuotaExceeded(f"the server at {address} is at a limit: {failure.details()}")
    return Unavailable(f"no opfarm server answers at {address}: {failure.details()}")


def lost(address: str, failure: grpc.RpcError) -> Error:
    """The error for a call that failed under a session."""
    return wire.from_call(failure) or SessionLost(f"the session with {address} was lost: {failure.details()}")
