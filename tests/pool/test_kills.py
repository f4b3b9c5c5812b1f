"""Clients, workers and the supervisor, killed and frozen at each stage."""

import os
import signal
from contextlib import ExitStack

import psutil
import pytest

import opfarm
from pool.farm import Farm, background, eventually, is_gone, works
from pool.stages import STAGES, client, on_threads
from servers import PATIENCE, python, until
from standin import StandIn


@pytest.mark.parametrize("stage", STAGES)
def test_a_killed_holders_device_passes_on_empty(transport, farm, stage):
    farm.only(0)
    before = farm.device(0)
    with client(farm, stage) as holder:
        assert holder.stdout.readline() == "0\n"
        heir = farm.queue(exclusive=True)
    with heir.result(PATIENCE) as session:
        assert session.usage().device_memory == 0
        assert works(session)
    assert (farm.device(0).worker_pid, farm.device(0).faults) == (before.worker_pid, before.faults)


@pytest.mark.slow
def test_killed_clients_leave_no_memory_or_threads_behind(transport, farm):
    """Descriptors are for the soak: an old gRPC closes a dead client's only when Python next collects garbage."""
    farm.only(1)
    worker = psutil.Process(farm.device(1).worker_pid)

    def kill_one():
        with client(farm, "uploading") as holder:
            assert holder.stdout.readline() == "1\n"
        until(farm.is_idle)
        return worker.memory_info().rss, worker.num_threads()

    # Each client held 16 MiB. The allowance is for what malloc and gRPC keep for reuse.
    limits = [used + allowance for used, allowance in zip(max(kill_one(), kill_one()), (48 << 20, 6), strict=True)]
    for _ in range(4):
        kill_one()
    until(lambda: worker.memory_info().rss < limits[0])
    until(lambda: worker.num_threads() <= limits[1])


def test_a_killed_waiter_leaves_the_queue(farm):
    farm.only(0)
    with farm.connect(exclusive=True):
        with client(farm, "uploading"):
            until(lambda: farm.status().queue)
            heir = farm.queue(exclusive=True)
        until(lambda: len(farm.status().queue) == 1)
    heir.result(PATIENCE).close()


def test_a_killed_clients_running_kernel_does_not_reach_the_next_holder(transport, cards):
    cards.only(0)
    faults = cards.device(0).faults
    cards.cann.hang_kernel()
    with client(cards, "executing"):
        until(cards.cann.hanging)
        heir = cards.queue(exclusive=True)
    with heir.result(PATIENCE) as session:
        assert not cards.cann.hanging()
        assert works(session)
    assert cards.device(0).faults == faults


def at_every_stage(farm, stack):
    """Three sessions at work on device 0, and a waiter behind them."""
    farm.only(0)
    if farm.cann:
        farm.cann.hang_kernel()
    working = on_threads([stack.enter_context(farm.connect()) for _ in STAGES])
    if farm.cann:
        until(farm.cann.hanging)  # Or a later kernel would be the one to hang.
    return working, farm.queue(exclusive=True)


def fail_with(kind, futures):
    errors = [future.exception(2 * PATIENCE) for future in futures]
    assert all(isinstance(error, kind) for error in errors), errors
    return errors


def test_a_killed_worker_fails_only_its_own_sessions_and_is_replaced(transport, farm):
    farm.only(1)
    with farm.connect() as neighbour, ExitStack() as stack:
        working, waiter = at_every_stage(farm, stack)
        os.kill(farm.device(0).worker_pid, signal.SIGKILL)
        assert all("signal 9" in str(error) for error in fail_with(opfarm.DeviceFault, working))
        assert works(neighbour)
        with waiter.result(PATIENCE) as session:
            assert (session.device.index, session.usage().device_memory) == (0, 0)
            assert works(session)


@pytest.mark.slow
def test_a_killed_supervisor_takes_its_workers_along_even_a_frozen_one(transport):
    with Farm("0-1") as farm, ExitStack() as stack:
        workers = [each.worker_pid for each in farm.status().devices]
        working, waiter = at_every_stage(farm, stack)
        os.kill(workers[1], signal.SIGSTOP)
        farm.process.kill()
        fail_with(opfarm.SessionLost, working)
        fail_with(opfarm.Unavailable, [waiter])
        until(lambda: all(map(is_gone, workers)))


BUSY = """
    import ctypes, sys, opfarm
    with opfarm.connect(sys.argv[1], exclusive=True) as session:
        print("busy")
        ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)  # This keeps the GIL.
        print(session.eq([1], [1]))
"""


def frozen_clients(farm, stack):
    farm.cann.hang_kernel()
    busy = stack.enter_context(python(BUSY, farm.address))
    assert busy.stdout.readline() == "busy\n"
    holders = [stack.enter_context(client(farm, stage)) for stage in STAGES]
    for holder in holders:
        assert holder.stdout.readline()
        holder.send_signal(signal.SIGSTOP)
    waiter = stack.enter_context(client(farm, "uploading"))
    until(lambda: farm.status().queue)
    waiter.send_signal(signal.SIGSTOP)
    farm.drain()
    eventually(lambda: len(farm.status().holders) == 1 and not farm.status().queue)
    assert farm.status().holders[0].holder.pid == busy.pid
    farm.drain(undo=True)
    for _ in holders:
        assert stack.enter_context(farm.connect(exclusive=True)).usage().device_memory == 0
    for holder in holders:
        holder.send_signal(signal.SIGCONT)
        assert holder.stdout.readline() == "SessionLost\n"
    assert busy.communicate("\n", PATIENCE)[0] == "[ True]\n"


def frozen_worker(farm, stack):
    working, waiter = at_every_stage(farm, stack)
    os.kill(worker := farm.device(0).worker_pid, signal.SIGSTOP)
    assert all("did not answer" in str(error) for error in fail_with(opfarm.DeviceFault, working))
    with waiter.result(PATIENCE) as session:
        assert is_gone(worker)
        assert works(session)


def frozen_supervisor(farm, stack):
    working, waiter = at_every_stage(farm, stack)
    farm.process.send_signal(signal.SIGSTOP)
    fail_with(opfarm.SessionLost, working)
    fail_with(opfarm.Unavailable, [waiter])
    farm.process.send_signal(signal.SIGCONT)
    until(lambda: background(farm.status).exception(PATIENCE) is None)
    with farm.connect(exclusive=True) as session:
        assert session.usage().device_memory == 0
    assert farm.device(0).faults == 0


def frozen_lease_command(farm, stack):
    front = stack.enter_context(farm.start("lease", "--", "sh", "-c", "echo $$; exec cat"))
    command = int(front.stdout.readline())
    front.send_signal(signal.SIGSTOP)
    with farm.connect(exclusive=True, wait=2 * PATIENCE):
        assert is_gone(command)
    front.send_signal(signal.SIGCONT)
    assert front.wait(PATIENCE) == 3


def hung_self_test(farm, stack):
    """The supervisor's call to end the session runs out of time, and it asks again."""
    with farm.connect(exclusive=True) as session:
        farm.cann.fail_kernel(507015)
        with pytest.raises(opfarm.KernelFault):
            works(session)
        farm.cann.hang_kernel()
    with farm.connect(exclusive=True):
        assert not farm.cann.hanging()


@pytest.mark.slow
def test_whatever_freezes_is_noticed_and_a_busy_client_keeps_its_lease(transport, tmp_path):
    def play(scenario):
        cann = StandIn(tmp_path / scenario.__name__, devices=4, delay_ms=1)
        with Farm("0-3" if scenario is frozen_clients else "0", cann=cann) as farm, ExitStack() as stack:
            scenario(farm, stack)
            assert farm.double_grants() == []

    scenarios = (frozen_clients, frozen_worker, frozen_supervisor, frozen_lease_command, hung_self_test)
    StandIn(tmp_path)  # Built once, ahead of the threads.
    futures = [background(play, scenario) for scenario in scenarios]
    for failure in [future.exception(3 * PATIENCE) for future in futures]:
        if failure:
            raise failure
