"""Each fault that CANN can report reaches the caller, and leaves nothing that looks like a result."""

import concurrent.futures

import numpy as np
import pytest

import opfarm
from servers import PATIENCE, launch, until

EQ = "aclnnEqTensor"
ONES = np.ones(4, "float32")
KERNEL_FAULTS = {
    507015: opfarm.KernelFault,
    507018: opfarm.KernelFault,
    507035: opfarm.KernelFault,
    507899: opfarm.DeviceFault,
}


def raises(cls, status):
    return pytest.raises(cls, check=lambda error: (type(error), error.status) == (cls, status), match="injected")


@pytest.fixture
def good_mask(card):
    """An output that holds a pass from an earlier launch."""
    out = card.eq(ONES, ONES, out=card.empty(4, "bool"))
    assert out.numpy().all()
    return out


@pytest.mark.parametrize(("status", "cls"), KERNEL_FAULTS.items())
def test_a_fault_that_cann_reports_once_is_remembered(cann, card, good_mask, status, cls):
    stream = card.stream()
    cann.fail_kernel(status)
    launch(card, stream, EQ, ONES, 2, good_mask)
    for wait in (
        stream.synchronize,
        good_mask.numpy,
        stream.synchronize,
        stream.record().synchronize,
        card.synchronize,
    ):
        with raises(cls, status):
            wait()
    assert card.eq(ONES, ONES).all()


def test_a_fault_reaches_what_another_stream_computed_from_it(cann, card, good_mask):
    first, second, derived = card.stream(), card.stream(), card.empty(4, "bool")
    cann.fail_kernel(507015)
    launch(card, first, EQ, ONES, 2, good_mask)
    second.wait(first.record())
    launch(card, second, EQ, good_mask, True, derived)
    for wait in (derived.numpy, second.synchronize):
        with raises(opfarm.KernelFault, 507015):
            wait()


@pytest.mark.parametrize(
    ("function", "status", "cls"),
    [
        (EQ, 561003, opfarm.DeviceFault),
        (EQ, 361001, opfarm.DeviceFault),
        (EQ, 207001, opfarm.QuotaExceeded),
        ("aclrtSynchronizeStream", 507899, opfarm.DeviceFault),
    ],
)
def test_a_launch_that_fails_leaves_no_stale_output(cann, card, good_mask, function, status, cls):
    x = card.upload(ONES)
    card.synchronize()
    cann.fail_call(function, status)
    card.eq(x, x, out=good_mask)
    with raises(cls, status):
        good_mask.numpy()


@pytest.mark.parametrize(
    ("function", "status", "cls"),
    [
        (f"{EQ}GetWorkspaceSize", 161002, opfarm.OperatorError),
        (f"{EQ}GetWorkspaceSize", 561103, opfarm.OperatorError),
        (f"{EQ}GetWorkspaceSize", 361001, opfarm.DeviceFault),
        ("aclCreateTensor", 561000, opfarm.DeviceFault),
        ("aclrtCreateStream", 207008, opfarm.QuotaExceeded),
        ("aclrtMemcpyAsync", 107000, opfarm.DeviceFault),
        ("aclrtMemcpy", 107000, opfarm.DeviceFault),
    ],
)
def test_a_failed_call_fails_that_run_and_not_the_next(cann, card, function, status, cls):
    cann.fail_call(function, status)
    with raises(cls, status):
        card.eq(ONES, ONES)
    assert card.eq(ONES, ONES).all()


def test_memory_that_could_not_be_zeroed_is_never_read(cann, card):
    cann.fail_call("aclrtMemsetAsync", 107000)
    x = card.empty(4, "int8")
    x.as_strided((1,), (1,)).copy_(1)
    with raises(opfarm.DeviceFault, 107000):
        x.numpy()


def test_a_synchronise_that_times_out_is_made_again(cann, card):
    cann.fail_call("aclrtSynchronizeStream", 507046, times=3)
    assert card.eq(ONES, ONES).all()


@pytest.mark.parametrize("function", ["aclrtCreateEvent", "aclrtRecordEvent", "aclrtStreamWaitEvent"])
def test_streams_stay_in_order_when_the_card_is_out_of_events(cann, card, function):
    x, out, first, second = card.upload(ONES), card.empty(4, "bool"), card.stream(), card.stream()
    card.synchronize()
    cann.fail_call(function, 207007)
    cann.hang_kernel()
    launch(card, first, "aclnnInplaceEqTensor", x, 2)
    second.wait(first.record())
    launch(card, second, EQ, x, 0, out)
    until(cann.hanging)
    cann.resume()
    assert out.numpy().all()


def test_a_full_card_gets_the_cached_blocks_back_before_an_allocation_is_refused(cann, card):
    cann.fail_call("aclrtMalloc", 207001)
    assert card.empty(7_000_001, "uint8").shape == (7_000_001,)
    cann.fail_call("aclrtMalloc", 207001, times=2)
    with raises(opfarm.QuotaExceeded, 207001):
        card.empty(9_000_001, "uint8")


def test_a_precision_compare_that_never_wrote_is_no_verdict(cann, card):
    out = card.upload(0, "uint32")
    cann.skip_kernel()
    with pytest.raises(opfarm.DeviceFault, match="never wrote"):
        card.run("aclnnPrecisionCompare", ONES, ONES, out)


def test_an_output_that_was_never_written_shows_nothing_of_an_earlier_one(cann, card):
    assert card.eq(ONES, ONES).all()
    cann.skip_kernel()
    assert not card.eq(ONES, ONES).any()


def test_a_hung_kernel_times_the_wait_out_and_keeps_its_memory(cann, card):
    stream, x = card.stream(), card.upload(ONES)
    cann.hang_kernel()
    launch(card, stream, "aclnnInplaceEqTensor", x, 1)
    x.release()
    with pytest.raises(opfarm.WaitTimeout):
        stream.synchronize(timeout=0.05)
    assert card.usage().session_memory >= ONES.nbytes
    assert card.eq(ONES, 1).all()
    cann.resume()
    stream.synchronize()
    assert card.usage().session_memory == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inject", "cause"),
    [
        (lambda cann: cann.fail_kernel(507018), "injected"),
        (lambda cann: cann.skip_kernel(), "no verdict"),
        (lambda cann: cann.crash_kernel(), "signal"),
    ],
    ids=["exception", "no-verdict", "crash"],
)
def test_a_fault_behind_a_dropped_future_is_raised_by_close(own_standin, inject, cause):
    cann, server = own_standin()
    session = server.connect()
    inject(cann)
    assert concurrent.futures.wait([session.submit("aclnnPrecisionCompare", ONES, ONES)], PATIENCE).done
    with pytest.raises(opfarm.DeviceFault, match=cause):
        session.close()
    session.close()


@pytest.mark.slow
def test_close_does_not_repeat_a_fault_that_then_ended_the_session(own_standin):
    cann, server = own_standin()
    with server.connect() as session:
        cann.fail_kernel(507053)
        with pytest.raises(opfarm.HardwareFault):
            session.eq(ONES, ONES)
        until(lambda: "closed" in repr(session))


def test_a_difference_that_also_fails_the_stream_is_a_verdict_and_a_real_fault_is_not(own_standin):
    cann, server = own_standin(difference_fails_stream=True)
    with server.connect() as session:
        out = session.empty((), "uint32")
        futures = [session.submit("aclnnPrecisionCompare", ONES, ONES * value, out) for value in (2, 1, 3)]
        assert [future.result().code for future in futures] == [503, 0, 503]
        session.synchronize()
        cann.fail_kernel(507018)
        with raises(opfarm.KernelFault, 507018):
            session.run("aclnnPrecisionCompare", ONES, ONES, out)


@pytest.mark.parametrize(
    ("status", "cls"),
    [
        *((status, opfarm.HardwareFault) for status in (507010, 507053, 507054)),
        *((status, opfarm.KernelTimeout) for status in (507014, 507017, 507034)),
    ],
)
@pytest.mark.slow
def test_a_fault_of_the_card_or_a_timeout_is_told_as_such(own_standin, status, cls):
    cann, server = own_standin()
    with server.connect() as session:
        earlier = session.upload(ONES)
        cann.fail_kernel(status)
        with raises(cls, status):
            session.eq(ONES, ONES)
        if cls is opfarm.HardwareFault:
            with raises(cls, status):
                earlier.numpy()
