"""What the Ascend back end adds to a launch, measured on the tests' stand-in for CANN. No card is involved."""

import ctypes
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from opfarm_proto.layout import dense
from opfarm_server import operators
from opfarm_server.backends.ascend.backend import AscendBackend
from opfarm_server.operators.declaration import Call
from opfarm_server.tensors import Buffer, View

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from standin import StandIn

LAUNCHES, TURNS, TARGET_MICROSECONDS = 2000, 7, 100
OPERATOR = operators.OPERATORS["aclnnIsClose"]


def tensor(backend, stream, dtype, length):
    return View(Buffer(backend.allocate(4 * length, stream), dtype, dense((length,))), dense((length,)))


def finish(stream):
    done, failures = threading.Event(), []
    stream.notify(lambda failure: (failures.append(failure), done.set()))
    done.wait()
    if failures[0]:
        raise failures[0]


def through_the_back_end(backend, stream, call, workspace):
    for _ in range(LAUNCHES):
        plan = backend.plan(call, repeatable=False)
        stream.launch(plan, workspace)
        plan.close()
        stream.notify(bool)
    finish(stream)


def bare_phases(backend, call, workspace):
    """The stand-in's own time: both phases on descriptors that exist already, and one synchronise in 256."""
    plan, cann = backend.plan(call, repeatable=False), backend._card.cann
    phase_1, phase_2 = cann.phases(OPERATOR.name, tuple(parameter.kind for parameter in OPERATOR.parameters))
    stream = cann.make(cann.aclrtCreateStream)
    size, executor = ctypes.c_uint64(), ctypes.c_void_p()

    def run():
        for count in range(LAUNCHES, 0, -1):
            phase_1(*plan._arguments, ctypes.byref(size), ctypes.byref(executor))
            phase_2(workspace.buffer.memory.address, size, executor, stream)
            if count % 256 == 1:
                cann.aclrtSynchronizeStream(stream)

    return run


def microseconds(run):
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) / LAUNCHES * 1e6


def measure(cann):
    backend = AscendBackend(0, 0, 600)
    stream = backend.stream(own=False)
    x, y, out = (tensor(backend, stream, dtype, 8) for dtype in ("float32", "float32", "bool"))
    workspace = tensor(backend, stream, "uint8", 1 << 14)
    call = Call(OPERATOR, "a2")
    for parameter, value in zip(OPERATOR.parameters, (x, y, 1e-5, 1e-8, False, out), strict=True):
        call.bind(parameter, value)
    finish(stream)
    contenders = (lambda: through_the_back_end(backend, stream, call, workspace), bare_phases(backend, call, workspace))
    allocations = cann.calls("aclrtMalloc")
    turns = [[microseconds(run) for run in contenders] for _ in range(TURNS)]
    if cann.violations():
        raise SystemExit("\n".join(cann.violations()))
    ours, bare = map(statistics.median, zip(*turns, strict=True))
    print("| Back end | Bare phases | Added | Target | Device allocations |\n|---|---|---|---|---|")
    added = cann.calls("aclrtMalloc") - allocations
    print(f"| {ours:.0f} µs | {bare:.0f} µs | {ours - bare:.0f} µs | {TARGET_MICROSECONDS} µs | {added} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        cann = StandIn(Path(folder), delay_ms=1)
        os.environ.update(cann.env)
        measure(cann)
