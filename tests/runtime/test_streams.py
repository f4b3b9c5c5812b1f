"""Order and failure, on a CPU back end whose launches the test holds back or fails."""

import numpy as np
import pytest

import opfarm
from servers import endless_operands, launch, occupy, until

EQ = "aclnnEqTensor"


@pytest.fixture
def backend(rigged):
    return rigged.backend


@pytest.fixture
def session(rigged):
    with rigged.connect() as session:
        yield session
        rigged.backend.gate.set()


def is_busy(subject):
    try:
        subject.synchronize(timeout=0)
    except opfarm.WaitTimeout:
        return True
    return False


def test_a_busy_stream_times_out_and_holds_up_no_other(cpu_session):
    busy, free = cpu_session.stream(), cpu_session.stream()
    before = busy.record()
    occupy(cpu_session, busy)
    for subject in (busy, busy.record(), cpu_session):
        with pytest.raises(opfarm.WaitTimeout):
            subject.synchronize(timeout=0.01)
    before.synchronize()
    x = cpu_session.upload([1, 2])
    launch(cpu_session, free, "aclnnInplaceEqTensor", x, 2)
    assert x.numpy().tolist() == [0, 1]


@pytest.mark.parametrize("link", ["same stream", "event", "own stream"])
def test_later_work_waits_for_earlier_work(backend, session, link):
    x, out, first = session.upload([4, 5]), session.empty(2, "bool"), session.stream()
    backend.hold_next()
    launch(session, first, "aclnnInplaceEqTensor", x, 4)
    second = {"same stream": first, "event": session.stream(), "own stream": None}[link]
    if link == "event":
        second.wait(first.record())
    launch(session, second, EQ, x, 1, out)
    assert is_busy(second or session)
    backend.gate.set()
    assert out.numpy().tolist() == [True, False]


def test_a_write_waits_for_the_work_that_reads_the_old_contents(backend, session):
    x = session.upload([4, 5])
    backend.hold_next()
    future = session.submit(EQ, x, 4)
    assert is_busy(session)
    x.copy_([0, 4])
    backend.gate.set()
    assert future.result().tolist() == [True, False]
    assert x.numpy().tolist() == [0, 4]


def test_released_memory_goes_back_once_its_work_has_finished(backend, session):
    x, stream = session.upload(np.ones(1000, "int8")), session.stream()
    backend.hold_next()
    launch(session, stream, "aclnnInplaceEqTensor", x, x)
    x.release()
    stream.release()
    assert session.usage() == opfarm.Usage(1000, 1000, 0)
    backend.gate.set()
    session.synchronize()
    assert session.usage() == opfarm.Usage(0, 0, 0)


def test_a_failure_keeps_its_first_cause_and_spoils_all_that_depends_on_it(backend, session):
    first, second, derived = (session.upload([True]) for _ in range(3))
    stream, waiter, bystander = (session.stream() for _ in range(3))
    for cause, out in (("first cause", first), ("second cause", second)):
        backend.fail_next(cause)
        launch(session, stream, EQ, [1], 2, out)
    waiter.wait(stream.record())
    session.eq(first, True, out=derived)
    for wait in (stream.synchronize, waiter.synchronize, session.synchronize, first.numpy, first.numpy, derived.numpy):
        with pytest.raises(opfarm.DeviceFault, match="first cause"):
            wait()
    with pytest.raises(opfarm.DeviceFault):
        second.numpy()
    bystander.synchronize()


def test_only_writing_the_whole_buffer_cures_a_failure(backend, session):
    out = session.upload([True, True])
    backend.fail_next("broken")
    launch(session, None, EQ, [1, 1], 2, out)
    out.as_strided((1,), (1,)).copy_(False)
    with pytest.raises(opfarm.DeviceFault):
        out.numpy()
    assert out.copy_([False, True]).numpy().tolist() == [False, True]


def test_a_failed_precision_compare_gives_no_verdict(backend, session):
    backend.fail_next("broken")
    with pytest.raises(opfarm.DeviceFault, match="broken"):
        session.precision_compare(np.float32([1]), np.float32([1]))


def test_close_raises_a_failure_that_nobody_saw(backend, session):
    backend.fail_next("unseen")
    session.eq_(session.upload([1]), 1)
    until(lambda: session.usage().session_memory == 0)
    with pytest.raises(opfarm.DeviceFault, match="unseen"):
        session.close()


def test_a_comparison_that_close_stops_halfway_gives_no_verdict(cpu_session):
    future = cpu_session.submit("aclnnPrecisionCompare", *endless_operands(cpu_session))
    with pytest.raises(opfarm.WaitTimeout):
        future.result(timeout=0.05)
    cpu_session.close()
    with pytest.raises(opfarm.SessionLost):
        future.result()
