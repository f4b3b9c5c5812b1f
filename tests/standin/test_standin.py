"""Each check and injection of the stand-in fires. A scenario has its own process, since CANN cannot be unloaded."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from standin import StandIn, package

STARTED = """
s = start(); t = make('aclrtCreateStream'); m = malloc(); w = malloc()
x = vector([1, 2, 3, 4]); y = vector([1, 0, 3, 0]); out = tensor(m, dtype=BOOL)
"""
PLANNED = STARTED + "_, size, e = plan('EqTensor', x, y, out)\n"
RUN = "call('aclnnEqTensor', w, size, e, s)"
REPEATABLE = PLANNED + "ok('aclSetAclOpExecutorRepeatable', e)\n"
LAUNCHED = PLANNED + RUN + "\n"
UNWRITTEN = [0xA7] * 4


def spawn(standin, code, **variables):
    command = [sys.executable, "-IS", Path(__file__).with_name("scenario.py"), code]
    return subprocess.Popen(command, env=os.environ | standin.env | {"DISABLE_L2_CACHE": "1"} | variables)


def run_cleanly(standin, code, **variables):
    assert spawn(standin, code, **variables).wait() == 0
    assert standin.violations() == []


@pytest.fixture
def standin(tmp_path):
    return StandIn(tmp_path, devices=2)


MISTAKES = [
    ("wrong library", "load('lib64/libopapi.so')"),
    ("plan cache", "del os.environ['DISABLE_L2_CACHE']; load()"),
    ("start-up order", "load(); call('aclrtSetDevice', 0)"),
    ("start-up order", "load(); ok('aclInit', None); ok('aclrtSetDevice', 0); make('aclrtCreateStream')"),
    ("teardown order", "ok('aclrtDestroyStream', start()); ok('aclFinalize')"),
    ("subprocess", "start(); os.fork() or os._exit(0)"),
    ("subprocess", "ok('aclrtDestroyStream', start()); os.system(':'); ok('aclrtResetDevice', 0); ok('aclFinalize')"),
    ("leak: 1 streams", "start(); ok('aclrtResetDevice', 0)"),
    ("leak: 1 tensors", "load(); ok('aclInit', None); tensor(0, [0]); ok('aclFinalize')"),
    ("missing context", STARTED + "on_another_thread(lambda: plan('EqTensor', x, y, out))"),
    ("wrong context", STARTED + "ok('aclrtSetDevice', 1); assert call('aclrtSynchronizeStream', s) == 107003"),
    ("size 0", STARTED + "call('aclrtMalloc', ctypes.byref(ctypes.c_void_p()), 0, 0)"),
    ("size 0", STARTED + "call('aclrtMemcpy', m, 0, b'', 0, 1)"),
    ("double free", STARTED + "ok('aclrtFree', m); call('aclrtFree', m)"),
    ("double free", STARTED + "ok('aclDestroyTensor', x); call('aclDestroyTensor', x)"),
    ("bad free", STARTED + "call('aclrtFreeHost', m)"),
    ("use after free", PLANNED + "ok('aclrtFree', m);" + RUN),
    ("use after free", PLANNED + "ok('aclrtDestroyStream', s);" + RUN),
    ("wrong memory", STARTED + "call('aclrtMemcpy', m, 4, w, 4, 1)"),
    ("misaligned", STARTED + "tensor(m + 4)"),
    ("misaligned", STARTED + "call('aclrtMemcpy', m + 32, 4, w, 4, 3)"),
    ("misaligned", PLANNED + "w += 32;" + RUN),
    ("out of bounds", STARTED + "tensor(m, offset=253)"),
    ("out of bounds", STARTED + "tensor(m, storage=1025)"),
    ("out of bounds", STARTED + "call('aclrtMemcpy', m + 4094, 4, b'1234', 4, 1)"),
    ("bad workspace: null", REPEATABLE + f"w = None; assert {RUN} == 161001"),
    ("bad workspace: too small", PLANNED + "size -= 1;" + RUN),
    ("bad workspace: it overlaps", PLANNED + "w = m;" + RUN),
    ("reused executor", LAUNCHED + RUN),
    ("wrong thread", PLANNED + f"on_another_thread(lambda: (ok('aclrtSetDevice', 0), {RUN}))"),
    ("wrong thread", REPEATABLE + "on_another_thread(lambda: call('aclDestroyAclOpExecutor', e))"),
    ("descriptor destroyed before its executor", PLANNED + "call('aclDestroyTensor', y)"),
    ("repeatable too late", PLANNED + "malloc(); call('aclSetAclOpExecutorRepeatable', e)"),
    ("ahead of its stream", LAUNCHED + "call('aclrtFree', w)"),
    ("ahead of its stream", LAUNCHED + "download(m, 4)"),
    ("ahead of its stream", LAUNCHED + "call('aclrtMemset', m, 4, 0, 4)"),
    (
        "ahead of its stream",
        STARTED + "p = make('aclrtMallocHost', 4); ok('aclrtMemcpyAsync', m, 4, p, 4, 1, s); ok('aclrtFreeHost', p)",
    ),
    ("stream conflict", LAUNCHED + "fill(m, t)"),
    ("stream conflict", STARTED + "v = record(s); fill(m, s); ok('aclrtStreamWaitEvent', t, v); fill(m, t)"),
    ("event recorded twice", STARTED + "call('aclrtRecordEvent', record(s), s)"),
    ("event not recorded", STARTED + "call('aclrtStreamWaitEvent', s, make('aclrtCreateEvent'))"),
    ("work outstanding", LAUNCHED + "call('aclrtDestroyStream', s)"),
    ("work outstanding", STARTED + "call('aclrtDestroyEvent', record(s))"),
    ("work outstanding", REPEATABLE + RUN + "; call('aclDestroyAclOpExecutor', e)"),
    ("leak: 1 scalars, arrays or lists", "load(); ok('aclInit', None); scalar(1); ok('aclFinalize')"),
    ("double free", "load(); a = collection('IntArray', 'q', 1); [call('aclDestroyIntArray', a) for _ in range(2)]"),
    ("double free: a list owns", STARTED + "collection('TensorList', 'P', x); call('aclDestroyTensor', x)"),
    ("double free: a list already owns", STARTED + "assert not collection('TensorList', 'P', x, x)"),
    ("wrong descriptor", "load(); call('aclDestroyFloatArray', collection('BoolArray', '?', True))"),
    (
        "descriptor destroyed before its executor",
        STARTED + "a = scalar(2); plan('Add', x, y, a, tensor(m)); call('aclDestroyScalar', a)",
    ),
    (
        "descriptor destroyed before its executor",
        PLANNED + "ok('aclDestroyTensorList', collection('TensorList', 'P', x))",
    ),
    ("bad argument: the events", STARTED + "assert call('aclrtEventElapsedTime', bytes(4), record(s), record(t))"),
    ("work outstanding: the events", STARTED + "assert call('aclrtEventElapsedTime', bytes(4), record(s), record(s))"),
    ("bad timeout", STARTED + "assert call('aclrtSynchronizeStreamWithTimeout', s, 0)"),
]


@pytest.mark.parametrize(("kind", "code"), MISTAKES, ids=[kind for kind, _ in MISTAKES])
def test_a_mistake_is_recorded_once(standin, kind, code):
    assert spawn(standin, code).wait() == 0
    [violation] = standin.violations()
    assert f": {kind}" in violation


CORRECT_USE = {
    "a whole life": """
s = start(); m = upload([1, 2, 3, 4]); w = malloc(); x = tensor(m)
_, size, e = plan('InplaceEqTensor', x, x); ok('aclSetAclOpExecutorRepeatable', e)
for _ in range(2): ok('aclnnInplaceEqTensor', w, size, e, s)
v = record(s); ok('aclrtSynchronizeEvent', v); assert download(m, 4, FLOAT32) == [1] * 4
ok('aclDestroyAclOpExecutor', e); ok('aclDestroyTensor', x); ok('aclrtFree', m); ok('aclrtFree', w)
ok('aclrtDestroyEvent', v); ok('aclrtDestroyStream', s); ok('aclrtResetDevice', 0); ok('aclFinalize')
""",
    "a list destroys its members": """
load(); ok('aclInit', None)
ok('aclDestroyScalarList', collection('ScalarList', 'P', scalar(1), scalar(2)))
ok('aclDestroyTensorList', collection('TensorList', 'P', tensor(0, [0]), 0)); ok('aclFinalize')
""",
    "a scalar reaches its operator": STARTED
    + "assert answer(s, 'Add', x, y, scalar(0.5), dtype=FLOAT32) == [1.5, 2, 4.5, 4]",
    "events give the time between them": STARTED
    + """
import time
before = time.monotonic(); first = record(s); sync(s); time.sleep(0.02); second = record(s); sync(s)
elapsed = ctypes.c_float(); ok('aclrtEventElapsedTime', ctypes.byref(elapsed), first, second)
assert 20 <= elapsed.value <= (time.monotonic() - before) * 1000
""",
    "an event orders streams": LAUNCHED
    + "ok('aclrtStreamWaitEvent', t, record(s)); fill(m, t); sync(t); assert download(m, 4) == [0] * 4",
    "streams share reads and interleave writes": STARTED
    + """
launch(s, 'EqTensor', x, x, tensor(m, dtype=BOOL, strides=[2]))
launch(t, 'EqTensor', x, y, tensor(m, dtype=BOOL, strides=[2], offset=1))
sync(s); sync(t); assert download(m, 8) == [1, 1, 1, 0, 1, 1, 1, 0]
""",
    "pinned memory is read late": STARTED
    + """
p = make('aclrtMallocHost', 4); ok('aclrtMemcpyAsync', m, 4, p, 4, 1, s); ctypes.memset(p, 7, 4)
assert query('aclrtStreamQuery', s) == 1; sync(s); assert download(m, 4) == [7] * 4
""",
    "an overlap spoils the answer": STARTED
    + """
m = upload([1] * 5); launch(s, 'InplaceEqTensor', tensor(m), tensor(m, offset=1))
sync(s); assert download(m, 4, FLOAT32) != [1] * 4
""",
    "error text is per thread and read once": STARTED
    + """
assert plan('EqTensor', x, None, out)[0] == 161001; on_another_thread(lambda: call('aclGetRecentErrMsg'))
assert b'other is null' in call('aclGetRecentErrMsg'); assert call('aclGetRecentErrMsg') is None
""",
    "link stubs do nothing": "load('devlib/libacl_rt.so'); assert call('aclInit', None) == 100039",
}


@pytest.mark.parametrize("code", CORRECT_USE.values(), ids=CORRECT_USE)
def test_correct_use_is_not_recorded(tmp_path, code):
    run_cleanly(StandIn(tmp_path, delay_ms=600_000), code)


ROUNDED = "'EqTensor', vector([2049, 2051, 70000, 0], INT64), vector([2048, 2052, 1e999, -0.0], FLOAT16)"
NEAR = "'IsClose', vector([2**24, 1, 2, 3], INT32), vector([2**24 + 1, 1, 2, 4], INT32), 0.0, 0.0, 0"
WRAPPED = "'EqTensor', vector([1, 2, 3, 4], INT32), tensor(upload([2**32 + 2], INT64), [], INT64)"


@pytest.mark.parametrize(
    ("settings", "expression", "expected"),
    [
        ({}, f"answer(s, {ROUNDED})", [1, 1, 1, 1]),
        ({}, "answer(s, 'EqTensor', vector([257, 259, 1, 2], INT32), vector([0x4380], BFLOAT16))", [1, 0, 0, 0]),
        ({}, "answer(s, 'IsClose', y, x, 1.0, 0.0, 0) + answer(s, 'IsClose', x, y, 1.0, 0.0, 0)", [1] * 5 + [0, 1, 0]),
        ({}, f"answer(s, {NEAR})", [0, 1, 1, 0]),
        ({"departures": True}, f"answer(s, {NEAR})", [1, 1, 1, 0]),
        ({}, f"answer(s, {WRAPPED})", [0, 0, 0, 0]),
        ({"soc_name": "Ascend950PR"}, f"answer(s, {WRAPPED})", [0, 1, 0, 0]),
        ({"wrong_dtype": "float32"}, "answer(s, 'EqTensor', x, x)", [1, 1, 1, 0]),
        ({}, "answer(s, 'PrecisionCompare', x, y, shape=[], dtype=UINT32)", [503]),
        (
            {"difference_fails_stream": True},
            "launch(s, 'PrecisionCompare', x, y, tensor(m, [], UINT32)) or call('aclrtSynchronizeStream', s)",
            507018,
        ),
        ({"soc_name": "Ascend310P3"}, "plan('EqTensor', x, y, out)[0]", 161002),
        ({}, "plan('EqTensor', tensor(m, dtype=UINT32), tensor(m, dtype=UINT32), out)[0]", 161002),
        ({"soc_name": "Ascend999"}, "plan('EqTensor', tensor(m, dtype=UINT32), tensor(m, dtype=UINT32), out)[0]", 0),
        ({"refuse_repeatable": True}, "call('aclSetAclOpExecutorRepeatable', plan('EqTensor', x, y, out)[2])", 561000),
        ({"max_streams": 2}, "call('aclrtCreateStream', ctypes.byref(ctypes.c_void_p()))", 207008),
        ({"max_events": 0}, "call('aclrtCreateEvent', ctypes.byref(ctypes.c_void_p()))", 207007),
        ({"memory": 2**20}, "call('aclrtMalloc', ctypes.byref(ctypes.c_void_p()), 2**20, 0)", 207001),
        ({}, "download(malloc(2**30) + 2**29, 4)", UNWRITTEN),
    ],
)
def test_answers_follow_the_chip_and_the_settings(tmp_path, settings, expression, expected):
    run_cleanly(StandIn(tmp_path, **settings), STARTED + f"got = {expression}; assert got == {expected}, got")


def test_the_host_cannot_read_device_memory(standin):
    code = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); start(); ctypes.string_at(malloc(), 4)"
    assert spawn(standin, code).wait() == -signal.SIGSEGV


def test_the_libraries_load_only_in_order(standin, capfd):
    assert spawn(standin, "load('lib64/libnnopbase.so')").wait() == 1
    assert "undefined symbol" in capfd.readouterr().err


@pytest.mark.parametrize(("setting", "exit_code"), [("", -signal.SIGTERM), ("none", 0)])
def test_loading_takes_over_signals(standin, setting, exit_code):
    code = "import signal; signal.signal(15, signal.SIG_IGN); load(); signal.raise_signal(15)"
    assert spawn(standin, code, ASCEND_COREDUMP_SIGNAL=setting).wait() == exit_code


def test_an_injected_failure_strikes_the_chosen_call_on_the_chosen_device(standin):
    standin.fail_call("aclrtMemset", 507053, skip=1, device=1)
    code = STARTED + "got = [call('aclrtMemset', m, 4, 0, 4) for _ in range(3)]\n"
    run_cleanly(standin, code + "assert got == [0, 0, 0]")
    code += "assert got == [0, 507053, 0] and b'injected' in call('aclGetRecentErrMsg')"
    run_cleanly(standin, code, ASCEND_RT_VISIBLE_DEVICES="1")
    assert standin.calls("aclrtMemset") == 6


def test_a_failed_launch_frees_its_executor(standin):
    standin.fail_call("aclnnEqTensor", 361001)
    run_cleanly(standin, PLANNED + f"assert {RUN} == 361001; ok('aclDestroyTensor', x)")


def test_a_kernel_fault_is_reported_once_and_only_by_its_stream(standin):
    standin.fail_kernel(507015)
    code = f"""
ok('aclrtSynchronizeEvent', record(s)); assert query('aclrtStreamQuery', s) == 0; sync(t)
assert call('aclrtSynchronizeStream', s) == 507015 and b'injected' in call('aclGetRecentErrMsg')
assert download(m, 4) == {UNWRITTEN} and answer(s, 'EqTensor', x, y) == [1, 0, 1, 0]
"""
    run_cleanly(standin, LAUNCHED + code)


def test_a_skipped_kernel_is_silent(standin):
    standin.skip_kernel()
    run_cleanly(standin, STARTED + f"assert answer(s, 'EqTensor', x, y) == {UNWRITTEN}")


def test_a_hung_kernel_waits_for_resume(standin):
    standin.hang_kernel()
    process = spawn(standin, LAUNCHED + "sync(s); assert download(m, 4) == [1, 0, 1, 0]")
    while not standin.hanging():
        assert process.poll() is None
        time.sleep(0.005)
    held = standin.live()
    standin.resume()
    assert process.wait() == 0
    assert {kind: count for kind, count in held.items() if count} == {"allocations": 4, "streams": 2, "tensors": 3}
    assert not any(standin.live().values())


def test_a_hung_kernel_meets_both_time_limits(standin):
    standin.hang_kernel()
    code = f"""
ok('aclrtSetOpExecuteTimeOut', 1); {RUN}
assert call('aclrtSynchronizeStreamWithTimeout', s, 5) == 507046 and call('aclrtSynchronizeStream', s) == 507014
"""
    run_cleanly(standin, PLANNED + code)


def test_a_crash_kills_the_process_unless_it_was_reset(standin):
    standin.crash_kernel()
    assert spawn(standin, LAUNCHED + "sync(s)").wait() == -signal.SIGSEGV
    standin.crash_kernel()
    standin.reset()
    run_cleanly(standin, LAUNCHED + "sync(s)")


PROBES = """
import json
ctypes.CDLL(os.environ['ASCEND_CUSTOM_OPP_PATH'] + '/op_api/lib/libcust_opapi.so', ctypes.RTLD_GLOBAL)
assert answer(s, 'ScaleShift', x, None, y, dtype=FLOAT32) == [2, 2, 6, 4]
assert answer(s, 'Reverse', x, dtype=FLOAT32) == [4, 3, 2, 1]
assert answer(s, 'SumAndDifference', x, y, tensor(w), dtype=FLOAT32) == [0, 2, 0, 4]
assert download(w, 4, FLOAT32) == [2, 2, 6, 4]
launch(s, 'Multiples', x, collection('TensorList', 'P', tensor(m), tensor(w))); sync(s)
assert download(w, 4, FLOAT32) == [2, 4, 6, 8]

_, size, e = plan('PeekWorkspace', tensor(m, dtype=UINT8))
ok('aclnnPeekWorkspace', upload([9, 8, 7, 6], BOOL), size, e, s); sync(s); assert download(m, 4) == [9, 8, 7, 6]

arrays = collection('IntArray', 'q', -2**63), collection('FloatArray', 'f', 0.5), collection('BoolArray', '?', 1, 0)
numbers = 1, ctypes.c_float(1.5), 0.1, -8, -9, -32, -2**62, ctypes.c_uint64(2**64 - 1)
lists = None, collection('ScalarList', 'P', scalar(3))
launch(s, 'EchoKinds', y, None, *arrays, *lists, INT64, b'"a"', *numbers, tensor(m, [999], UINT8, storage=999)); sync(s)
assert json.loads(bytes(download(m, 999))) == [
    {'dtype': 'float32', 'shape': [4], 'values': [1, 0, 3, 0]}, None, [-2**63], [0.5], [True, False], None,
    [{'dtype': 'float64', 'value': 3}], 'int64', '"a"', True, 1.5, 0.1, -8, -9, -32, -2**62, 2**64 - 1]
"""


def test_the_probes_do_what_their_headers_say(tmp_path):
    run_cleanly(StandIn(tmp_path, packages=[package("probes")]), STARTED + PROBES)
