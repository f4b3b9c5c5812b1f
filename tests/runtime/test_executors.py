import numpy as np
import pytest

import opfarm
from servers import launch


def test_an_executor_runs_once(session):
    x = session.upload([5, 6])
    _, executor = session.get_workspace_size("aclnnInplaceEqTensor", x, [5, 5])
    session.execute(executor)
    with pytest.raises(opfarm.InvalidHandle, match="consumed"):
        session.execute(executor)
    assert x.numpy().tolist() == [1, 0]


def test_a_repeatable_executor_sees_new_contents_until_it_is_released(session):
    x, out = session.upload([0, 0]), session.empty(2, "bool")
    _, executor = session.get_workspace_size("aclnnEqTensor", x, [1, 2], out, repeatable=True)
    for contents, expected in (([1, 0], [True, False]), ([0, 2], [False, True])):
        x.copy_(contents)
        session.execute(executor)
        assert out.numpy().tolist() == expected
    executor.release()
    with pytest.raises(opfarm.InvalidHandle):
        session.execute(executor)


def test_an_executor_keeps_its_released_inputs_alive(session):
    x, out = session.upload([1, 2]), session.empty(2, "bool")
    _, executor = session.get_workspace_size("aclnnEqTensor", x, 2, out)
    x.release()
    session.execute(executor)
    assert out.numpy().tolist() == [False, True]


def test_launches_on_streams_that_events_join_run_in_order(session):
    x = session.upload(np.zeros(1 << 20, "int8"))
    streams = [session.stream(), session.stream()]
    for turn in range(21):
        streams[turn % 2].wait(streams[1 - turn % 2].record())
        launch(session, streams[turn % 2], "aclnnInplaceEqTensor", x, 0)
    assert (x.numpy() == 1).all()


def test_handles_of_another_session_are_refused(server, session):
    with server.connect() as other:
        mine, theirs = session.upload([1]), other.upload([2])
        with pytest.raises(opfarm.InvalidHandle, match="another session"):
            session.eq(mine, theirs)


SQUARE = np.arange(100, dtype="int16").reshape(10, 10) % 3


def plan_transposed(session):
    x = session.upload(SQUARE)
    return x, *session.get_workspace_size("aclnnInplaceEqTensor", x, x.as_strided((10, 10), (1, 10)))


def test_the_cpu_needs_a_workspace_only_for_an_overlap(cpu_session):
    x, size, _ = plan_transposed(cpu_session)
    assert size == SQUARE.nbytes
    assert cpu_session.get_workspace_size("aclnnInplaceEqTensor", x, x)[0] == 0


@pytest.mark.parametrize("spare", [None, 0, 7])
def test_a_workspace_may_be_left_out_exact_or_larger(session, spare):
    x, size, executor = plan_transposed(session)
    session.execute(executor, workspace=None if spare is None else session.empty(size + spare, "uint8"))
    assert np.array_equal(x.numpy(), SQUARE == SQUARE.T)


@pytest.mark.parametrize(("size", "dtype", "cause"), [(199, "uint8", "200 are needed"), (200, "int8", "uint8")])
def test_a_bad_workspace_is_refused_and_nothing_runs(cpu_session, size, dtype, cause):
    x, _, executor = plan_transposed(cpu_session)
    cpu_session.execute(executor, workspace=cpu_session.empty(size, dtype))
    with pytest.raises(opfarm.OperatorError, match=cause):
        cpu_session.synchronize()
    assert np.array_equal(x.numpy(), SQUARE)
