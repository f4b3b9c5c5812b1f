"""From a target and credentials to a gRPC channel, and from a failed call to an opfarm error."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from opfarm_proto import wire
from opfarm_proto.errors import Error, InvalidArgument, QuotaExceeded, SessionLost, Unavailable

DEFAULT_PORT = 50051

_first_user: int | None = None  # The process in which gRPC was started.


def setting(name: str, given: object) -> str | None:
    """An argument, or else its OPFARM_* variable."""
    return os.environ.get(f"OPFARM_{name.upper()}") if given is None else str(given)


def address_of(target: str, tcp: bool = False) -> str:
    target = target.strip()
    if not target:
        raise InvalidArgument("the target is empty; give HOST:PORT, or unset OPFARM_TARGET for a private CPU server")
    if target.startswith("unix:") and not tcp:
        return target
    match = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?", target)
    if not match or match[1] == "unix" or not 0 < int(match[2] or DEFAULT_PORT) < 65536:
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


@dataclass(frozen=True)
class Route:
    """How to reach a server. `ca` is a PEM file, or "system" for gRPC's own authorities."""

    address: str
    token: str | None = field(default=None, repr=False)
    ca: str | None = None
    tls: bool | None = None  # Where another route has settled it.

    @classmethod
    def to(cls, target: str | None, token: str | None = None, ca: object = None) -> "list[Route]":
        """One for each host that the target names. Arguments fall back on variables, and then on this machine."""
        target, token = setting("target", target), (setting("token", token) or "").strip()
        if not re.fullmatch(r"[!-~]{0,1000}", token):
            raise InvalidArgument("the token has spaces or other characters that no token has")
        hosts = ("127.0.0.1" if target is None else target).split(",")
        return [cls(address_of(host), token or None, setting("ca", ca) or None) for host in hosts]

    @property
    def uses_tls(self) -> bool:
        """A token never leaves this machine in clear text."""
        return bool(self.ca or (self.token and not wire.is_local(self.address))) if self.tls is None else self.tls

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return wire.bearer(self.token)

    def open(self) -> grpc.Channel:
        check_not_forked()
        credentials = grpc.ssl_channel_credentials(self._authorities()) if self.uses_tls else None
        return wire.open_channel(self.address, credentials)

    def is_serving(self, channel: grpc.Channel, service: str, timeout: float) -> bool:
        stub: Any = health_pb2_grpc.HealthStub(channel)
        try:
            answer = stub.Check(health_pb2.HealthCheckRequest(service=service), timeout=timeout)
        except grpc.RpcError as failure:
            raise self.unreachable(failure) from None
        return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)

    def unreachable(self, failure: grpc.RpcError) -> Error:
        """The error for a call that failed before there was a session."""
        if error := wire.from_call(failure):
            return error
        if failure.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return QuotaExceeded(f"the server at {self.address} is at a limit: {failure.details()}")
        details, hint = failure.details() or "", ""
        if "refused" not in details.lower():
            hint = "; if it uses TLS, set OPFARM_CA to its authority's certificate"
            if self.uses_tls:
                hint = "; check OPFARM_CA" if self.ca else f"; a token goes to another machine only over TLS{hint}"
        return Unavailable(f"no opfarm server answers at {self.address}: {details}{hint}")

    def _authorities(self) -> bytes | None:
        if self.ca is None or self.ca == "system":
            return None
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(self.ca)
            return Path(self.ca).read_bytes()
        except OSError as error:
            raise InvalidArgument(
                f"the CA must be a file of PEM certificates, and {self.ca[:200]!r} is not: {error}"
            ) from None


def lost(name: str, failure: grpc.RpcError) -> Error:
    """The error for a call that failed under a session."""
    return wire.from_call(failure) or SessionLost(f"the session with {name} was lost: {failure.details()}")
