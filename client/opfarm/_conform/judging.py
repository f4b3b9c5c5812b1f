"""Runs the cases on a session, and judges each answer."""

import hashlib
from collections.abc import Callable
from functools import partial
from random import Random

import numpy as np

import opfarm
from opfarm._conform import cases, contract, programs, values
from opfarm._conform.calls import (
    DIFFERENT,
    INVALID,
    MISSING,
    Answer,
    Buffer,
    Call,
    View,
    breaks_a_guard,
    expected,
    storing,
    with_inputs,
    wrong_places,
)
from opfarm._conform.probes import DEPARTURES, Probe, probes
from opfarm._conform.records import ACCEPTED, AGREED, DEPARTED, DISAGREED, UNSUPPORTED, Result
from opfarm._conform.scenarios import SCENARIOS
from opfarm._conform.shrinking import Failure, shrink

_PATIENCE_SECONDS = 60.0
_RUNTIME_ERROR = 361001
_SCENARIO_LENGTH = 100_003
ASSUMED_FAMILY = "a2"


class Judge:
    """Trouble with the server or the device is raised, never judged."""

    def __init__(self, session: opfarm.Session) -> None:
        self._session = session
        self._on_a_card = session.device.backend != "cpu"
        self._known_soc = session.device.soc if session.device.soc in contract.FAMILIES else ""
        self._soc = self._known_soc or ASSUMED_FAMILY

    def cases(self, seed: int) -> dict[str, Callable[[], Result]]:
        """Each case by its id, ready to run."""
        ready: dict[str, Callable[[], Result]] = {}
        for name, call in cases.ordinary(self._soc, seed):
            ready[name] = partial(self._call, call)
        for probe in probes(self._soc):
            # Nothing says how a chip of no known family promotes rank 0.
            if self._known_soc or probe.departure != "no-rank-0-rule":
                name = f"{probe.call.operator}/probe/{probe.departure}/{probe.name}"
                ready[name] = partial(self._call, probe.call, probe)
        random = Random(f"{seed} scenarios")
        x, y = (Buffer(values.small(random, "float32"), _SCENARIO_LENGTH) for _ in range(2))
        for scenario in SCENARIOS if contract.CLOSE_INPUTS[self._soc] else ():
            ready[f"runtime/{scenario.__name__.replace('_', '-')}"] = partial(self._scenario, scenario, x, y)
        return ready

    def _call(self, call: Call, probe: Probe | None = None) -> Result:
        _, wanted, got = failure = self._try(call)
        answer = f"status {got.status}"
        if got.buffer is not None:
            answer = f"output {hashlib.sha256(got.buffer.tobytes()).hexdigest()[:12]}"
        if got.matches(wanted):
            return Result(AGREED, answer)
        if probe and DEPARTURES[probe.departure].concerns(self._session.device) and _departs(probe, got):
            return Result(DEPARTED, answer, DEPARTURES[probe.departure].text)
        if self._on_a_card and self._accepts_more(call, wanted, got):
            return Result(ACCEPTED, answer)
        if self._on_a_card and not self._known_soc and got.status == INVALID and self._lacks_the_dtypes(call):
            return Result(UNSUPPORTED, answer)

        def attempt(smaller: Call) -> Failure | None:
            _, should, did = tried = self._try(smaller)
            return (
                tried
                if (should.status, did.status) == (wanted.status, got.status) and not did.matches(should)
                else None
            )

        smallest = shrink(failure, attempt)
        return Result(DISAGREED, answer, _difference(wanted, got), programs.of_call(*smallest, self._known_soc))

    def _scenario(self, scenario: Callable[..., bool], x: Buffer, y: Buffer) -> Result:
        try:
            if scenario(self._session, x.array(), y.array()):
                return Result(AGREED, "right")
            answer, detail = "wrong", "the steps gave a wrong result"
        except opfarm.OperatorError as error:
            if error.status == _RUNTIME_ERROR:
                raise
            answer, detail = f"status {error.status}", f"a step was refused: {error}"
            if self._on_a_card and not self._known_soc and error.status == INVALID:
                return Result(UNSUPPORTED, answer)
        return Result(DISAGREED, answer, detail, programs.of_scenario(scenario, x, y, self._known_soc))

    def _accepts_more(self, call: Call, wanted: Answer, got: Answer) -> bool:
        if wanted.status != INVALID:
            return False
        if not call.is_complete:  # A card that has the operator after all gets as far as the missing argument.
            return got.status == MISSING
        return got.status == 0 and not breaks_a_guard(call)

    def _lacks_the_dtypes(self, call: Call) -> bool:
        """Whether the plainest call with these dtypes is refused too."""
        if not call.is_complete:
            return call.operator == contract.PRECISION_COMPARE
        a, b = (values.array([1], view.dtype) for view in call.views[:2])
        return self._answer(with_inputs(call, a, b), launch=False).status == INVALID

    def _try(self, call: Call) -> Failure:
        wanted = expected(call, self._soc)
        # What the contract refuses has no defined result, and is never launched.
        return call, wanted, self._answer(call, launch=wanted.status == 0)

    def _answer(self, call: Call, launch: bool) -> Answer:
        session = self._session
        uploaded: dict[Buffer, opfarm.Tensor] = {}

        def sent(argument: object) -> object:
            if not isinstance(argument, View):
                return argument
            if call.is_inline(argument):
                return argument.array()
            if argument.buffer not in uploaded:
                uploaded[argument.buffer] = session.upload(argument.buffer.array())
            return uploaded[argument.buffer].as_strided(argument.shape, argument.strides, argument.offset)

        try:
            _, executor = session.get_workspace_size(call.operator, *map(sent, call.arguments))
        except opfarm.OperatorError as error:
            if error.status == _RUNTIME_ERROR:
                raise
            return Answer(error.status, message=error.message)
        if not launch:
            return Answer()
        session.execute(executor)
        session.synchronize(_PATIENCE_SECONDS)
        a, _, out = call.views
        buffer = uploaded[out.buffer].numpy()
        if call.operator == contract.PRECISION_COMPARE and a.size:
            verdict = opfarm.Verdict(int(buffer[out.offset]))  # It raises if the kernel gave none.
            if self._on_a_card and not verdict:
                buffer[out.offset] = DIFFERENT
        return Answer(0, buffer)


def _departs(probe: Probe, got: Answer) -> bool:
    if probe.answer is not None:
        return got.matches(probe.answer)
    return got.buffer is not None and got.matches(storing(probe.call, got.buffer.view(np.uint8) != 0))


def _difference(wanted: Answer, got: Answer) -> str:
    if wanted.buffer is None or got.buffer is None:
        return f"status {got.status} instead of {wanted.status}" + (f": {got.message}" if got.message else "")
    wrong = wrong_places(got.buffer, wanted.buffer)
    return f"wrong elements in the output's buffer: {wrong.size:,} of {got.buffer.size:,}, from index {wrong[0]}"
