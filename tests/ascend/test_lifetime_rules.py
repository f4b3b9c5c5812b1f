"""Each of CANN's rules is broken in turn, in a copy of the back end, to show that the stand-in would catch it."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import opfarm
import opfarm_server
from servers import launch
from standin import StandIn

# File, its right text, the wrong text put in its place, and what then shows.
BREAKAGES = {
    "the plan cache is off": ("binding.py", '"DISABLE_L2_CACHE", "1"', '"DISABLE_L2_CACHE", "0"', "plan cache"),
    "threads set the context": ("binding.py", "self.aclrtSetCurrentContext(self.context)", "pass", "missing context"),
    "inf/NaN mode comes first": ("card.py", "if soc not in _WITHOUT", "if soc in _WITHOUT", "start-up order"),
    "reset precedes finalize": ("card.py", "partial(cann.aclrtResetDevice, index)", "int", "teardown order"),
    "cached blocks are freed": ("card.py", "partial(self.memory.empty)", "int", "leak"),
    "phases share a thread": (
        "streams.py",
        "operator_thread.call(partial(self._issue, launches))",
        "cann and self._issue(launches)",
        "wrong thread",
    ),
    "executors die on it": (
        "plans.py",
        "self._card.operator_thread.post(self._destroy)",
        "self._destroy()",
        "wrong thread",
    ),
    "phase 2 frees its executor": ("plans.py", "self._executor = None  #", "pass  #", "aclDestroyAclOpExecutor"),
    "unused executors are freed": ("plans.py", "self._card.cann.aclDestroyAclOpExecutor(executor)", "pass", "leak"),
    "descriptors are freed": ("plans.py", "self._descriptors.destroy()", "pass", "leak"),
    "descriptors outlive it": (
        "plans.py",
        "self._discard_executor()\n        self._descriptors",
        "self._descriptors",
        "descriptor destroyed",
    ),
    "a workspace is passed": ("plans.py", "if size and workspace else", "if False else", "bad workspace"),
    "device copies are aligned": ("plans.py", "address_of(view) % ALIGNMENT // view.itemsize", "0", "misaligned"),
    "overlap gets a temporary": ("plans.py", "any(clobbers(out, value)", "any(False", "wrong answer"),
    "memory is zeroed": ("backend.py", "if zero_on:", "if False:", "wrong answer"),
    "work is synchronised": (
        "streams.py",
        "partial(self._cann.aclrtSynchronizeStream, self._native)",
        "int",
        "ahead of its stream",
    ),
    "events are freed": ("events.py", "self._cann.aclrtDestroyEvent(self.native)", "pass", "leak"),
    "streams are freed": ("streams.py", "self._cann.aclrtDestroyStream(self._native)", "pass", "leak"),
    "streams wait for events": ("events.py", "self._waitable.wait()", "return", "stream conflict"),
}


def answers_are_right(cann, session):
    values = np.arange(40, dtype="int32") // 2
    x, out, first, second = session.upload(values), session.empty(40, "bool"), session.stream(), session.stream()
    session.get_workspace_size("aclnnEqTensor", x, 0, out)
    _, again = session.get_workspace_size("aclnnEqTensor", x, 1, out, repeatable=True)
    cann.hang_kernel()
    launch(session, first, "aclnnInplaceEqTensor", x.as_strided((30,), (1,), 2), x.as_strided((30,), (1,), 3))
    second.wait(first.record())
    session.execute(again, second)
    session.execute(again, second)
    with contextlib.suppress(opfarm.WaitTimeout):
        second.synchronize(timeout=0.1)
    cann.resume()
    values[2:32] = values[2:32] == values[3:33]
    half_written = session.empty(1000, "uint8")
    half_written.as_strided((1,), (1,)).copy_(7)
    return np.array_equal(out.numpy(), values == 1) and half_written.numpy().sum() == 7


def findings(folder, monkeypatch):
    cann = StandIn(folder, delay_ms=100)
    found = []
    for name, value in (cann.env | {"PYTHONPATH": str(folder)}).items():
        monkeypatch.setenv(name, value)
    try:
        with opfarm.connect(backend="ascend") as session:
            found += [] if answers_are_right(cann, session) else ["wrong answer"]
    except opfarm.Error as error:
        cann.resume()
        found.append(str(error))
    return found + cann.violations()


def test_the_back_end_as_it_is_breaks_no_rule(tmp_path, monkeypatch):
    assert findings(tmp_path, monkeypatch) == []


@pytest.mark.slow
@pytest.mark.parametrize("rule", BREAKAGES)
def test_a_broken_rule_is_caught(tmp_path, monkeypatch, rule):
    name, right, wrong, sign = BREAKAGES[rule]
    copy = shutil.copytree(Path(opfarm_server.__file__).parent, tmp_path / "opfarm_server")
    file = copy / "backends/ascend" / name
    assert file.read_text().count(right) == 1
    file.write_text(file.read_text().replace(right, wrong))
    assert sign in "\n".join(findings(tmp_path, monkeypatch))
