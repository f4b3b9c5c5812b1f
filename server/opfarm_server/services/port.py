"""A gRPC server with what every port of ours has: TLS, tokens, health, reflection and keepalive."""

import errno
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from opfarm_proto import wire
from opfarm_proto.errors import InvalidArgument, Unavailable
from opfarm_proto.v1 import pool_pb2
from opfarm_server import limits
from opfarm_server.services import runtime
from opfarm_server.services.access import Access
from opfarm_server.settings import Settings, split_address

_OPTIONS = (
    *wire.KEEPALIVE_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.so_reuseport", 0),  # Or a second server would share a taken port in silence.
)
_SERVICES = (pool_pb2.DESCRIPTOR.services_by_name["Pool"].full_name, runtime.SERVICE.full_name)
# Time for each session to be told why it has ended.
_GRACE_SECONDS = 0.2


class Port:
    """It is bound when made, and answers once `grpc` has been started."""

    def __init__(self, settings: Settings, handler: grpc.GenericRpcHandler) -> None:
        self.access = Access(settings.secret, settings.tokens, settings.private)
        self.grpc = grpc.server(
            ThreadPoolExecutor(limits.CALLS, "opfarm-call"),
            handlers=[handler],
            interceptors=[self.access],
            options=_OPTIONS,
            maximum_concurrent_rpcs=limits.CALLS,
        )
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self.grpc)
        reflection.enable_server_reflection([*_SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME], self.grpc)
        credentials = (
            _credentials(settings.tls_cert, settings.tls_key) if settings.tls_cert and settings.tls_key else None
        )
        self.address = self.listen(settings.listen, credentials)

    def listen(self, address: str, credentials: grpc.ServerCredentials | None = None) -> str:
        """The address, with the port that it really got."""
        try:
            port = (
                self.grpc.add_secure_port(address, credentials) if credentials else self.grpc.add_insecure_port(address)
            )
        except RuntimeError:
            raise _cannot_listen(address) from None
        return address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"

    def set_health(self, service: str, serving: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        self._health.set(service, statuses.SERVING if serving else statuses.NOT_SERVING)

    def set_serving(self, serving: bool) -> None:
        for service in ("", *_SERVICES):
            self.set_health(service, serving)

    def close(self) -> None:
        self._health.enter_graceful_shutdown()
        self.grpc.stop(_GRACE_SECONDS).wait()


def check_free(address: str) -> None:
    """For a port that another process is about to take. Any other trouble is for that process to find."""
    if address.startswith("unix:"):
        return
    host, port = split_address(address)
    try:
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        socket.create_server((host.strip("[]"), port), family=family).close()
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            raise _cannot_listen(address) from None


def _cannot_listen(address: str) -> Unavailable:
    return Unavailable(f"cannot listen on {address}: the port is taken, or the address is not ours")


def _credentials(certificate: str, key: str) -> grpc.ServerCredentials:
    try:
        # gRPC would report a bad pair only as a port that it cannot bind.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        return grpc.ssl_server_credentials([(Path(key).read_bytes(), Path(certificate).read_bytes())])
    except OSError as error:
        raise InvalidArgument(
            f"{certificate} and {key} must be a PEM certificate and its key, with no passphrase: {error}"
        ) from None
