"""Keeps a host's line to whoever leads."""

import logging
import threading
import time
from collections.abc import Iterator

import grpc

from opfarm_proto.v1 import cluster_pb2 as pb
from opfarm_proto.v1.cluster_pb2_grpc import ClusterStub
from opfarm_server.cluster.leader import SILENCE_SECONDS
from opfarm_server.cluster.member import Member
from opfarm_server.cluster.peers import Peers

HEARTBEAT_SECONDS = 0.5
_PAUSE_SECONDS = 0.2

logger = logging.getLogger(__name__)


class Follower:
    def __init__(self, member: Member, peers: Peers, closed: threading.Event) -> None:
        self._member = member
        self._peers = peers
        self._closed = closed
        self._line: tuple[str, grpc.RpcContext] | None = None
        self._heard = 0.0
        self._complaint = ""

    def run(self) -> None:
        while not self._closed.is_set():
            if leader := self._member.registry.leader:
                self._follow(leader)
            self._closed.wait(_PAUSE_SECONDS)

    def tick(self) -> None:
        """Hang up on a leader that has been replaced, or has fallen silent."""
        if line := self._line:
            silent = time.monotonic() - self._heard > SILENCE_SECONDS
            if silent or line[0] != self._member.registry.leader or self._closed.is_set():
                line[1].cancel()

    def _follow(self, leader: str) -> None:
        welcomed, over = threading.Event(), threading.Event()
        reporting = threading.Lock()  # No report of this line may be made once the next has begun.

        def reports() -> Iterator[pb.News]:
            # Until it is welcomed, this host grants for itself, and must not bring the leader what it has granted.
            yield pb.News(address=self._member.address)
            welcomed.wait()
            while True:
                with reporting:
                    if over.is_set():
                        return
                    report = self._member.report()
                yield report
                self._member.news.wait(HEARTBEAT_SECONDS)

        with self._peers.channel(leader) as channel:
            call = ClusterStub(channel).Follow(reports(), metadata=self._peers.metadata(leader))  # type: ignore[no-untyped-call]
            self._heard, self._line = time.monotonic(), (leader, call)
            try:
                for orders in call:
                    self._heard = time.monotonic()
                    if not welcomed.is_set():
                        self._member.set_led(True)
                        welcomed.set()
                        self._complaint = ""
                        logger.info("following the leader %s", leader)
                    self._member.obey(orders)
            except grpc.RpcError as failure:
                complaint = f"{leader}: {failure.details()}"
                if complaint != self._complaint and not self._closed.is_set():
                    logger.warning("this host grants for itself, since it has no line to the leader %s", complaint)
                self._complaint = complaint
            finally:
                with reporting:
                    over.set()
                self._line = None
                self._member.set_led(False)
                welcomed.set()
