"""Callers who go on without looking at a failed Future, and those who look from elsewhere."""

import asyncio
import sys
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import pytest

import opfarm
from servers import PATIENCE, endless_operands

EQ = "aclnnEqTensor"


@pytest.fixture
def out(session):
    """It looks like a pass until something overwrites it."""
    return session.upload([True, True])


def refuse(session, *out):
    return session.submit(EQ, [1, 2], [1, 2, 3], *out)


def elsewhere(function):
    with ThreadPoolExecutor(1) as other:
        return other.submit(function).exception()


def test_futures_that_share_an_output_keep_their_own_errors(session, out):
    futures = [refuse(session, out), session.submit(EQ, [0, 1], 1, out)]
    assert futures[1].result() is out
    assert futures[0].exception().status == 161002
    assert out.numpy().tolist() == [False, True]


def test_close_counts_those_that_were_dropped(session):
    futures = [refuse(session) for _ in range(4)]
    assert futures[1].exception()
    with pytest.raises(opfarm.OperatorError, match=r"earlier submit\); 2 more"):
        session.close()


@pytest.mark.parametrize(
    "look", [lambda session, future: session.synchronize(), lambda session, future: future.result()]
)
def test_another_threads_look_does_not_let_the_submitter_read_stale_values(session, out, look):
    future = refuse(session, out)
    assert isinstance(elsewhere(lambda: look(session, future)), opfarm.OperatorError)
    session.synchronize()
    with pytest.raises(opfarm.OperatorError):
        out.numpy()


def test_a_look_at_a_later_refusal_does_not_excuse_an_earlier_one(session, out):
    refuse(session, out)
    assert refuse(session, out).exception()
    with pytest.raises(opfarm.OperatorError):
        out.numpy()


def test_the_refusal_of_a_call_with_no_future_does_not_hide_one_with(session, out):
    session.eq_(session.upload([1, 2]), [1, 2, 3])
    refuse(session, out)
    with pytest.raises(opfarm.OperatorError, match="aclnnInplaceEqTensor"):
        session.usage()
    with pytest.raises(opfarm.OperatorError, match=EQ):
        out.numpy()


def test_an_error_is_left_to_a_callback_that_has_yet_to_run(session):
    gate = threading.Event()
    for _ in range(20):
        future = refuse(session)
        future.add_done_callback(lambda _: threading.current_thread() is threading.main_thread() or gate.wait(PATIENCE))
    try:
        session.synchronize()
    finally:
        gate.set()
    assert future.exception().status == 161002


async def await_its_end(future):
    done, _ = await asyncio.wait([asyncio.wrap_future(future)])
    assert done.pop().exception()


@pytest.mark.parametrize(
    "peek",
    [lambda future: wait([future], PATIENCE, FIRST_EXCEPTION), lambda future: asyncio.run(await_its_end(future))],
    ids=["wait", "asyncio"],
)
def test_the_standard_librarys_look_does_not_let_stale_values_be_read(session, out, peek):
    future = refuse(session, out)
    wait([future], PATIENCE)
    peek(future)
    with pytest.raises(opfarm.OperatorError):
        out.numpy()


def test_a_clean_exit_does_not_hide_it(server):
    def leave():
        with server.connect() as session:
            refuse(session)
            sys.exit(0)

    with pytest.raises(opfarm.OperatorError):
        leave()


@pytest.mark.slow
def test_close_tells_of_a_lost_session_only_if_that_cost_work_and_is_news(disposable_cpu_server):
    unaware, aware, idle = (disposable_cpu_server.connect() for _ in range(3))
    futures = [session.submit("aclnnPrecisionCompare", *endless_operands(session)) for session in (unaware, aware)]
    disposable_cpu_server.process.kill()
    assert not wait(futures, PATIENCE).not_done
    assert isinstance(futures[1].exception(), opfarm.SessionLost)
    aware.close()
    idle.close()
    with pytest.raises(opfarm.SessionLost):
        unaware.close()
