"""Threads that share a session, and where the errors of calls that do not wait surface."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest

import opfarm
from servers import PATIENCE, endless_operands

pytestmark = pytest.mark.usefixtures("transport")


def refused_write(session):
    """A tensor that looks like a pass, since the call that should have overwritten it is refused."""
    out = session.upload([True, True])
    session.eq([1, 2, 3], 0, out=out)
    return out


def test_threads_get_their_own_answers(session):
    def work(seed):
        rng = np.random.default_rng(seed)
        for size in (*range(1, 30), 400_000):
            a, b = rng.integers(0, 3, (2, size))
            assert np.array_equal(session.eq(session.upload(a), b), a == b)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert session.usage() == opfarm.Usage(0, 0, 0)


def test_many_futures_may_be_in_flight(session):
    futures = [session.submit("aclnnEqTensor", np.arange(7), n % 7) for n in range(1500)]
    assert [future.result().argmax() for future in futures] == [n % 7 for n in range(1500)]


def test_a_waiting_call_holds_up_no_other(cpu_session):
    endless = cpu_session.submit("aclnnPrecisionCompare", *endless_operands(cpu_session))
    assert cpu_session.upload([3]).numpy() == 3
    assert not endless.done()


def test_a_futures_callback_may_call_the_session(session):
    relayed = Future()
    session.submit("aclnnEqTensor", 1, 1).add_done_callback(lambda _: relayed.set_result(session.eq([1, 2], 2)))
    assert relayed.result(PATIENCE).tolist() == [False, True]


def test_a_futures_refusal_is_its_own(session):
    future = session.submit("aclnnEqTensor", [1, 2], [1, 2, 3])
    assert session.eq(1, 1)
    assert future.exception().status == 161002


def refused_submit(session):
    out = session.upload([True, True])
    session.submit("aclnnEqTensor", [1, 2, 3], 0, out)
    return out


def derived_from_a_refused_submit(session):
    between, out = session.empty(2, "bool"), session.empty(2, "bool")
    session.submit("aclnnEqTensor", refused_submit(session), True, between)
    session.eq(between, True, out=out)
    return out


@pytest.mark.parametrize("refused", [refused_write, refused_submit, derived_from_a_refused_submit])
@pytest.mark.parametrize(
    "wait",
    [
        lambda session, out: out.numpy(),
        lambda session, out: session.assert_close(out, np.ones(2, bool)),
        lambda session, out: session.synchronize(),
        lambda session, out: session.synchronize(timeout=0),
        lambda session, out: session.submit("aclnnEqTensor", out, True).result(),
        lambda session, out: session.close(),
    ],
    ids=["read", "assert_close", "synchronize", "poll", "future", "close"],
)
def test_a_refusal_surfaces_once_at_the_next_call_that_waits(session, refused, wait):
    out = refused(session)
    with pytest.raises(opfarm.OperatorError, match="shape"):
        wait(session, out)
    session.close()


def test_another_thread_meets_a_refusal_only_through_what_it_left_stale(session):
    derived = session.empty(2, "bool")
    session.eq(refused_write(session), True, out=derived)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(session.eq, 1, 1).result()
        assert isinstance(other.submit(derived.numpy).exception(), opfarm.OperatorError)
    with pytest.raises(opfarm.OperatorError):
        session.usage()


def test_a_refusal_outlives_its_thread(session):
    with ThreadPoolExecutor(1) as other:
        other.submit(refused_write, session).result()
    with pytest.raises(opfarm.OperatorError):
        session.usage()


def test_a_refusal_does_not_hide_the_exception_that_ends_a_with_block(server):
    def fail():
        with server.connect() as session:
            refused_write(session)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
