"""The Pool service."""

import contextlib
import math
import queue
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import grpc
import psutil

from opfarm_proto import wire
from opfarm_proto.errors import Error, InvalidArgument
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.runtime_pb2 import OperatorList
from opfarm_server.pool.leases import Lease
from opfarm_server.pool.pool import CLOCK_SLACK_SECONDS, Pool
from opfarm_server.services.access import Access
from opfarm_server.services.failures import parse

# However short its wait, a caller gets a device whose last holder has only just left: that news may be on its way.
_SHORTEST_WAIT, _PATIENCE_SECONDS = 0.05, 2.0
_LONGEST_SLEEP = 3600
_MOST_PROCESSES = 4096


class PoolService:
    def __init__(self, pool: Pool, access: Access) -> None:
        self._pool = pool
        self._access = access

    def handler(self) -> grpc.GenericRpcHandler:
        """gRPC's own parsing would answer a malformed request as an internal error, and log a traceback for it."""
        service = pb.DESCRIPTOR.services_by_name["Pool"]
        handlers: dict[str, Any] = {}
        for method in service.methods:
            streams = method.output_type == pb.SessionUpdate.DESCRIPTOR
            make: Any = grpc.unary_stream_rpc_method_handler if streams else grpc.unary_unary_rpc_method_handler
            behaviour = partial(_parsing, getattr(self, method.name), getattr(pb, method.input_type.name))
            handlers[method.name] = make(behaviour, response_serializer=lambda reply: reply.SerializeToString())
        return grpc.method_handlers_generic_handler(service.full_name, handlers)

    def OpenSession(self, request: pb.OpenSessionRequest, context: grpc.ServicerContext) -> Iterator[pb.SessionUpdate]:
        with _answering(context):
            if request.ticket:
                lease = self._pool.claim(request.ticket)
            else:
                lease = self._pool.enqueue(request, self._access.identify(context.invocation_metadata()))
            try:
                if context.add_callback(lambda: self._pool.leave(lease)):
                    yield from self._updates(lease, request.wait if request.HasField("wait") else math.inf)
            finally:
                self._pool.leave(lease)

    def ReportProcesses(self, request: pb.ReportProcessesRequest, context: grpc.ServicerContext) -> pb.Acknowledged:
        with _answering(context):
            found = set()
            for named in request.processes[:_MOST_PROCESSES]:
                with contextlib.suppress(psutil.Error, OverflowError):
                    process = psutil.Process(named.pid)
                    if abs(process.create_time() - named.started) < CLOCK_SLACK_SECONDS:
                        found.add(process)
            self._pool.report_processes(request.session_id, found)
        return pb.Acknowledged()

    def GetStatus(self, request: pb.GetStatusRequest, context: grpc.ServicerContext) -> pb.Status:
        return self._status(request)

    def GetOperators(self, request: pb.GetOperatorsRequest, context: grpc.ServicerContext) -> OperatorList:
        with _answering(context):
            return self._pool.list_operators()

    def Drain(self, request: pb.DrainRequest, context: grpc.ServicerContext) -> pb.Status:
        with _answering(context):
            self._access.check_admin(context.invocation_metadata())
            return self._drain(request)

    def EndLease(self, request: pb.EndLeaseRequest, context: grpc.ServicerContext) -> pb.Acknowledged:
        with _answering(context):
            self._access.check_admin(context.invocation_metadata())
            return self._end_lease(request)

    def _status(self, request: pb.GetStatusRequest) -> pb.Status:
        return self._pool.status()

    def _drain(self, request: pb.DrainRequest) -> pb.Status:
        if request.host:
            raise InvalidArgument("this server is not one of many hosts, so it takes no --host")
        self._pool.drain(request.devices, request.undo)
        return self._pool.status()

    def _end_lease(self, request: pb.EndLeaseRequest) -> pb.Acknowledged:
        self._pool.evict(request.lease)
        return pb.Acknowledged()

    def _updates(self, lease: Lease, wait: float) -> Iterator[pb.SessionUpdate]:
        deadline = time.monotonic() + wait
        while True:
            try:
                update = lease.updates.get(
                    timeout=min(max(deadline - time.monotonic(), _SHORTEST_WAIT), _LONGEST_SLEEP)
                )
            except queue.Empty:
                late = time.monotonic() - deadline
                if late >= 0 and self._pool.time_out(lease, patient=late < _PATIENCE_SECONDS):
                    deadline = math.inf
                continue
            if update is None:
                return
            if isinstance(update, Error):
                raise update.again()
            yield update


def _parsing(method: Callable[..., Any], cls: Any, data: bytes, context: grpc.ServicerContext) -> Any:
    with _answering(context):
        request = parse(cls, data)
    return method(request, context)


@contextlib.contextmanager
def _answering(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except Error as error:
        wire.abort(context, error)
