"""Keeps one device in service: starts its worker, watches it, and replaces it or gives up on it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Protocol

from opfarm_proto.errors import DeviceFault, Error, HardwareFault
from opfarm_proto.holders import describe_holder
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_server import limits
from opfarm_server.operators.menu import Policy
from opfarm_server.pool.admission import offer_of
from opfarm_server.pool.journal import Journal
from opfarm_server.pool.leases import Lease
from opfarm_server.pool.scheduler import Offer
from opfarm_server.pool.workers import Worker

_HEARTBEAT_SECONDS = 0.5
_PAUSE_AFTER_A_FAILED_START = 1.0
FAILURES_TO_QUARANTINE, FAILURE_WINDOW_SECONDS = 3, 600
_SUSPECT_THE_OPERATOR = "Suspect the last operator that this session called, and its arguments; a new session can go on"


class Owner(Protocol):
    lock: threading.Condition
    journal: Journal
    policy: Policy

    def changed(self) -> None: ...

    def labelled(self, device: pb.Device) -> pb.Device: ...

    def end(self, lease: Lease, reason: Error | None) -> None: ...


class Slot:
    """Its pool's lock guards it. `start` makes a worker that has passed its self-test and will call back if it dies."""

    def __init__(self, index: int, pool: Owner, start: Callable[[int, Callable[[], None]], Worker]) -> None:
        self.index = index
        self._pool = pool
        self._start = start
        self.device = pb.Device(index=index)
        self.worker: Worker | None = None
        self.leases: set[Lease] = set()
        self.memory: dict[str, int] = {}
        self.drained = self.quarantined = False
        self.vacated = False  # No process of ours has the device open.
        self.faults = 0
        self.last_fault: Error | None = None
        self._recent_faults: deque[float] = deque(maxlen=FAILURES_TO_QUARANTINE)
        self._discarded: Worker | None = None
        self._closing = False
        self._wake = threading.Event()
        self.thread = threading.Thread(target=self._keep, name=f"opfarm-device-{index}", daemon=True)

    @property
    def is_lent(self) -> bool:
        return any(lease.kind == "cards" for lease in self.leases)

    @property
    def in_service(self) -> bool:
        return not (self.drained or self.quarantined or self._closing)

    @property
    def state(self) -> str:
        return "lent" if self.is_lent else "quarantined" if self.quarantined else "ready" if self.worker else "starting"

    def offer(self) -> Offer:
        taken = not self.worker or any(lease.want.exclusive for lease in self.leases)
        places = 0 if taken else limits.SESSIONS - len(self.leases)
        return offer_of(self.device, len(self.leases), places)

    def describe(self) -> pb.Status.DeviceStatus:
        return pb.Status.DeviceStatus(
            device=self.device,
            state=self.state,
            drained=self.drained,
            memory_used=sum(self.memory.get(lease.session_id, 0) for lease in self.leases),
            faults=self.faults,
            last_fault=str(self.last_fault or ""),
            worker_pid=self.worker.pid if self.worker else 0,
        )

    def why_busy(self) -> str:
        holder = next((f"held by {describe_holder(lease.holder)}" for lease in self.leases), None)
        return f"device {self.index} is {'drained' if self.drained else holder or self.state}"

    def wake(self) -> None:
        self._wake.set()

    def discard(self, worker: Worker) -> None:
        """Replace a worker through no fault of the device's."""
        if self.worker is worker:
            self.worker, self._discarded = None, worker
            self.wake()

    def lift_quarantine(self) -> None:
        self.quarantined = False
        self._recent_faults.clear()

    def close(self) -> None:
        self._closing = True
        self.wake()

    def _keep(self) -> None:
        while self._await_need():
            try:
                worker = self._start(self.index, self.wake)
            except Exception as exception:
                self._fail(
                    exception if isinstance(exception, Error) else DeviceFault(f"no worker started: {exception!r}")
                )
                self._wake.clear()
                self._wake.wait(0 if self._closing else _PAUSE_AFTER_A_FAILED_START)
                continue
            with self._pool.lock:
                self.worker, self.device = worker, self._pool.labelled(worker.description)
                self._pool.changed()
            trouble = self._watch(worker)
            if trouble:
                self._fail(trouble)
            worker.stop(gently=not trouble and worker is not self._discarded)

    def _await_need(self) -> bool:
        with self._pool.lock:
            self.vacated, self._discarded = True, None
            self._pool.changed()
            self._pool.lock.wait_for(lambda: self._closing or not (self.quarantined or self.is_lent))
            self.vacated = self._closing
            return not self._closing

    def _watch(self, worker: Worker) -> Error | None:
        """Returns when the worker has to go, with its trouble if that is why."""
        while True:
            self._wake.clear()
            with self._pool.lock:
                if self._closing or self.is_lent or self.worker is not worker:
                    self.worker, self.memory = None, {}
                    return None
            try:
                self.memory = worker.check()
            except Error as trouble:
                return None if self._closing else trouble
            self._wake.wait(_HEARTBEAT_SECONDS)

    def _fail(self, trouble: Error) -> None:
        with self._pool.lock:
            self.worker, self.memory = None, {}
            self.faults, self.last_fault = self.faults + 1, trouble.again()
            self._pool.journal.note(
                "fault", logging.ERROR, device=self.index, status=trouble.status, cause=trouble.message
            )
            # A caller's own operator is then the likely cause. If the card is, its next self-test will tell.
            excused = not isinstance(trouble, HardwareFault) and any(
                lease.kind != "cards" and self._pool.policy.admits(lease.want.exclusive) for lease in self.leases
            )
            if not excused:
                self._count_towards_quarantine()
            lost = trouble.again(f"device {self.index} failed, and its sessions are lost: ")
            if excused:
                lost = lost.again(note=f". {_SUSPECT_THE_OPERATOR}")
            for lease in list(self.leases):
                if lease.kind != "cards":
                    self._pool.end(lease, lost.again())
            self._pool.changed()

    def _count_towards_quarantine(self) -> None:
        self._recent_faults.append(now := time.monotonic())
        if sum(now - then < FAILURE_WINDOW_SECONDS for then in self._recent_faults) == FAILURES_TO_QUARANTINE:
            self.quarantined = True
            self._pool.journal.note("quarantine", logging.ERROR, device=self.index)
