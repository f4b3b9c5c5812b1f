"""A device's trouble stays with that device, and a test's own never counts against it."""

import pytest

import opfarm
from opfarm._lease import Lease
from pool.farm import Farm, works
from servers import PATIENCE, occupy, until
from standin import StandIn

AI_CORE_EXCEPTION, ECC_ERROR = 507015, 507054


@pytest.mark.parametrize("fault", ["crash", "hardware"])
def test_a_failed_card_is_restarted_while_its_neighbour_works_on(cards, fault):
    with cards.connect(exclusive=True) as session, cards.connect(exclusive=True) as neighbour:
        before = cards.device(0)
        cards.cann.crash_kernel() if fault == "crash" else cards.cann.fail_kernel(ECC_ERROR)
        with pytest.raises(opfarm.DeviceFault if fault == "crash" else opfarm.HardwareFault):
            works(session)
        assert works(neighbour)
        with cards.connect(exclusive=True) as heir:
            assert works(heir)
    assert cards.device(0).faults == before.faults + 1
    assert cards.device(0).worker_pid != before.worker_pid
    assert cards.events("fault")[-1]["device"] == 0


def test_mismatches_refusals_and_an_operators_own_exception_never_count(cards):
    cards.only(0)
    before = cards.device(0)
    for _ in range(4):
        with cards.connect(exclusive=True) as session:
            assert not session.isclose([1.0], [2.0]).any()
            with pytest.raises(opfarm.OperatorError):
                session.eq([1, 2], [1, 2, 3])
            cards.cann.fail_kernel(AI_CORE_EXCEPTION)
            with pytest.raises(opfarm.KernelFault):
                works(session)
    until(cards.is_idle)
    assert cards.device(0) == before


@pytest.mark.parametrize("devices", ["0", "0-1"], ids=["in-process", "worker"])
@pytest.mark.slow
def test_an_endless_operator_on_the_cpu_counts_as_a_hang(devices):
    with Farm(devices, "--op-timeout", 1) as farm:
        farm.only(0)
        with farm.connect() as session:
            out = occupy(session)
            with pytest.raises(opfarm.KernelTimeout):
                out.numpy()
        with farm.connect() as session:
            assert works(session)
        assert farm.device(0).faults == 1


@pytest.mark.slow
def test_a_call_that_is_answered_ahead_of_its_lease_gets_the_cause_too(monkeypatch):
    monkeypatch.setattr(Lease, "watch", lambda lease, on_end: None)
    with (
        Farm("0", "--op-timeout", 1) as farm,
        farm.connect(transport="grpc") as session,
        pytest.raises(opfarm.KernelTimeout),
    ):
        occupy(session).numpy()


def test_an_endless_operator_on_a_card_counts_as_a_hang(tmp_path):
    with Farm("0", "--op-timeout", 1, cann=StandIn(tmp_path)) as farm:
        with farm.connect() as session:
            farm.cann.hang_kernel()
            with pytest.raises(opfarm.KernelTimeout):
                works(session)
        with farm.connect(exclusive=True) as session:
            assert works(session)
        assert farm.device(0).faults == 1


def test_a_card_that_keeps_failing_its_self_test_is_quarantined_until_that_is_lifted(cards):
    cards.only(0)
    with cards.connect() as session:
        cards.cann.fail_kernel(AI_CORE_EXCEPTION, times=100, device=2)
        with pytest.raises(opfarm.KernelFault):
            works(session)
    waiter = cards.queue(exclusive=True)
    until(lambda: cards.device(0).state == "quarantined")
    assert "self-test" in cards.device(0).last_fault
    assert cards.events("quarantine")[-1]["device"] == 0
    assert cards.run("health").returncode == 3
    assert not waiter.done()
    cards.cann.reset()
    cards.drain(0, undo=True)
    with waiter.result(PATIENCE) as session:
        assert works(session)


def test_a_pool_starts_without_a_card_that_gives_wrong_answers(tmp_path):
    cann = StandIn(tmp_path, devices=2)
    for _ in range(3):
        cann.skip_kernel(device=0)
    with Farm("0-1", cann=cann) as farm, farm.connect() as session:
        assert session.device.index == 1
        assert "self-test" in farm.device(0).last_fault
