"""The queue and the leases of one host's devices."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import psutil

from opfarm_proto import __version__
from opfarm_proto.child import STOP_SECONDS
from opfarm_proto.errors import (
    Error,
    ImpossibleRequest,
    InvalidArgument,
    PoolTimeout,
    QuotaExceeded,
    SessionLost,
    TokenRefused,
)
from opfarm_proto.tokens import Token
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.runtime_pb2 import OperatorList
from opfarm_server import limits
from opfarm_server.operators.menu import Policy
from opfarm_server.pool import tenure
from opfarm_server.pool.admission import check_quotas, impossibility, tidy, want_of
from opfarm_server.pool.journal import Journal
from opfarm_server.pool.leases import Lease
from opfarm_server.pool.scheduler import Offer, Want, schedule, suits
from opfarm_server.pool.slots import Slot
from opfarm_server.pool.workers import Worker
from opfarm_server.services.access import Access

CLOCK_SLACK_SECONDS = 2  # A process's start is known only roughly.
_TICK_SECONDS = 1.0
_SHOWN_AHEAD = 3


class Pool:
    """`changed` and `end` want the lock held. The other methods take it."""

    def __init__(
        self,
        devices: dict[int, int],
        start: Callable[[int, Callable[[], None]], Worker],
        longest_lease: float | None,
        access: Access,
        labels: dict[str, str],
        policy: Policy,
        list_operators: Callable[[str], OperatorList],
        address: str = "",
    ) -> None:
        """`devices` gives each index the number by which the host's other programs know that card."""
        self.address = address  # By which the other hosts of a larger pool know this one.
        self._labels = labels
        self.policy = policy
        self._list_operators = list_operators
        self.lock = threading.Condition()
        self.journal = Journal()
        self.on_health: Callable[[bool], None] = lambda serving: None
        self._host_numbers = devices
        self._longest_lease = longest_lease
        self._access = access
        self._slots = {index: Slot(index, self, start) for index in devices}
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Lease] = {}
        self._holding: dict[str, Lease] = {}  # By session id.
        self._serving = False
        self._closed = threading.Event()

    def start(self) -> None:
        """Returns when every device has been tried. It is an error if none works."""
        slots = self._slots.values()
        for slot in slots:
            slot.thread.start()
        with self.lock:
            self.lock.wait_for(lambda: all(slot.worker or slot.faults for slot in slots))
            working = next((slot.device for slot in slots if slot.device.backend), None)
            if working is None:
                raise next(slot.last_fault for slot in slots if slot.last_fault)
            for slot in slots:
                if not slot.device.backend:  # Until it says otherwise, it is taken to be like its neighbours.
                    slot.device.CopyFrom(working)
                    slot.device.index = slot.index
        threading.Thread(target=self._tick, name="opfarm-pool", daemon=True).start()

    def close(self) -> None:
        with self.lock:
            self._closed.set()
            for slot in self._slots.values():
                slot.close()
            for lease in self._leases():
                self.end(lease, SessionLost("the server is shutting down"))
            self.changed()
        for slot in self._slots.values():
            slot.thread.join(STOP_SECONDS)

    # For callers

    def enqueue(self, request: pb.OpenSessionRequest, token: Token) -> Lease:
        with self.lock:
            if self._closed.is_set():
                raise SessionLost("the server is shutting down")
            try:
                kept = tidy(request, token)
                lease = Lease(want_of(next(self._numbers), self._arrival(request, token), kept), kept, token)
                if error := self._impossibility(lease.want):
                    raise error
                check_quotas(lease.want, token, self._leases())
                self._waiting[lease.want.id] = lease
                self.changed()
                if not lease.slots and len(self._waiting) > limits.WAITERS:
                    del self._waiting[lease.want.id]
                    raise QuotaExceeded(f"the queue is full: {limits.WAITERS:,} are waiting already")
            except Error:
                self.journal.counts["refusal"] += 1
                raise
            if not lease.slots:
                self._tell_places(lease)
        return lease

    def claim(self, ticket: str) -> Lease:
        raise SessionLost("the ticket has expired")

    def leave(self, lease: Lease) -> None:
        with self.lock:
            self.end(lease, None)

    def time_out(self, lease: Lease, patient: bool) -> bool:
        """End a wait that has run out. False if it is `patient` and a grant may be about to come."""
        with self.lock:
            if lease.state != "waiting":
                return True
            if patient and self.is_expecting(lease):
                return False
            self.journal.note_lease("timeout", lease, waited=round(lease.seconds, 3))
            place = f" (place {lease.queued.place} in the queue)" if lease.queued else ""
            why = "".join(f"; {slot.why_busy()}" for slot in self._suitable(lease)[:_SHOWN_AHEAD])
            self.end(lease, PoolTimeout(f"no device came free in {lease.seconds:.1f} s{place}{why}"))
            return True

    def holds(self, session_id: str) -> bool:
        return session_id in self._holding

    def worker_of(self, session_id: str) -> Worker:
        lease = self._holding.get(session_id)
        if lease and lease.reason:
            raise lease.reason.again()
        if lease and lease.kind != "cards" and (worker := lease.slots[0].worker):
            return worker
        raise SessionLost("no such session: it lasts only while its Pool.OpenSession call is open")

    def report_processes(self, session_id: str, processes: set[psutil.Process]) -> None:
        """Once this has returned, the cards stay out for these processes, however soon the lease ends."""
        with self.lock:
            lease = self._holding.get(session_id)
            if not lease or lease.kind != "cards" or lease.ended.is_set():
                raise SessionLost("no such lease of whole cards")
            # An older process is not the command's, and naming one must not keep the cards out for good.
            granted = time.time() - lease.seconds - CLOCK_SLACK_SECONDS
            lease.processes = {process for process in processes if process.create_time() > granted}

    def status(self) -> pb.Status:
        with self.lock:
            return pb.Status(
                server_version=__version__,
                serving=self._serving,
                devices=[slot.describe() for slot in self._slots.values()],
                holders=[lease.describe(self.address) for lease in self._holding.values()],
                queue=[lease.describe(self.address) for lease in self._queue()],
            )

    def devices(self) -> list[pb.Device]:
        return [slot.device for slot in self._slots.values()]

    def list_operators(self) -> OperatorList:
        return self._list_operators(self.devices()[0].soc)

    # For admins

    def drain(self, indices: Sequence[int], undo: bool) -> None:
        if unknown := sorted(set(indices) - set(self._slots)):
            raise InvalidArgument(f"there is no device {unknown[0]}; this pool has {', '.join(map(str, self._slots))}")
        with self.lock:
            chosen = sorted(set(indices) or self._slots)
            for index in chosen:
                self._slots[index].drained = not undo
                if undo:
                    self._slots[index].lift_quarantine()
            self.journal.note("undrain" if undo else "drain", devices=chosen)
            self.changed()

    def evict(self, number: int) -> None:
        with self.lock:
            lease = next((lease for lease in self._leases() if lease.want.id == number), None)
            if lease is None:
                raise InvalidArgument(f"there is no lease {number}; `opfarm status` lists them")
            if lease.ended.is_set():
                lease.processes = set()
            self.end(lease, SessionLost("the pool's owner ended the lease"))

    # With the lock held

    def end(self, lease: Lease, reason: Error | None) -> None:
        if lease.ended.is_set():
            return
        lease.reason = reason
        lease.ended.set()
        lease.updates.put(reason)
        self._waiting.pop(lease.want.id, None)
        self.changed()

    def changed(self) -> None:
        self._dispatch()
        if self._serving != any(slot.in_service for slot in self._slots.values()):
            self._serving = not self._serving
            self.on_health(self._serving)
        self.lock.notify_all()

    def labelled(self, device: pb.Device) -> pb.Device:
        own = {"chip": device.chip, "cann": device.cann_version, "host": self.address}
        whole = pb.Device(
            host=self.address, labels={name: value for name, value in (self._labels | own).items() if value}
        )
        whole.MergeFrom(device)
        return whole

    def is_expecting(self, lease: Lease) -> bool:
        return any(other.state == "ending" for slot in self._suitable(lease) for other in slot.leases)

    def _arrival(self, request: pb.OpenSessionRequest, token: Token) -> int:
        """On one host, the leases' numbers tell it."""
        return 0

    def _impossibility(self, want: Want) -> ImpossibleRequest | None:
        return impossibility(want, [slot.offer() for slot in self._slots.values()])

    def _suitable(self, lease: Lease) -> list[Slot]:
        return [slot for slot in self._slots.values() if suits(slot.offer(), lease.want)]

    def _offers(self) -> list[Offer]:
        return [slot.offer() for slot in self._slots.values() if slot.in_service]

    def _dispatch(self) -> None:
        """Make every grant that has become possible."""
        for number, indices in schedule(self._offers(), (lease.want for lease in self._waiting.values())).items():
            self._grant(self._waiting[number], indices)

    def _grant(self, lease: Lease, indices: tuple[int, ...]) -> None:
        waited, slots = lease.seconds, tuple(self._slots[index] for index in indices)
        lease.slots, lease.since = slots, lease.since + waited
        self._waiting.pop(lease.want.id, None)
        self._holding[lease.session_id] = lease
        for slot in slots:
            slot.leases.add(lease)
        self.journal.waited += waited
        self.journal.note_lease("grant", lease, waited=round(waited, 3))
        threading.Thread(target=self._tend, args=(lease, slots[0].worker), name="opfarm-lease", daemon=True).start()

    def _leases(self) -> list[Lease]:
        return [*self._waiting.values(), *self._holding.values()]

    def _queue(self) -> list[Lease]:
        return sorted(self._waiting.values(), key=lambda lease: lease.want.rank)

    def _places(self, only: Lease | None) -> Iterator[tuple[Lease, pb.Queued]]:
        queue = self._queue()
        for index in [queue.index(only)] if only else range(len(queue)):
            ahead = queue[max(index - _SHOWN_AHEAD, 0) : index] or list(self._holding.values())[:_SHOWN_AHEAD]
            yield queue[index], pb.Queued(place=index + 1, ahead=[other.holder for other in ahead])

    def _tell_places(self, newcomer: Lease | None) -> None:
        for lease, queued in self._places(newcomer):
            if queued != lease.queued:
                lease.queued = queued
                lease.updates.put(pb.SessionUpdate(queued=queued))

    def _sweep(self) -> None:
        leases = self._leases()
        revoked = set(filter(self._access.is_revoked, {lease.token for lease in leases}))
        for lease in leases if revoked else ():
            if lease.token in revoked:
                self.end(lease, TokenRefused(f"the token {lease.token.name!r} was revoked"))
        self._tell_places(None)

    # On threads of their own

    def _tend(self, lease: Lease, worker: Worker) -> None:
        try:
            if lease.kind == "cards":
                numbers = sorted(self._host_numbers[slot.index] for slot in lease.slots)
                tenure.hold_cards(self, lease, ",".join(map(str, numbers)), self._longest_lease)
            else:
                tenure.hold_session(self, lease, worker, self._longest_lease)
        finally:
            with self.lock:
                cause = lease.reason.message if lease.reason else "its holder has gone"
                self.journal.note_lease("release", lease, held=round(lease.seconds, 3), cause=cause)
                del self._holding[lease.session_id]
                for slot in lease.slots:
                    slot.leases.remove(lease)
                self.changed()

    def _tick(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            with self.lock:
                self._sweep()
