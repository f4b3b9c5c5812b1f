"""The process that owns one device, and serves Runtime for it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import grpc

from opfarm_proto import wire
from opfarm_proto.child import die_with_parent_thread, live
from opfarm_proto.v1 import runtime_pb2, worker_pb2, worker_pb2_grpc
from opfarm_server.backends.ascend.card import count_devices
from opfarm_server.backends.choice import open_backend
from opfarm_server.device import Device
from opfarm_server.services.failures import as_error
from opfarm_server.services.port import Port
from opfarm_server.services.runtime import runtime_handler
from opfarm_server.settings import LOG_FORMAT, Settings


def main() -> None:
    die_with_parent_thread()
    logging.basicConfig(format=LOG_FORMAT)
    live(_serve)


@contextmanager
def _serve(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if given.get("count"):  # The supervisor never loads CANN, so it asks.
        yield {"count": count_devices()}
        return
    settings = Settings(**given["settings"])
    with closing(Device(open_backend(settings, given["index"]), self_test=True, policy=settings.policy)) as device:
        port = Port(settings, runtime_handler(device.session, settings))
        if settings.etcd:
            port.access.is_ticket = device.holds
        worker_pb2_grpc.add_WorkerServicer_to_server(_Control(device), port.grpc)  # type: ignore[no-untyped-call]
        # The supervisor needs no certificate to reach a port that only this host can.
        inner = port.address if port.address.startswith("unix:") else port.listen("127.0.0.1:0")
        port.set_health(given["check"], True)
        port.grpc.start()
        with closing(port):
            yield {"address": port.address, "inner": inner, "device": device.description.SerializeToString().hex()}


class _Control:
    def __init__(self, device: Device) -> None:
        self._device = device

    def Open(self, request: worker_pb2.WorkerOpenRequest, context: grpc.ServicerContext) -> runtime_pb2.Done:
        _answer(context, self._device.open_session, request.session_id, request.memory, request.exclusive)
        return runtime_pb2.Done()

    def End(self, request: worker_pb2.WorkerEndRequest, context: grpc.ServicerContext) -> runtime_pb2.Synchronized:
        reason = wire.from_message(request.reason) if request.HasField("reason") else None
        return runtime_pb2.Synchronized(finished=_answer(context, self._device.end_session, request.session_id, reason))

    def Check(self, request: worker_pb2.WorkerCheckRequest, context: grpc.ServicerContext) -> worker_pb2.WorkerReport:
        return worker_pb2.WorkerReport(memory=_answer(context, self._device.check))


def _answer(context: grpc.ServicerContext, method: Callable[..., Any], *arguments: object) -> Any:
    try:
        return method(*arguments)
    except Exception as exception:
        wire.abort(context, as_error(exception))
