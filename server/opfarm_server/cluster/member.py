"""One host's part in a larger pool. It alone decides who holds its devices, whatever a leader proposes."""

import itertools
import secrets
import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any

from opfarm_proto import wire
from opfarm_proto.errors import ImpossibleRequest, PoolTimeout, SessionLost
from opfarm_proto.tokens import Token
from opfarm_proto.v1 import cluster_pb2 as pb
from opfarm_proto.v1.pool_pb2 import OpenSessionRequest, Queued, SessionUpdate
from opfarm_server.cluster.clock import PoolClock
from opfarm_server.cluster.registry import Registry
from opfarm_server.pool.admission import impossibility, offer_of, want_of
from opfarm_server.pool.leases import Lease
from opfarm_server.pool.pool import Pool
from opfarm_server.pool.scheduler import Offer, Want, schedule

_CLAIM_SECONDS = 2.0


class Member(Pool):
    """With a leader, it grants what that proposes. Without one, it serves its own waiters as a lone host does."""

    registry: Registry

    def __init__(self, clock: PoolClock, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._clock = clock
        self._numbers = itertools.count(secrets.randbelow(10**5) * 10**6 + 1)  # Apart from other hosts'.
        self.news = threading.Event()  # There may be something to report.
        self._led = False
        self._reported_devices: pb.News.Devices | None = None
        self._reported_waiters: set[int] = set()
        self._answers: list[pb.News.Answer] = []

    # For callers

    def enqueue(self, request: OpenSessionRequest, token: Token) -> Lease:
        if request.cards or not request.redirects:
            request.labels["host"] = self.address
        request.avoid[:] = [host for host in request.avoid if host != self.address]  # It has reached this one.
        try:
            return super().enqueue(request, token)
        except ImpossibleRequest:
            self.registry.look_again()  # A host may have joined this second.
            return super().enqueue(request, token)

    def claim(self, ticket: str) -> Lease:
        with self.lock:
            lease = self._holding.get(ticket)
            if not lease or lease.claimed or lease.ended.is_set():
                return super().claim(ticket)
            lease.claimed = True
            return lease

    def evict(self, number: int) -> None:
        with self.lock:
            if lease := self._waiting.get(number):
                # SessionLost would send it to the next host that it named, with its place intact.
                self.end(lease, PoolTimeout("the pool's owner ended the wait"))
            else:
                super().evict(number)

    def is_expecting(self, lease: Lease) -> bool:
        return (self._led and not lease.queued) or super().is_expecting(lease)

    # For the leader

    def set_led(self, led: bool) -> None:
        """Either way, the next report starts from nothing."""
        with self.lock:
            self._led, self._reported_devices, self._reported_waiters, self._answers = led, None, set(), []
            self.changed()

    def report(self) -> pb.News:
        with self.lock:
            self.news.clear()
            report = pb.News(address=self.address, clock=self._clock.now(), answers=self._answers)
            self._answers = []
            if (devices := self._devices()) != self._reported_devices:
                self._reported_devices = devices
                report.devices.CopyFrom(devices)
                report.devices.SetInParent()
            report.left.extend(self._reported_waiters - self._waiting.keys())
            for number in sorted(self._waiting.keys() - self._reported_waiters):
                lease = self._waiting[number]
                waiter = report.joined.add(id=number, arrival=lease.want.arrival, request=lease.request)
                waiter.token_sha256 = lease.token.sha256
                if not lease.queued:  # One that a leader has let in once stays in.
                    waiter.max_devices = lease.token.max_devices or 0
            self._reported_waiters = set(self._waiting)
            return report

    def obey(self, orders: pb.Orders) -> None:
        self._clock.hear(orders.clock)
        with self.lock:
            for proposal in orders.proposals:
                self._answers.append(self._consider(proposal))
                self.news.set()
            for word in orders.words:
                if lease := self._waiting.get(word.waiter):
                    self._pass_on(lease, word)

    def _consider(self, proposal: pb.Orders.Proposal) -> pb.News.Answer:
        answer, waiter = pb.News.Answer(proposal=proposal.number), proposal.waiter
        lease = self._waiting.get(waiter.id) if proposal.own else None
        if not proposal.own and not waiter.request.cards:
            token = self._access.token_with_hash(waiter.token_sha256)
            answer.stranger = token is None
            want = want_of(next(self._numbers), waiter.arrival, waiter.request)
            lease = Lease(want, waiter.request, token, claimed=False) if token else None
        if lease:
            lease.want = lease.want._replace(avoid=frozenset())  # The leader knows when that has lapsed.
            if chosen := schedule([offer for offer in self._offers() if offer.id in proposal.devices], [lease.want]):
                self._grant(lease, chosen[lease.want.id])
                answer.accepted, answer.ticket = True, "" if proposal.own else lease.session_id
        return answer

    def _pass_on(self, lease: Lease, word: pb.Orders.Word) -> None:
        if word.HasField("queued"):
            lease.queued = word.queued
            self._tell(lease, word.queued)
        elif word.HasField("redirect"):
            lease.updates.put(SessionUpdate(redirect=word.redirect))
            self.end(lease, None)
        else:
            self.end(lease, wire.from_message(word.error))

    def _devices(self) -> pb.News.Devices:
        taken: Counter[str] = Counter()
        for lease in self._holding.values():
            if lease.token.max_devices and not lease.ended.is_set():
                taken[lease.token.name] += lease.want.devices
        devices = pb.News.Devices(taken=taken)
        for offer in self._offers():
            devices.offers.add(device=self._slots[offer.id].device, holders=offer.holders, places=offer.places)
        return devices

    # Where it differs from a lone host. The lock is held.

    def _arrival(self, request: OpenSessionRequest, token: Token) -> int:
        return self._clock.arrival(request.receipt, token.name)

    def _impossibility(self, want: Want) -> ImpossibleRequest | None:
        if not (error := super()._impossibility(want)) or ("host", self.address) in want.labels:
            return error
        # Until etcd has answered, and the other hosts have had time to find it too, nothing is known of them.
        return None if self.registry.recent is None else impossibility(want, self._kinds())

    def _kinds(self) -> Sequence[Offer]:
        others = (record for record in self.registry.recent or () if record.address != self.address)
        return [*(slot.offer() for slot in self._slots.values()), *(offer_of(d) for r in others for d in r.devices)]

    def _dispatch(self) -> None:
        self.news.set()
        if not self._led:
            super()._dispatch()

    def _tell_places(self, newcomer: Lease | None) -> None:
        if newcomer:
            self._tell(newcomer, Queued())  # Its place is not known yet, but it needs its receipt.
            return
        for lease in self._waiting.values():
            self._tell(lease, lease.queued or Queued())  # Silence tells a waiter to try another host.
        if not self._led:
            for lease, queued in self._places(None):
                lease.queued = queued

    def _tell(self, lease: Lease, queued: Queued) -> None:
        update = SessionUpdate(queued=queued)
        update.queued.receipt = self._clock.receipt(lease.want.arrival, lease.token.name)
        lease.updates.put(update)

    def _sweep(self) -> None:
        for lease in list(self._holding.values()):
            if not lease.claimed and lease.seconds > _CLAIM_SECONDS:
                self.end(lease, SessionLost("its waiter did not come for it"))
        verdicts: dict[Want, ImpossibleRequest | None] = {}
        for lease in list(self._waiting.values()):
            kind = lease.want._replace(id=0, priority=0, arrival=0)
            if kind not in verdicts:
                verdicts[kind] = self._impossibility(kind)
            if error := verdicts[kind]:
                self.end(lease, error)
        super()._sweep()
