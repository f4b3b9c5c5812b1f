"""The real leader, scheduler and registry, driven by modelled hosts and jobs in simulated time."""

import heapq
import itertools
import random
from functools import partial
from typing import NamedTuple

from opfarm_proto.v1 import cluster_pb2 as pb
from opfarm_proto.v1.pool_pb2 import Device, OpenSessionRequest
from opfarm_server.cluster.etcd import Entry
from opfarm_server.cluster.leader import Leader
from opfarm_server.cluster.registry import Registry

CARDS, SOCS = 8, ("a2", "a2", "a3", "310p", "950")
HOP, CLAIM, CLEAN_UP, HEARTBEAT = 0.002, 0.02, 0.03, 0.5  # Seconds.
SHORTEST_JOB, LONGEST_JOB = 2, 18


class MemoryEtcd:
    """Leases end only when they are revoked or `expire` is called."""

    def __init__(self):
        self.writes, self.keys, self._leases = 0, {}, {}

    def grant(self, seconds):
        self.writes += 1
        self._leases[self.writes] = seconds
        return self.writes

    def refresh(self, lease):
        return lease in self._leases

    def revoke(self, lease):
        self.writes += 1
        del self._leases[lease]
        self.keys = {key: kept for key, kept in self.keys.items() if kept[1] != lease}

    def expire(self, address, seconds):
        """The host has been dead for this long."""
        for key, (_, lease) in list(self.keys.items()):
            if key.endswith(address) and self._leases[lease] <= seconds:
                self.revoke(lease)

    def put(self, key, value, lease):
        self.writes += 1
        self.keys[key] = Entry(key, value, self.keys[key][0].created if key in self.keys else self.writes), lease

    def revision(self):
        return self.writes

    def entries(self, prefix):
        return [entry for entry, _ in self.keys.values() if entry.key.startswith(prefix)]


class Outcome(NamedTuple):
    grants: int
    utilisation: float
    messages_per_grant: float  # Between hosts, heartbeats included.
    etcd_writes_per_grant: float


class Simulation:
    """Every job that is granted a card is replaced by a new waiter, so that the overload lasts."""

    def __init__(self, hosts, waiters, seed=0):
        self._dice, self._events, self._numbers, self._now = random.Random(seed), [], itertools.count(1), 0.0
        self._devices = {
            f"host{n}:1": [Device(backend="ascend", soc=SOCS[n % 5], index=i, memory=1) for i in range(CARDS)]
            for n in range(hosts)
        }
        self._taken = {address: set() for address in self._devices}
        self._etcd = MemoryEtcd()
        self._registries = [
            Registry(self._etcd, "pool", address, partial(list, devices)) for address, devices in self._devices.items()
        ]
        for registry in self._registries:
            registry.step()
        self._leader = Leader(list(self._devices), 0)
        self._jobs, self._messages = [], 0
        for address in self._devices:
            joined = [self._waiter() for _ in range(waiters // hosts)]
            self._report(address, devices=self._offers(address), joined=joined)
        self._after(HEARTBEAT, self._beat)

    def run(self, warm_up, seconds):
        self._run_until(warm_up)
        grants, messages, writes = len(self._jobs), self._messages, self._etcd.writes
        self._run_until(end := warm_up + seconds)
        grants = len(self._jobs) - grants
        busy = sum(max(min(stop, end) - max(start, warm_up), 0) for start, stop in self._jobs)
        utilisation = busy / (seconds * CARDS * len(self._devices))
        return Outcome(grants, utilisation, (self._messages - messages) / grants, (self._etcd.writes - writes) / grants)

    def _run_until(self, end):
        while self._events[0][0] <= end:
            self._now, _, action = heapq.heappop(self._events)
            action()

    def _after(self, seconds, action):
        heapq.heappush(self._events, (self._now + seconds, next(self._numbers), action))

    def _waiter(self):
        request = OpenSessionRequest(exclusive=True, priority=self._dice.choice((0, 0, 0, 1)))
        request.soc = self._dice.choice((*SOCS, "", "", ""))
        return pb.Waiter(id=next(self._numbers), arrival=int(self._now * 1e9), request=request)

    def _offers(self, address):
        taken = self._taken[address]
        return pb.News.Devices(
            offers=[
                pb.News.Offer(device=each, holders=int(each.index in taken), places=int(each.index not in taken))
                for each in self._devices[address]
            ]
        )

    def _report(self, address, **news):
        self._messages += 1
        report = pb.News(**news)
        self._after(HOP, lambda: self._post(self._leader.hear(address, report, self._now)))

    def _post(self, mail):
        for address, orders in mail.items():
            self._messages += 1
            self._after(HOP, partial(self._obey, address, orders))

    def _obey(self, address, orders):
        for proposal in orders.proposals:
            (card,) = proposal.devices
            assert card not in self._taken[address]
            assert proposal.waiter.request.soc in ("", self._devices[address][card].soc)
            self._taken[address].add(card)
            length = self._dice.uniform(SHORTEST_JOB, LONGEST_JOB)
            self._jobs.append((self._now + CLAIM, self._now + CLAIM + length))
            self._after(CLAIM + length + CLEAN_UP, partial(self._release, address, card))
            answer = pb.News.Answer(proposal=proposal.number, accepted=True, ticket="" if proposal.own else "ticket")
            left = [proposal.waiter.id] * proposal.own
            self._report(address, devices=self._offers(address), answers=[answer], left=left)
            self._report(self._dice.choice(list(self._devices)), joined=[self._waiter()])
        for word in orders.words:
            if word.HasField("redirect"):
                self._report(address, left=[word.waiter])

    def _release(self, address, card):
        self._taken[address].remove(card)
        self._report(address, devices=self._offers(address))

    def _beat(self):
        for address, registry in zip(self._devices, self._registries, strict=True):
            self._report(address)
            registry.step()
        self._post(self._leader.tick(self._now))
        self._after(HEARTBEAT, self._beat)
