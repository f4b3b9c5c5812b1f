"""The Cluster service, which puts a Leader on the network while etcd says that this host leads."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Iterator

import grpc

from opfarm_proto import wire
from opfarm_proto.errors import Unavailable
from opfarm_proto.v1 import cluster_pb2 as pb
from opfarm_server.cluster.clock import PoolClock
from opfarm_server.cluster.leader import Leader, Mail
from opfarm_server.cluster.registry import Registry

Outbox = queue.SimpleQueue[pb.Orders | None]

logger = logging.getLogger(__name__)


class ClusterService:
    def __init__(self, address: str, registry: Registry, clock: PoolClock) -> None:
        self._address = address
        self._registry = registry
        self._clock = clock
        self._lock = threading.Lock()
        self._leader: Leader | None = None
        self._outboxes: dict[str, Outbox] = {}

    def Follow(self, reports: Iterator[pb.News], context: grpc.ServicerContext) -> Iterator[pb.Orders]:
        first, outbox = next(reports, pb.News()), Outbox()
        if not self._admits(first.address):
            self._registry.look_again()
            if not self._admits(first.address):
                wire.abort(context, Unavailable(f"{self._address} does not lead a pool that has the caller in it"))
        with self._lock:
            self._hang_up(first.address)
            if not self._leader:
                self._leader = Leader(self._registry.members, time.monotonic())
                logger.info("this host leads the pool")
            self._outboxes[first.address] = outbox
        outbox.put(pb.Orders())
        threading.Thread(target=self._listen, args=(first, reports, outbox), name="opfarm-led", daemon=True).start()
        while (orders := outbox.get()) is not None:
            orders.clock = self._clock.now()
            yield orders

    def tick(self) -> None:
        with self._lock:
            if not self._leader:
                return
            leads = self._registry.leader == self._address
            for address in self._leader.silent(time.monotonic()) if leads else list(self._outboxes):
                self._hang_up(address)
            if leads:
                self._post(self._leader.tick(time.monotonic()))
            else:
                self._leader = None

    def _admits(self, address: str) -> bool:
        return self._registry.leader == self._address and address in self._registry.members

    def _listen(self, report: pb.News | None, reports: Iterator[pb.News], outbox: Outbox) -> None:
        address = report.address if report else ""
        try:
            with contextlib.suppress(grpc.RpcError):
                while report is not None:
                    self._clock.hear(report.clock)
                    with self._lock:
                        if not self._leader or self._outboxes.get(address) is not outbox:
                            return
                        self._post(self._leader.hear(address, report, time.monotonic()))
                    report = next(reports, None)
        finally:
            with self._lock:
                if self._outboxes.get(address) is outbox:
                    self._hang_up(address)

    def _hang_up(self, address: str) -> None:
        if outbox := self._outboxes.pop(address, None):
            outbox.put(None)
        if self._leader:
            self._post(self._leader.drop(address, time.monotonic()))

    def _post(self, mail: Mail) -> None:
        for address, orders in mail.items():
            if outbox := self._outboxes.get(address):
                outbox.put(orders)
