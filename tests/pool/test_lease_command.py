"""`opfarm lease`: the command never outlives its lease, and the cards never come back before it has ended."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from pool.farm import is_gone, works
from servers import OPFARM, PATIENCE, until

# Prints its pid and that of a detached grandchild, which ignores SIGTERM and ends with the test's pipe.
FAMILY = (
    "sh",
    "-c",
    """exec 3<&0; echo $$; (setsid sh -c 'trap "" TERM; echo $$; exec cat' <&3 &); exec tail -f /dev/null""",
)
# Such a process shows as a zombie, and has its cards open all the same.
HEADLESS = """
import ctypes, os, threading
threading.Thread(target=os.read, args=(0, 1)).start()
print(os.getpid(), flush=True)
ctypes.CDLL(None).pthread_exit(None)
"""


@pytest.fixture
def lender(farm):
    farm.only(0)
    return farm


@pytest.mark.parametrize(("command", "code"), [(("sh", "-c", "exit 7"), 7), (("/no/such",), 127), (("/",), 126)])
def test_it_exits_with_the_commands_code(farm, command, code):
    assert farm.run("lease", "--", *command).returncode == code


def test_more_cards_than_there_are_is_refused_at_once(farm):
    result = farm.run("lease", "--cards", 5, "--", "echo", "ran")
    assert (result.returncode, result.stdout, "5 cards" in result.stderr) == (3, "", True)


def test_a_signal_reaches_the_command(farm):
    with farm.start("lease", "--", "sh", "-c", "echo; exec cat") as front:
        front.stdout.readline()
        front.terminate()
        assert front.wait(PATIENCE) == 128 + signal.SIGTERM


def test_cards_come_all_at_once_vacated_and_under_the_hosts_numbers(cards):
    workers = [each.worker_pid for each in cards.status().devices]
    resets = cards.cann.calls("aclrtResetDevice")
    command = ("sh", "-c", "echo $ASCEND_RT_VISIBLE_DEVICES; exec cat")
    with cards.connect() as session, cards.start("lease", "--cards", 2, "--", *command) as front:
        until(lambda: cards.status().queue)
        latecomer = cards.queue()
        assert [each.state for each in cards.status().devices] == ["ready", "ready"]
        session.close()
        assert front.stdout.readline() == "2,3\n"
        assert all(map(is_gone, workers))
        assert cards.cann.calls("aclrtResetDevice") == resets + 2
        assert not latecomer.done()
        front.stdin.close()
        assert front.wait(PATIENCE) == 0
    with latecomer.result(PATIENCE) as session:
        assert works(session)


@pytest.mark.parametrize("victim", ["command", "front", "keeper", "lease"])
@pytest.mark.slow
def test_every_process_has_ended_before_the_card_comes_back(lender, victim):
    with lender.start("lease", "--", *FAMILY) as front:
        family = [int(front.stdout.readline()) for _ in range(2)]
        heir = lender.queue(exclusive=True)
        if victim == "lease":
            lender.evict(lender.status().holders[0].id)
        else:
            pids = {"command": family[0], "front": front.pid, "keeper": psutil.Process(family[0]).ppid()}
            os.kill(pids[victim], signal.SIGKILL)
        until(lambda: lender.device(0).state != "lent")
        assert all(map(is_gone, family))
        heir.result(PATIENCE).close()
        assert front.wait(PATIENCE) == {"lease": 3, "front": -9}.get(victim, 137)


@pytest.mark.parametrize("way_out", ["it ends", "the owner gives up on it"])
@pytest.mark.slow
def test_a_survivor_of_both_guardians_keeps_the_card_out(lender, way_out):
    with lender.start("lease", "--", *FAMILY) as front:
        command, survivor = (int(front.stdout.readline()) for _ in range(2))
        keeper = psutil.Process(command).parent()
        # The front reports between heartbeats, so after three more of those the server knows of the survivor.
        reads = keeper.io_counters().read_count
        until(lambda: keeper.io_counters().read_count > reads + 2)
        keeper.suspend()
        front.kill()
        front.wait()
        keeper.kill()
        until(lambda: is_gone(command) and lender.status().holders[0].state == "ending")
        heir = lender.queue()
        assert not is_gone(survivor)
        front.stdin.close() if way_out == "it ends" else lender.evict(lender.status().holders[0].id)
        heir.result(PATIENCE).close()


def test_a_command_whose_main_thread_has_left_still_ends_with_its_lease(lender):
    with lender.start("lease", "--", sys.executable, "-c", HEADLESS) as front:
        command = psutil.Process(int(front.stdout.readline()))
        until(lambda: command.status() == psutil.STATUS_ZOMBIE)
        front.kill()
        until(lambda: lender.device(0).state != "lent")
        assert is_gone(command.pid)


def test_a_stopped_process_nearby_does_not_get_the_whole_job_hung_up(farm):
    """The kernel sends SIGHUP to a process group that has a stopped member and loses its last tie to its session."""
    job = 'sleep 60 >&- & kill -STOP $!; "$@"; echo $?; kill -KILL $!'
    command = ["sh", "-c", job, "sh", *OPFARM, "lease", "--target", farm.address, "--", "sleep", "0.1"]
    result = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        timeout=PATIENCE,
    )
    assert (result.returncode, result.stdout) == (0, b"0\n")
