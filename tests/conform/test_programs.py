"""The programs that reproduce a case run as they are written, and tell a right answer from a wrong one."""

from random import Random

import pytest

from opfarm._conform import calls, cases, contract, programs, values
from opfarm._conform.scenarios import SCENARIOS


@pytest.fixture(autouse=True)
def target(cpu_server, monkeypatch):
    monkeypatch.setenv("OPFARM_TARGET", cpu_server.address)


def test_each_kind_of_call_has_a_program_that_checks_its_answer():
    kinds = {
        (call.operator in contract.RELATION_OF or call.operator, call.in_place, name.split("/")[1]): call
        for name, call in cases.ordinary("a2", 0)
    }
    for call in kinds.values():
        right = calls.expected(call, "a2")
        exec(programs.of_call(call, right, calls.Answer(), "a2"), {})
        if right.buffer is None or right.buffer.size:
            wrong = calls.Answer(1)
            if right.buffer is not None:
                wrong = calls.Answer(0, calls.unwritten(right.buffer.dtype.name).repeat(right.buffer.size))
            with pytest.raises(AssertionError):
                exec(programs.of_call(call, wrong, right, "a2"), {})


def test_each_scenario_is_its_own_program():
    x, y = (calls.Buffer(values.small(Random(seed), "float32"), 2000) for seed in range(2))
    for scenario in SCENARIOS:
        exec(programs.of_scenario(scenario, x, y, "a2"), {})
