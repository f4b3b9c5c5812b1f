"""The Pool service."""

import threading
from collections.abc import Iterator

import grpc

from opfarm_proto import __version__, wire
from opfarm_proto.errors import Error, ImpossibleRequest
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_server.device import Device


class PoolService:
    def __init__(self, device: Device) -> None:
        self._device = device

    def OpenSession(self, request: pb.OpenSessionRequest, context: grpc.ServicerContext) -> Iterator[pb.SessionUpdate]:
        try:
            _check_match(request, self._device.description)
            session_id = self._device.open_session()
        except Error as error:
            wire.abort(context, error)
        ended = threading.Event()
        try:
            if context.add_callback(ended.set):
                grant = pb.Grant(session_id=session_id, device=self._device.description, server_version=__version__)
                yield pb.SessionUpdate(grant=grant)
                ended.wait()
        finally:
            self._device.end_session(session_id)


def _check_match(request: pb.OpenSessionRequest, device: pb.Device) -> None:
    for what, wanted, present in (
        ("back end", request.backend, device.backend),
        ("chip family", request.soc, device.soc),
    ):
        if wanted and wanted.lower() != present:
            raise ImpossibleRequest(f"the {what} {wanted[:40]!r} was asked for, but this server's is {present!r}")
