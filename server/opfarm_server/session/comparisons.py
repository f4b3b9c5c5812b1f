"""Holds one tensor to another on the host, so that a device never judges itself. Callers hold the session's monitor."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import opfarm_kernels as kernels
from opfarm_proto import dtypes
from opfarm_proto.comparison import messages, rules, verdict
from opfarm_proto.errors import Error, InvalidArgument, SessionLost
from opfarm_proto.layout import Layout
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.backends.interface import Backend
from opfarm_server.session.answers import LateAnswer, Task
from opfarm_server.session.memory import Memory
from opfarm_server.session.monitor import Monitor
from opfarm_server.session.transfers import check_readable
from opfarm_server.session.work import WorkQueue
from opfarm_server.tensors import Array, View

_AT_ONCE = 4  # In one session. More wait their turn.


class Comparisons:
    """Each runs on a thread of its own, since those that take requests and send answers must stay free."""

    def __init__(self, backend: Backend, memory: Memory, queue: WorkQueue, monitor: Monitor) -> None:
        self._backend = backend
        self._memory = memory
        self._queue = queue
        self._monitor = monitor
        self._threads = ThreadPoolExecutor(_AT_ONCE, "opfarm-compare")

    def begin(self, actual: View, golden: View, options: rules.Options) -> tuple[Task, Iterator[pb.Comparison]]:
        """The task, and its answer for when it is done."""
        criteria = rules.criteria(options, actual.dtype, golden.dtype)
        check_readable("actual", actual)
        check_readable("golden", golden)
        if actual.buffer is golden.buffer and actual.layout.merged() == golden.layout.merged():
            raise InvalidArgument("actual and golden are the same elements of one buffer, so they could never differ")
        buffers = {actual.buffer, golden.buffer}
        works = [work for buffer in buffers for work in self._queue.naming(buffer)]
        # This keeps the buffers until the thread is done with them, even if the caller leaves first.
        reading = LateAnswer(self._monitor, self._memory, works, buffers, tuple)
        task = Task()
        outcomes: list[pb.Comparison | Exception] = []

        def finish(outcome: pb.Comparison | Exception) -> None:
            with self._monitor:
                outcomes.append(outcome)
                reading.close()
                task.finish()

        def run() -> None:
            try:
                finish(self._compare(actual, golden, criteria, task.abandoned))
            except Exception as exception:
                finish(exception.again() if isinstance(exception, Error) else exception)

        def start() -> None:
            try:
                self._threads.submit(run)
            except RuntimeError as refusal:  # The session has ended, or the process can start no thread.
                task.abandoned.set()
                finish(refusal)

        def answer() -> Iterator[pb.Comparison]:
            if isinstance(outcomes[0], Exception):
                raise outcomes[0]
            yield outcomes[0]

        reading.when_ready(start)
        return task, answer()

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _compare(
        self, actual: View, golden: View, criteria: rules.Criteria, abandoned: threading.Event
    ) -> pb.Comparison:
        def check_wanted(_elements: int = 0) -> None:
            self._monitor.check_open()
            if abandoned.is_set():
                raise SessionLost("the caller has left")

        check_wanted()
        for view in (actual, golden):
            if view.layout.size and view.buffer.failure:
                raise view.buffer.failure.again()
        sides = self._side(actual), self._side(golden)
        survey = partial(kernels.survey, actual.layout.size, *sides, criteria, on_piece=check_wanted)
        return messages.to_message(verdict.judge(criteria, actual.shape, golden.shape, survey))

    def _side(self, view: View) -> tuple[np.dtype[Any], kernels.Reader]:
        buffer, layout = view

        def contiguous(start: int, spare: Array) -> Array:
            return self._backend.borrow(View(buffer, Layout(spare.shape, (1,), layout.offset + start)))

        def strided(start: int, spare: Array) -> Array:
            rest = spare
            for box in layout.boxes(start, start + len(spare)):
                np.copyto(rest[: box.size].reshape(box.shape), self._backend.borrow(View(buffer, box)))
                rest = rest[box.size :]
            return spare

        return dtypes.by_name(view.dtype), contiguous if layout.is_contiguous else strided
