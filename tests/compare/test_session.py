"""A comparison as a read of the session's buffers, on every back end."""

import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import opfarm
from servers import endless_operands, launch, on_a_standin, python


def noisy(shape):
    golden, noise = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    return golden + np.float32(1e-5) * noise, golden


def test_assert_close_says_what_differs_and_where(session):
    golden = np.arange(6, dtype="f4").reshape(2, 3)
    actual = golden.astype("f2")
    assert session.assert_close(actual, session.upload(golden))
    actual[1, 1] = 4.5
    with pytest.raises(AssertionError, match=r"(?s)1 of 6 elements.*0.5 at \[1, 1\]: actual 4.5, golden 4.0"):
        session.assert_close(session.upload(actual), golden)


def test_a_report_does_not_depend_on_strides_or_the_back_end(session, cpu_session):
    actual, golden = noisy((1200, 900))
    expected = cpu_session.compare(actual, golden)
    assert expected.mismatches == (np.abs(actual - golden) > np.float32(1e-5) + np.float32(1.3e-6) * abs(golden)).sum()
    transposed = session.upload(actual.T).as_strided((1200, 900), (1, 1200))
    padded = session.upload(np.pad(golden, ((0, 0), (1, 2)))).as_strided((1200, 900), (903, 1), 1)
    shifted = session.upload(np.append(np.float32(0), actual)).as_strided((1200, 900), (900, 1), 1)
    assert session.compare(transposed, padded) == session.compare(shifted, golden.astype(">f4")) == expected


def test_a_broadcast_view_and_two_parts_of_one_buffer_are_compared(session):
    tensor = session.upload(np.float32([[1, 2], [1, 2], [1, 3]]))
    report = session.compare(tensor, tensor.as_strided((3, 2), (0, 1)))
    assert report.first_mismatches == (opfarm.Element((2, 1), 3, 2),)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_is_compared_but_no_operator_takes_it(session, name):
    actual = np.float32([1, 2, -0.5]).astype(getattr(ml_dtypes, name))
    assert session.compare(actual, np.float32([1, 3, -0.5])).first_mismatches == (opfarm.Element((1,), 2, 3),)
    with pytest.raises(opfarm.OperatorError, match="161002"):
        session.eq(actual, actual)


@pytest.mark.parametrize(
    ("shapes", "reason"), [(((2, 3), (3, 2)), "shapes differ"), (((1,), ()), "shapes differ"), (((0,), (0,)), "empty")]
)
def test_nothing_passes_without_being_compared(session, shapes, reason):
    report = session.compare(*(np.ones(shape, "f4") for shape in shapes))
    assert (bool(report), report.elements) == (False, 0)
    assert reason in str(report)


def test_an_unwritten_tensor_or_one_tensor_twice_is_refused(session):
    with pytest.raises(opfarm.UnwrittenTensor, match="golden"):
        session.compare(np.zeros(3, "f4"), session.empty(3, "float32"))
    tensor = session.upload(np.ones((2, 2), "f4"))
    with pytest.raises(opfarm.InvalidArgument, match="same elements"):
        session.compare(tensor, tensor.as_strided((2, 2), (2, 1)))


@pytest.mark.parametrize(
    "options",
    [
        *({name: value} for name in ("rtol", "atol") for value in (-1e-9, np.nan, np.inf, "1", True)),
        {"rule": "exact", "atol": 0},
        {"rule": "cann-mere-mare", "rtol": 1},
        {"rule": "numpy"},
        {"equal_nan": "no"},
    ],
    ids=str,
)
def test_options_that_cannot_apply_are_refused(cpu_session, options):
    with pytest.raises(opfarm.InvalidArgument, match=list(options)[-1]):
        cpu_session.compare(1.0, 1.0, **options)


def test_it_waits_for_queued_work(session):
    x, y = (session.upload(np.ones(1 << 20, "f4")) for _ in range(2))
    out, expected = session.empty(1 << 20, "bool"), session.upload(np.ones(1 << 20, bool))
    launch(session, session.stream(), "aclnnEqTensor", x, y, out)
    assert session.compare(out, expected)


def test_the_output_of_failed_work_is_refused(tmp_path):
    with on_a_standin(tmp_path) as (cann, server), server.connect() as session:
        out = session.empty(3, "bool")
        cann.fail_kernel(507015)
        session.eq(np.ones(3, "f4"), np.zeros(3, "f4"), out=out)
        with pytest.raises(opfarm.DeviceFault):
            session.compare(out, np.zeros(3, bool))
        session.__exit__(None, Exception(), None)


def test_a_long_comparison_holds_up_no_call_and_ends_with_the_session(cpu_server):
    sent = threading.Event()

    def compare():
        sent.set()
        return session.compare(*operands)

    with ThreadPoolExecutor(1) as thread, cpu_server.connect() as session:
        operands = endless_operands(session)
        endless = thread.submit(compare)
        sent.wait()
        for _ in range(20):
            assert not session.compare(np.float32([1]), np.float32([2]))
        assert not endless.done()
    assert isinstance(endless.exception(), opfarm.SessionLost)


def test_importing_opfarm_loads_nothing_heavy():
    code = (
        "import sys, opfarm, opfarm._cli; print({'numba', 'opfarm_kernels', 'ml_dtypes', 'torch'} & set(sys.modules))"
    )
    with python(code) as process:
        assert process.stdout.read().strip() == "set()"
