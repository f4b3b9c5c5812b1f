"""The leader's view of the pool, and the grants that it proposes. It has no threads, sockets or clock of its own.

Nothing here is trusted: each host decides for its own devices, so a stale view can only cost time.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from opfarm_proto import wire
from opfarm_proto.v1 import cluster_pb2 as pb
from opfarm_proto.v1.pool_pb2 import Queued, Redirect
from opfarm_server.pool.admission import offer_of, over_quota, want_of
from opfarm_server.pool.scheduler import Offer, Want, schedule

SILENCE_SECONDS = 2.0
# A new leader lets every host bring its waiters before it serves any, so that they keep their order.
_SETTLING_SECONDS = 2.0
# A host that a waiter could not reach, or that did not know its token, is tried again after this long.
_AVOIDING_SECONDS = 10.0
# A waiter is refused only if its token stays over quota this long: news of a session's end may be on its way.
_DOUBTING_SECONDS = 0.5
# One that could not reach a host still has a device kept for it there, until that host gives up on it.
_DOUBTING_A_RETURNER_SECONDS = 4.0
_SHOWN_AHEAD = 3

Mail = dict[str, pb.Orders]  # By the address of the host that is to get it.


@dataclass(eq=False)
class _Waiter:
    host: str
    message: pb.Waiter
    want: Want
    avoiding_since: float
    told: tuple[int, ...] = ()


class _Proposal(NamedTuple):
    waiter: _Waiter
    offers: tuple[int, ...]


@dataclass(eq=False)
class _Host:
    heard: float
    offers: dict[int, Offer] = field(default_factory=dict)  # By the leader's own ids.
    taken: dict[str, int] = field(default_factory=dict)
    waiters: dict[int, _Waiter] = field(default_factory=dict)  # By the host's ids.
    proposals: dict[int, _Proposal] = field(default_factory=dict)
    doubted: dict[int, tuple[pb.Waiter, float]] = field(default_factory=dict)  # Over quota, and since when.


class Leader:
    def __init__(self, members: list[str], now: float) -> None:
        self._awaited, self._settled_by = set(members), now + _SETTLING_SECONDS
        self._hosts: dict[str, _Host] = {}
        self._queue: dict[int, _Waiter] = {}  # Those with no proposal out, by the leader's own ids.
        self._numbers = itertools.count(1)
        self._offer_ids: defaultdict[tuple[str, int], int] = defaultdict(lambda: next(self._numbers))
        self._owners: dict[int, tuple[str, int]] = {}
        self._mail: defaultdict[str, pb.Orders] = defaultdict(pb.Orders)

    def hear(self, address: str, report: pb.News, now: float) -> Mail:
        host = self._hosts.setdefault(address, _Host(now))
        host.heard = now
        if report.HasField("devices"):
            self._awaited.discard(address)
            host.offers, host.taken = {}, dict(report.devices.taken)
            for each in report.devices.offers:
                number = self._offer_ids[address, each.device.index]
                self._owners[number] = address, each.device.index
                host.offers[number] = offer_of(each.device, each.holders, each.places)._replace(id=number)
        for number in report.left:
            host.doubted.pop(number, None)
            if waiter := host.waiters.pop(number, None):
                self._queue.pop(waiter.want.id, None)
        for answer in report.answers:
            if proposal := host.proposals.pop(answer.proposal, None):
                self._settle(address, proposal.waiter, answer, now)
        if report.HasField("devices"):
            self._reconsider(now)
        for message in report.joined:
            self._join(address, message, now, now)
        if report.HasField("devices") or report.left or report.answers or report.joined:
            self._propose(now)
        return self._send()

    def drop(self, address: str, now: float) -> Mail:
        """Forget a host, with its devices and its waiters."""
        if host := self._hosts.pop(address, None):
            for waiter in host.waiters.values():
                self._queue.pop(waiter.want.id, None)
            for proposal in host.proposals.values():
                self._requeue(proposal.waiter)
            self._propose(now)
        return self._send()

    def silent(self, now: float) -> list[str]:
        return [address for address, host in self._hosts.items() if now - host.heard > SILENCE_SECONDS]

    def tick(self, now: float) -> Mail:
        """A heartbeat for every host, with the places in the queue that have changed."""
        for waiter in self._queue.values():
            if waiter.want.avoid and now - waiter.avoiding_since > _AVOIDING_SECONDS:
                waiter.want = waiter.want._replace(avoid=frozenset())
        self._reconsider(now)
        self._propose(now)
        queue = sorted(self._queue.values(), key=lambda waiter: waiter.want.rank)
        for index, waiter in enumerate(queue if self._is_settled(now) else ()):
            ahead = queue[max(index - _SHOWN_AHEAD, 0) : index]
            if (told := (index, *(other.want.id for other in ahead))) != waiter.told:
                waiter.told = told
                queued = Queued(place=index + 1, ahead=[other.message.request.holder for other in ahead])
                self._mail[waiter.host].words.add(waiter=waiter.message.id, queued=queued)
        return {address: pb.Orders() for address in self._hosts} | self._send()

    def _reconsider(self, now: float) -> None:
        for address, host in self._hosts.items():
            for number in list(host.doubted):
                self._join(address, *host.doubted.pop(number), now)

    def _join(self, address: str, message: pb.Waiter, since: float, now: float) -> None:
        waiter = _Waiter(address, message, want_of(next(self._numbers), message.arrival, message.request), now)
        if message.max_devices:
            name = message.request.holder.token
            taken = sum(host.taken.get(name, 0) for host in self._hosts.values()) + sum(
                other.want.devices
                for host in self._hosts.values()
                for other in host.waiters.values()
                if other.message.request.holder.token == name
            )
            if error := over_quota(name, message.max_devices, taken, waiter.want):
                if now - since < (_DOUBTING_A_RETURNER_SECONDS if waiter.want.avoid else _DOUBTING_SECONDS):
                    self._hosts[address].doubted[message.id] = message, since
                else:
                    self._mail[address].words.add(waiter=message.id, error=wire.to_message(error))
                return
        self._hosts[address].waiters[message.id] = self._queue[waiter.want.id] = waiter

    def _settle(self, owner: str, waiter: _Waiter, answer: pb.News.Answer, now: float) -> None:
        if not answer.accepted:
            if answer.stranger:
                waiter.want, waiter.avoiding_since = waiter.want._replace(avoid=waiter.want.avoid | {owner}), now
            self._requeue(waiter)
        elif self._is_waiting(waiter):
            del self._hosts[waiter.host].waiters[waiter.message.id]
            if answer.ticket:
                redirect = Redirect(address=owner, ticket=answer.ticket)
                self._mail[waiter.host].words.add(waiter=waiter.message.id, redirect=redirect)

    def _is_waiting(self, waiter: _Waiter) -> bool:
        return waiter.host in self._hosts and self._hosts[waiter.host].waiters.get(waiter.message.id) is waiter

    def _requeue(self, waiter: _Waiter) -> None:
        if self._is_waiting(waiter):
            self._queue[waiter.want.id] = waiter

    def _is_settled(self, now: float) -> bool:
        return not self._awaited or now >= self._settled_by

    def _propose(self, now: float) -> None:
        if not self._queue or not self._is_settled(now):
            return
        offers: dict[int, Offer] = {}
        for host in self._hosts.values():
            offers |= host.offers
            for proposal in host.proposals.values():
                for number in filter(offers.__contains__, proposal.offers):
                    offers[number] = offers[number].after(proposal.waiter.want)
        for number, chosen in schedule(list(offers.values()), (each.want for each in self._queue.values())).items():
            waiter, owner, proposal_number = self._queue.pop(number), self._owners[chosen[0]][0], next(self._numbers)
            self._hosts[owner].proposals[proposal_number] = _Proposal(waiter, chosen)
            self._mail[owner].proposals.add(
                number=proposal_number,
                waiter=waiter.message,
                own=owner == waiter.host,
                devices=[self._owners[offer][1] for offer in chosen],
            )

    def _send(self) -> Mail:
        mail = dict(self._mail)
        self._mail.clear()
        return mail
