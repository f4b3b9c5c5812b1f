"""The CPU back end: one chip family's rules, host memory, and a thread for each stream."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import opfarm_kernels as kernels
from opfarm_proto import dtypes
from opfarm_proto.errors import INNER, DeviceFault, Error, KernelFault
from opfarm_proto.v1.pool_pb2 import Device
from opfarm_server.backends.cpu_plans import CpuPlan, ReferencePlan
from opfarm_server.backends.deadlines import Deadlines
from opfarm_server.backends.host_memory import HostMemory
from opfarm_server.backends.interface import Finished
from opfarm_server.backends.references import References
from opfarm_server.operators.declaration import Call
from opfarm_server.tensors import Array, View, array_of

# An idle stream runs a launch on the spot if its tensors have so few bytes that waking a thread would take longer.
_SMALL_LAUNCH = 1 << 20
# A session's own stream does so for up to a few milliseconds, past which the hand-over there and back is no matter.
_SHORT_LAUNCH = 1 << 27

logger = logging.getLogger(__name__)


class CpuEvent(threading.Event):
    milliseconds: float | None = None

    def reach(self) -> None:
        self.milliseconds = time.perf_counter() * 1000
        self.set()

    def close(self) -> None:
        """An event holds nothing."""


class CpuStream:
    def __init__(self, deadlines: Deadlines, on_the_spot: int, on_closed: Callable[[], None]) -> None:
        self._on_closed = on_closed
        self._on_the_spot = on_the_spot
        self._deadlines = deadlines
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._queued = self._finished = 0  # Each has one writer, so neither needs a lock.
        self._failure: Error | None = None
        self._stop = kernels.Stop()
        self._cancelled = False

    def write(self, view: View, data: bytes | memoryview) -> None:
        chunk = np.frombuffer(data, dtypes.by_name(view.dtype)).reshape(view.shape)
        self._queue(partial(np.copyto, array_of(view), chunk if self._queued == self._finished else chunk.copy()))

    def launch(self, plan: CpuPlan | ReferencePlan, workspace: View | None) -> None:
        self._queue(partial(self._run, plan, workspace), quick=plan.nbytes <= self._on_the_spot)

    def record(self, timed: bool = False) -> CpuEvent:
        event = CpuEvent()
        self._queue(event.reach)
        return event

    def wait(self, event: CpuEvent) -> None:
        if not event.is_set():
            self._queue(event.wait, quick=False)

    def notify(self, finished: Finished) -> None:
        self._queue(partial(self._report, finished))

    def cancel(self) -> None:
        self._cancelled = True
        self._stop.set()

    def close(self) -> None:
        self._jobs.put(None)
        self._on_closed()

    def _queue(self, job: Callable[[], object], quick: bool = True) -> None:
        if quick and self._queued == self._finished:
            job()
            return
        if not self._queued:
            threading.Thread(target=self._work, name="opfarm-stream", daemon=True).start()
        self._queued += 1
        self._jobs.put(job)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # It may hold the last reference to a freed buffer.
            self._finished += 1

    def _run(self, plan: CpuPlan | ReferencePlan, workspace: View | None) -> None:
        try:
            if not self._cancelled:
                with self._deadlines.watching():
                    plan.run(workspace, self._stop)
        except KernelFault as fault:
            self._failure = self._failure or fault.again()
        except Exception as error:
            self._failure = self._failure or _fault(error)

    def _report(self, finished: Finished) -> None:
        failure, self._failure = self._failure, None
        finished(failure)


class CpuBackend:
    tainted = False

    def __init__(self, soc: str, memory: int, index: int = 0, op_timeout: int = 0) -> None:
        self.device = Device(backend="cpu", soc=soc, index=index, memory=memory)
        self._deadlines = Deadlines(op_timeout)
        self._memory = HostMemory(memory)
        self._never = kernels.Stop()
        self.library = References(self._deadlines)

    def allocate(self, nbytes: int, zero_on: CpuStream | None) -> Array:
        return self._memory.take(nbytes, zeroed=zero_on is not None)

    def free(self, memory: Array) -> None:
        self._memory.give_back(memory)

    def borrow(self, view: View) -> Array:
        return array_of(view)

    def stream(self, own: bool) -> CpuStream:
        self._memory.count_users(+1)
        on_closed = partial(self._memory.count_users, -1)
        return CpuStream(self._deadlines, _SHORT_LAUNCH if own else _SMALL_LAUNCH, on_closed)

    def plan(self, call: Call, repeatable: bool) -> CpuPlan | ReferencePlan:
        for check in call.operator.checks:
            check(call)
        return CpuPlan(call) if call.operator.declared else ReferencePlan(call)

    def run_here(self, plan: CpuPlan) -> None:
        try:
            plan.run(None, self._never)
        except Exception as error:
            raise _fault(error) from None

    def forget(self) -> None:
        """Freed memory is kept only while a session is open."""

    def check(self) -> None:
        self._deadlines.check()

    def close(self) -> None:
        """Nothing outlives the sessions."""


def _fault(error: Exception) -> DeviceFault:
    logger.error("a CPU kernel failed", exc_info=error)
    return DeviceFault(f"a CPU kernel failed: {error!r}", INNER)
