"""A session: one caller's use of one device."""

from __future__ import annotations

import concurrent.futures
import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from opfarm import _arguments, _arrays, _comparing, _writes
from opfarm._calls import Call
from opfarm._handles import (
    Claim,
    Executor,
    Tensor,
    handle_of,
    integers,
    refer,
)
from opfarm._link import Link, Turn
from opfarm._operators import Operators, in_order
from opfarm._requests import Compose, ask, post, raise_what_was_lost, submit
from opfarm._results import Device, OperatorInfo, Usage, Verdict
from opfarm._runs import Runs
from opfarm._shortcuts import PRECISION_COMPARE, Shortcuts
from opfarm._streams import Stream, synchronize
from opfarm_proto import dtypes
from opfarm_proto.comparison import rules
from opfarm_proto.comparison.report import Report
from opfarm_proto.errors import Error, Unavailable, WaitTimeout
from opfarm_proto.layout import dense
from opfarm_proto.v1 import runtime_pb2 as pb

_CLOSING_SECONDS = 5.0


class Session(Shortcuts):
    """Made by `opfarm.connect`. Any number of threads may share one."""

    def __init__(self, link: Link, device: Device, disconnect: Callable[[], None]) -> None:
        self._link = link
        self._device = device
        self._disconnect = disconnect
        self._closed = False
        self._operators = Operators(link)
        self._runs = Runs(self._operators.divisible)

    @property
    def device(self) -> Device:
        return self._device

    @property
    def transport(self) -> str:
        """How tensors travel: "shared-memory", "tcp" (a socket of their own) or "grpc"."""
        return self._link.pipe.name

    @property
    def operators(self) -> Mapping[str, OperatorInfo]:
        """The operators by name, with their parameters and the dtypes that this device takes."""
        return self._operators

    def usage(self) -> Usage:
        usage = ask(self._link, lambda turn: turn.request().get_usage.SetInParent())[0].answer
        return Usage(usage.session_memory, usage.device_memory, usage.handles)

    def compare(
        self,
        actual: Any,
        golden: Any,
        rule: str = "torch",
        *,
        rtol: float | None = None,
        atol: float | None = None,
        equal_nan: bool = False,
    ) -> Report:
        """Hold an output to its golden by a rule. The report is true only on a pass, and says what differs."""
        return _comparing.compare(self._link, actual, golden, rules.options(rule, rtol, atol, equal_nan))

    def assert_close(
        self,
        actual: Any,
        golden: Any,
        rule: str = "torch",
        *,
        rtol: float | None = None,
        atol: float | None = None,
        equal_nan: bool = False,
    ) -> Report:
        """`compare`, but anything short of a pass raises an AssertionError that holds the report."""
        __tracebackhide__ = True  # pytest then points at the caller.
        report = self.compare(actual, golden, rule, rtol=rtol, atol=atol, equal_nan=equal_nan)
        if not report:
            raise AssertionError(str(report))
        return report

    def run(self, operator: str, /, *arguments: Any, **named: Any) -> Any:
        """Run an operator to its end, with the arguments in its C function's order or by their names there.

        An output that is left out is made and returned as an array, and one that is given is returned itself.
        PrecisionCompare always returns a Verdict. An operator that is known only by its signature returns None.
        """
        info = self._operators.to_call(operator)
        if named:
            arguments = in_order(info, arguments, named)
        call, _ = ask(self._link, self._run(info, arguments))
        return self._result(info, arguments, call)

    def submit(self, operator: str, /, *arguments: Any, **named: Any) -> concurrent.futures.Future[Any]:
        """`run`, as a Future. The arrays have been sent, and may be changed, by the time that it returns."""
        info = self._operators.to_call(operator)
        if named:
            arguments = in_order(info, arguments, named)
        return submit(self._link, self._run(info, arguments), lambda call: self._result(info, arguments, call))

    # Tensors

    def upload(self, value: Any, dtype: Any = None) -> Tensor:
        """Copy an array, a PyTorch CPU tensor, a number or a nested list to the device."""
        if dtype is None:
            array = _arrays.as_array(value)
            dtype = dtypes.native(array.dtype)
        else:
            dtype = _arrays.as_dtype(dtype)
            array = _arrays.castable(value, dtype)
        layout = dense(array.shape)
        return Tensor(self._make(lambda turn: _writes.create(turn, turn.new_handle(), array, dtype)), dtype, layout)

    def empty(self, shape: int | Iterable[int], dtype: Any) -> Tensor:
        """A tensor to write to. It is zeroed, but reading it before anything has written it is an error."""
        layout, dtype = dense(integers(shape, "a shape")), _arrays.as_dtype(dtype)

        def compose(turn: Turn) -> None:
            request = turn.request().create_tensor
            request.handle = turn.new_handle()
            _writes.describe(request.tensor, dtype, layout.shape)

        return Tensor(self._make(compose), dtype, layout)

    # The two phases

    def stream(self) -> Stream:
        def compose(turn: Turn) -> None:
            turn.request().create_stream.handle = turn.new_handle()
            turn.touch(turn.made)

        return Stream(Claim(self, self._link, post(self._link, compose).made[0]))

    def get_workspace_size(
        self, operator: str, /, *arguments: Any, repeatable: bool = False, **named: Any
    ) -> tuple[int, Executor]:
        """Phase 1: check the arguments, all of them given, and return the workspace's size and an executor."""
        info = self._operators.to_call(operator)
        values = _arguments.prepare(info, in_order(info, arguments, named) if named else arguments)

        def compose(turn: Turn) -> None:
            request = _arguments.encode(info, values, turn, "get_workspace_size")
            request.handle, request.repeatable = turn.new_handle(), bool(repeatable)

        call, turn = ask(self._link, compose)
        executor = Executor(Claim(self, self._link, turn.made[0]), bool(repeatable), turn.named, turn.written)
        return call.answer.workspace_size, executor

    def execute(self, executor: Executor, stream: Stream | None = None, *, workspace: Tensor | None = None) -> None:
        """Phase 2: queue the launch, and return without waiting. A workspace that is left out is supplied."""

        def compose(turn: Turn) -> None:
            request = turn.request().execute
            request.executor = handle_of(executor, Executor, self._link)
            if stream is not None:
                request.stream = handle_of(stream, Stream, self._link)
                turn.touch((request.stream,))
            if workspace is not None:
                refer(workspace, request.workspace, turn)
            turn.named += executor._named
            turn.written += executor._written

        post(self._link, compose)
        executor._consume()

    def synchronize(self, timeout: float | None = None) -> None:
        """Wait for all the session's work, on every stream, and raise its first failure."""
        synchronize(self._link, 0, timeout)

    # The end

    def close(self) -> None:
        """Drop queued work and give the device back. An error that no call has raised yet is raised here."""
        closed, self._closed = self._closed, True
        try:
            if closed or self._link.is_forked or self._link.loss_raised:
                return
            if self._link.lost:
                raise_what_was_lost(self._link)
                return
            with contextlib.suppress(Unavailable, WaitTimeout):
                ask(self._link, lambda turn: turn.request().end_session.SetInParent(), _CLOSING_SECONDS, True)
        finally:
            self._disconnect()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        if exception is None or (isinstance(exception, SystemExit) and not exception.code):
            self.close()
        elif isinstance(exception, Exception):
            with contextlib.suppress(Error):  # It must not hide the one that is on its way.
                self.close()
        else:
            self._disconnect()

    def __repr__(self) -> str:
        return f"<opfarm.Session on the {self._device}{', closed' if self._link.lost else ''}>"

    def _make(self, compose: Compose) -> Claim:
        return Claim(self, self._link, ask(self._link, compose)[1].made[0])

    def _run(self, info: OperatorInfo, arguments: tuple[Any, ...], answer: int | None = None) -> Compose:
        if answer is None:
            answer = pb.RunRequest.ALL_OUTPUTS if info.name == PRECISION_COMPARE else pb.RunRequest.NEW_OUTPUTS
        return self._runs.compose(info, arguments, answer)

    def _queue(self, operator: str, *arguments: Any) -> None:
        post(self._link, self._run(self._operators.to_call(operator), arguments, pb.RunRequest.QUEUED))

    def _result(self, info: OperatorInfo, arguments: tuple[Any, ...], call: Call) -> Any:
        if not info.declared:
            return None  # Its tensors in a tuple would be true, and so pass an `assert`.
        places = [index for index, parameter in enumerate(info.parameters) if parameter.output]
        if info.name == PRECISION_COMPARE:
            # Empty inputs leave its output unwritten, and hold no difference.
            code = call.arrays[places[0]]
            return Verdict(0 if code is None else int(code))
        outputs = [arguments[index] if index < len(arguments) else call.arrays[index] for index in places]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)
