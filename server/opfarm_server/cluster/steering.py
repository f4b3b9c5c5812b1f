"""The Pool service of a host among many: status, drain and evict reach the other hosts through it."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from opfarm_proto import wire
from opfarm_proto.errors import Error, InvalidArgument, Unavailable
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.pool_pb2_grpc import PoolStub
from opfarm_server.cluster.member import Member
from opfarm_server.cluster.peers import Peers
from opfarm_server.services.access import Access
from opfarm_server.services.pool import PoolService

_CALL_SECONDS = 2.0
_CALLS_AT_ONCE = 64


class ClusterPoolService(PoolService):
    def __init__(self, member: Member, access: Access, peers: Peers) -> None:
        super().__init__(member, access)
        self._member = member
        self._peers = peers

    def _status(self, request: pb.GetStatusRequest) -> pb.Status:
        if request.local:
            return self._member.status()
        return self._merged(self._ask(self._hosts(), "GetStatus", pb.GetStatusRequest(local=True)))

    def _drain(self, request: pb.DrainRequest) -> pb.Status:
        if not request.all and request.host in ("", self._member.address):
            return super()._drain(pb.DrainRequest(devices=request.devices, undo=request.undo))
        hosts = self._hosts()
        if not request.all and request.host not in hosts:
            raise InvalidArgument(f"the pool has no host {request.host[:100]!r}; `opfarm status` lists them")
        local = pb.DrainRequest(devices=request.devices, undo=request.undo)
        answers = self._ask(hosts if request.all else [request.host], "Drain", local)
        if failed := {host: error for host, error in answers.items() if isinstance(error, Error)}:
            done = f"{len(answers) - len(failed)} of {len(answers)} hosts did so, but not {', '.join(failed)}: "
            raise next(iter(failed.values())).again(done)
        return self._merged(answers)

    def _end_lease(self, request: pb.EndLeaseRequest) -> pb.Acknowledged:
        if request.local:
            return super()._end_lease(request)
        status = self._status(pb.GetStatusRequest())
        hosts = [lease.host for lease in (*status.holders, *status.queue) if lease.id == request.lease]
        (answer,) = self._ask(
            hosts[:1] or [self._member.address], "EndLease", pb.EndLeaseRequest(lease=request.lease, local=True)
        ).values()
        if isinstance(answer, Error):
            raise answer
        return pb.Acknowledged()

    def _hosts(self) -> list[str]:
        self._member.registry.look_again()
        return sorted({self._member.address, *self._member.registry.members})

    def _ask(self, hosts: list[str], method: str, request: object) -> dict[str, Any]:
        """Each host's answer, or its error."""
        own = {"GetStatus": self._status, "Drain": self._drain, "EndLease": self._end_lease}[method]

        def ask(host: str) -> Any:
            try:
                if host == self._member.address:
                    return own(request)  # type: ignore[operator]
                with self._peers.channel(host) as channel:
                    call = getattr(PoolStub(channel), method)  # type: ignore[no-untyped-call]
                    return call(request, metadata=self._peers.metadata(host), timeout=_CALL_SECONDS)
            except Error as error:
                return error
            except grpc.RpcError as failure:
                return wire.from_call(failure) or Unavailable(f"it does not answer: {failure.details()}")

        with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads:
            return dict(zip(hosts, threads.map(ask, hosts), strict=True))

    def _merged(self, answers: dict[str, Any]) -> pb.Status:
        whole, own = pb.Status(etcd_trouble=self._member.registry.trouble), self._member.status()
        for address, status in answers.items():
            host = whole.hosts.add(address=address, leader=address == self._member.registry.leader)
            if isinstance(status, Error):
                host.trouble = status.message
                continue
            host.server_version, host.serving = status.server_version, status.serving
            whole.MergeFrom(status)
        whole.server_version = own.server_version
        whole.queue.sort(key=lambda lease: (-lease.priority, lease.arrival))
        return whole
