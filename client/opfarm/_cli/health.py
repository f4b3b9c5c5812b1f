"""`opfarm health`."""

import time
from typing import Annotated, Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from typer import Argument, Option

from opfarm import _channel
from opfarm_proto.errors import Error, Unavailable

_ATTEMPT_SECONDS = 3.0
_PAUSE_SECONDS = 0.05


def health(
    target: Annotated[str | None, Argument(help="HOST:PORT. By default $OPFARM_TARGET, or else this machine.")] = None,
    wait: Annotated[float, Option(min=0, metavar="SECONDS", help="Keep trying for this long.")] = 0,
) -> None:
    """Exit with 0 if the server is serving, and with 3 if it is not."""
    target = _channel.setting("target", target)
    address = _channel.address_of("127.0.0.1" if target is None else target)
    deadline = time.monotonic() + wait
    while trouble := _trouble(address):
        if not time.monotonic() < deadline:
            raise trouble
        time.sleep(_PAUSE_SECONDS)
    print(f"{address} is serving")


def _trouble(address: str) -> Error | None:
    # A fresh channel for each attempt, because gRPC's own reconnection backs off to seconds.
    with _channel.open_channel(address) as channel:
        request = health_pb2.HealthCheckRequest(service="opfarm.v1.Pool")
        stub: Any = health_pb2_grpc.HealthStub(channel)
        try:
            status = stub.Check(request, timeout=_ATTEMPT_SECONDS).status
        except grpc.RpcError as failure:
            return _channel.unreachable(address, failure)
    return None if status == health_pb2.HealthCheckResponse.SERVING else Unavailable(f"{address} is not serving")
