"""Who gets a device, when, and what the pool's owner can do about it."""

import os
import pty
import subprocess
import sys
from contextlib import ExitStack

import pytest

import opfarm
from pool.farm import Farm, works
from servers import MEMORY, PATIENCE, until


def lost(session):
    with pytest.raises(opfarm.Error) as caught:
        until(lambda: not works(session))
    return caught.value


def test_shared_sessions_spread_by_load(farm):
    with ExitStack() as stack:
        indices = [stack.enter_context(farm.connect()).device.index for _ in range(8)]
    assert sorted(indices[:4]) == sorted(indices[4:]) == [0, 1, 2, 3]


def test_a_quota_binds_its_own_session_and_by_default_is_the_whole_device(farm):
    farm.only(0)
    with farm.connect(memory="1MiB") as small, farm.connect() as large:
        with pytest.raises(opfarm.QuotaExceeded):
            small.empty(2 << 20, "uint8")
        large.empty(MEMORY, "uint8")


def test_waiters_are_served_by_priority_and_then_by_arrival(farm):
    farm.only(0)
    with farm.connect(exclusive=True):
        waiters = [farm.queue(exclusive=True, priority=priority) for priority in (0, -1, 5, 0, 5)]
    for served, index in enumerate((2, 4, 0, 3, 1), 1):
        with waiters[index].result(PATIENCE):
            assert sum(waiter.done() for waiter in waiters) == served


def test_shared_sessions_cannot_starve_an_exclusive_waiter(farm):
    farm.only(0)
    with farm.connect():
        exclusive, latecomer = farm.queue(exclusive=True), farm.queue()
    with exclusive.result(PATIENCE):
        assert not latecomer.done()
    latecomer.result(PATIENCE).close()


def test_a_waiter_that_gives_up_stops_keeping_the_device(farm):
    farm.only(0)
    with farm.connect():
        with pytest.raises(opfarm.PoolTimeout, match=r"place 1 .*device 0 is held by"):
            farm.connect(exclusive=True, wait=0.1)
        farm.connect(wait=0).close()


def test_a_waiter_shows_its_place_and_who_is_ahead_on_a_terminal(farm, monkeypatch):
    farm.only(0)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", f"import opfarm; opfarm.connect({farm.address!r}).close()"]
    with farm.connect(exclusive=True), open(ours, "rb", buffering=0) as terminal:
        monkeypatch.setenv("CI_JOB_ID", "nightly-7")
        first = farm.queue(exclusive=True)
        with subprocess.Popen(command, stderr=theirs, env=os.environ | {"COLUMNS": "200"}) as waiter:
            os.close(theirs)
            shown = b""
            while b"(nightly-7)" not in shown:
                shown += terminal.read(1000)
            assert b"place 2 in the queue, behind" in shown
            farm.evict(farm.status().queue[0].id)
            while b"place 1" not in shown:
                shown += terminal.read(1000)
            waiter.kill()
    assert "owner ended" in str(first.exception(PATIENCE))


@pytest.mark.parametrize("wanted", [{"soc": "310p"}, {"backend": "ascend"}, {"memory": MEMORY + 1}], ids=str)
def test_an_impossible_request_is_refused_without_waiting(farm, wanted):
    farm.drain()
    with pytest.raises(opfarm.ImpossibleRequest, match="this pool has 4"):
        farm.connect(**wanted)


def test_a_lease_ends_at_the_pools_limit():
    with Farm("0", "--max-lease", 1) as farm, farm.connect(exclusive=True) as session:
        error = lost(session)
        assert isinstance(error, opfarm.SessionLost)
        assert "limit of 1 s" in str(error)
        until(farm.is_idle)


def test_the_owner_ends_a_lease_by_hand(farm):
    with farm.connect() as session:
        assert farm.run("evict", farm.status().holders[0].id).returncode == 0
        assert "owner ended" in str(lost(session))
    assert farm.run("evict", 10**9).returncode == 2


def test_draining_spares_running_jobs_and_can_be_awaited_and_undone(farm):
    with farm.connect() as session:
        late = farm.run("drain", "--wait", 0.1)
        assert (late.returncode, "still held" in late.stderr) == (3, True)
        assert farm.run("health").returncode == 3
        waiter = farm.queue()
        assert works(session)
        with farm.start("drain", "--wait", PATIENCE) as draining:
            session.close()
            assert draining.wait(PATIENCE) == 0
    assert not waiter.done()
    assert farm.run("drain", "--undo", "--devices", 2).returncode == 0
    with waiter.result(PATIENCE) as session:
        assert session.device.index == 2
    assert farm.run("health").returncode == 0
