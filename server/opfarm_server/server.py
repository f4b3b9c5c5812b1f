"""Puts a device behind a gRPC port."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from opfarm_proto import wire
from opfarm_proto.errors import Unavailable
from opfarm_proto.v1 import pool_pb2, pool_pb2_grpc
from opfarm_server import limits
from opfarm_server.backends.interface import Backend
from opfarm_server.device import Device
from opfarm_server.services import runtime
from opfarm_server.services.pool import PoolService

_OPTIONS = (
    *wire.KEEPALIVE_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.so_reuseport", 0),  # Or a second server would share a taken port in silence.
)
_SERVICES = (pool_pb2.DESCRIPTOR.services_by_name["Pool"].full_name, runtime.SERVICE.full_name)


class Server:
    """It serves from the moment that it is made. `address` has the port that it really got."""

    def __init__(self, backend: Backend, listen: str, interceptors: Sequence[grpc.ServerInterceptor] = ()) -> None:
        self._device = Device(backend)
        self._grpc = grpc.server(
            ThreadPoolExecutor(limits.CALLS, "opfarm-call"),
            handlers=[runtime.runtime_handler(self._device)],
            interceptors=list(interceptors),
            options=_OPTIONS,
            maximum_concurrent_rpcs=limits.CALLS,
        )
        pool_pb2_grpc.add_PoolServicer_to_server(PoolService(self._device), self._grpc)  # type: ignore[no-untyped-call]
        self._health = health.HealthServicer()
        for service in _SERVICES:
            self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        reflection.enable_server_reflection([*_SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME], self._grpc)
        try:
            port = self._grpc.add_insecure_port(listen)
        except RuntimeError:
            raise Unavailable(f"cannot listen on {listen}: the port is taken, or the address is not ours") from None
        self.address = listen if listen.startswith("unix:") else f"{listen.rpartition(':')[0]}:{port}"
        self._grpc.start()

    def stop(self) -> None:
        """End every session, and let go of the port and the device."""
        self._health.enter_graceful_shutdown()
        stopped = self._grpc.stop(grace=None)
        self._device.close()
        stopped.wait()
