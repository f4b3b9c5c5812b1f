"""A CANN stream, driven in rounds: queue what is waiting, synchronise, report.

CANN tells of a fault once, and only to a synchronise of that stream, without saying which work had it. So nothing is
reported before its round's synchronise, and a fault there counts against all the work of the round.
"""

import logging
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from opfarm_proto.errors import INNER, DeviceFault, Error, KernelFault, SessionLost
from opfarm_server.backends.ascend import copies
from opfarm_server.backends.ascend.blocks import Block
from opfarm_server.backends.ascend.card import Card
from opfarm_server.backends.ascend.events import AscendEvent, Clock
from opfarm_server.backends.ascend.plans import AscendPlan
from opfarm_server.backends.ascend.signatures import Acl
from opfarm_server.backends.interface import Finished
from opfarm_server.tensors import View

# It bounds the events and pinned blocks in flight, and how long a cancelled stream goes on.
_LONGEST_ROUND = 256

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Step:
    issue: Callable[[], None] | None = None
    settle: Callable[[], object] | None = None  # After the synchronise, whatever became of the step.
    report: Finished | None = None
    is_launch: bool = False
    awaits: AscendEvent | None = None
    starts_round: bool = False
    ends_round: bool = False
    # For a step that has its round to itself: whether a kernel's fault was only a way of giving its result.
    excuse: Callable[[], bool] | None = None
    failure: Error | None = None


class AscendStream:
    def __init__(self, card: Card, on_closed: Callable[[], None]) -> None:
        self._card = card
        self._cann = card.cann
        self._on_closed = on_closed
        self._native = card.cann.make(card.cann.aclrtCreateStream)
        self._clock = Clock(card.cann)
        self._steps: deque[_Step] = deque()
        self._lock = threading.Lock()
        self._driven = False
        self._cancelled = False
        self._unreported: Error | None = None

    def zero(self, block: Block, count: int) -> None:
        self._add(_Step(partial(self._cann.aclrtMemsetAsync, block.address, block.size, 0, count, self._native)))

    def write(self, view: View, data: bytes | memoryview) -> None:
        if not view.layout.is_contiguous:
            self._add(_Step(partial(copies.scatter, self._card, view, bytes(data)), starts_round=True))
            return
        try:
            self._cann.attach()
            block = copies.pin(self._card, data)
        except Error as error:
            self._add(_Step(partial(_raise, error.again())))
            return
        ends = (copies.address_of(view), len(data), block.address, len(data))
        copy = partial(self._cann.aclrtMemcpyAsync, *ends, Acl.MEMCPY_HOST_TO_DEVICE, self._native)
        self._add(_Step(copy, partial(self._card.pinned.give_back, block)))

    def launch(self, plan: AscendPlan, workspace: View | None) -> None:
        plan.hold()
        step = _Step(partial(plan.launch, workspace, self._native), plan.let_go, is_launch=True)
        if plan.call.operator.fault_is_result and not plan.call.is_empty:
            step.starts_round = step.ends_round = True
            step.excuse = partial(self._gave_result, plan)
        self._add(step)

    def record(self, timed: bool = False) -> AscendEvent:
        event = AscendEvent(self._cann, self._clock if timed else None)
        self._add(_Step(partial(event.record, self._native), event.mark_passed, ends_round=True))
        return event

    def wait(self, event: AscendEvent) -> None:
        # It may block until the other stream's next round, so nothing of this stream's is left unreported meanwhile.
        if event.hold():
            self._add(_Step(partial(event.wait_on, self._native), event.let_go, awaits=event, starts_round=True))

    def notify(self, finished: Finished) -> None:
        self._add(_Step(report=finished))

    def cancel(self) -> None:
        self._cancelled = True

    def close(self) -> None:
        def destroy() -> None:
            try:
                self._clock.close()
                self._cann.aclrtDestroyStream(self._native)
            finally:
                self._on_closed()

        self._add(_Step(settle=destroy))

    def _add(self, step: _Step) -> None:
        with self._lock:
            self._steps.append(step)
            idle, self._driven = not self._driven, True
        if idle:
            self._card.crew.start(self._drive)

    def _drive(self) -> None:
        while steps := self._next_round():
            fault = self._attempt(self._cann.attach) or self._run(steps)
            for step in steps:
                if step.issue:
                    self._unreported = self._unreported or step.failure or fault or self._cann.broken
                if step.settle and (failure := self._attempt(step.settle)):
                    logger.warning("%s", failure)
                if step.report:
                    failure, self._unreported = self._unreported, None
                    step.report(failure)

    def _next_round(self) -> list[_Step]:
        steps: list[_Step] = []
        full = False
        with self._lock:
            while self._steps and len(steps) < _LONGEST_ROUND:
                step = self._steps[0]
                if step.issue and (full or (steps and step.starts_round)):
                    break
                steps.append(self._steps.popleft())
                full = full or step.ends_round
            self._driven = bool(steps)
        return steps

    def _run(self, steps: list[_Step]) -> Error | None:
        work = [step for step in steps if step.issue]
        if not work:
            return None
        launches: list[_Step] = []  # Neighbours go to the operator thread together.
        for step, following in zip(work, [*work[1:], None], strict=True):
            if not step.is_launch:
                self._issue([step])
                continue
            launches.append(step)
            if not (following and following.is_launch):
                with self._card.deadlines.watching(len(launches)):
                    self._card.operator_thread.call(partial(self._issue, launches))
                launches = []
        if event := work[0].awaits:
            event.passed.wait()  # The other stream's time is not this one's.
        # Even a step that failed may have queued something.
        with self._card.deadlines.watching(sum(step.is_launch for step in work) or 1):
            fault = self._synchronize()
        if type(fault) is KernelFault and (excuse := work[0].excuse) and excuse():
            return None
        return fault

    def _synchronize(self) -> Error | None:
        """A synchronise that times out cancels nothing, so the work's buffers are still in use."""
        while True:
            fault = self._attempt(partial(self._cann.aclrtSynchronizeStream, self._native))
            if not fault or fault.status != Acl.ERROR_RT_STREAM_SYNC_TIMEOUT:
                return fault

    def _issue(self, steps: list[_Step]) -> None:
        for step in steps:
            if self._cancelled:
                step.failure = SessionLost("the session has ended")
            elif step.issue:
                step.failure = self._cann.broken or self._attempt(step.issue)

    def _gave_result(self, plan: AscendPlan) -> bool:
        (out,) = plan.call.outputs.values()
        is_result = plan.call.operator.fault_is_result
        try:
            return bool(is_result and is_result(int.from_bytes(copies.read(self._card, out), sys.byteorder)))
        except Error:
            return False

    @staticmethod
    def _attempt(action: Callable[[], object]) -> Error | None:
        try:
            action()
        except Error as error:
            return error.again()
        except Exception as error:
            logger.exception("the Ascend back end failed")
            return DeviceFault(f"internal error in the Ascend back end: {error!r}", INNER)
        return None


def _raise(error: Error) -> None:
    raise error
