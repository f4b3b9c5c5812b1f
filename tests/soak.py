"""Runs 40 jobs on 4 devices with random kills, and exits with 1 on a wrong answer, a shared exclusive device or a leak.

python tests/soak.py [--seconds 300] [--backend cpu|standin]
"""

import argparse
import contextlib
import fcntl
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

import opfarm
from servers import TRANSPORTS, regions, until

JOBS, DEVICES = 40, 4
SECONDS_BETWEEN_KILLS = 1.0
# From the second quarter of the run to the last: a share of the earlier figure, plus a constant.
ALLOWED_GROWTH = {"MiB": (0.1, 16), "threads": (0.1, 16), "descriptors": (0.1, 16), "shared regions": (0.1, 16)}


def job(address, folder, seed):
    """Takes sessions until it is killed, and appends a line to the tally for each."""
    dice, parent = np.random.default_rng(seed), os.getppid()
    with open(folder / "tally", "a", buffering=1) as tally:
        while os.getppid() == parent:
            try:
                outcome = one_session(address, folder, dice)
            except (opfarm.DeviceFault, opfarm.SessionLost) as error:
                outcome = "lost to a kill" if "device 0 " in str(error) else f"FAILED: {error!r}"
            except Exception as error:
                outcome = f"FAILED: {error!r}"
            tally.write(f"{outcome}\n")


def one_session(address, folder, dice):
    exclusive, priority, transport = dice.random() < 0.3, int(dice.random() < 0.1), str(dice.choice(TRANSPORTS))
    with (
        opfarm.connect(address, exclusive=exclusive, priority=priority, wait=60, transport=transport) as session,
        open(folder / f"device-{session.device.index}", "w") as witness,
    ):
        dying = (folder / "killing").exists()
        try:
            fcntl.flock(witness, fcntl.LOCK_NB | (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH))
        except BlockingIOError:
            # A dying job may lose its socket before its lock, and one whose worker was killed may not know yet.
            excused = dying or (folder / "killing").exists() or session.device.index == 0
            return "met a lock" if excused else "FAILED: two jobs met on an exclusive device"
        if exclusive and session.usage().device_memory:
            return "FAILED: an exclusive device had memory in use"
        for _ in range(dice.integers(1, 4)):
            a, b = dice.integers(0, 3, (2, int(2 ** dice.uniform(0, 19)))).astype("float32")
            x = session.upload(a)
            answers = (session.isclose(x, b, rtol=0, atol=1), session.eq(a, b), x.numpy())
            if not all(map(np.array_equal, answers, (abs(a - b) <= 1, a == b, a))):
                return "FAILED: a wrong answer"
    return f"right over {session.transport}"


def measure(farm):
    server = psutil.Process(farm.process.pid)
    with contextlib.suppress(psutil.Error, OSError):
        if all(each.state == "ready" for each in farm.status().devices):
            processes = (server, *server.children())
            return {
                "MiB": sum(each.memory_info().rss for each in processes) >> 20,
                "threads": sum(each.num_threads() for each in processes),
                "descriptors": sum(each.num_fds() for each in processes),
                "shared regions": sum(len(regions(each.pid)) for each in processes),
            }
    return None


def churn(farm, folder, seconds, dice):
    """Device 0's worker is the only one killed, so that a leak in the others has the whole run to show."""

    def start():
        return subprocess.Popen([sys.executable, __file__, "--job", farm.address, folder, str(dice.getrandbits(32))])

    def has_started():
        return len({event["pid"] for event in farm.events("grant")}) >= JOBS

    jobs, samples, kills = [], [], Counter()
    try:
        jobs += (start() for _ in range(JOBS))
        deadline = time.monotonic() + 120
        while not has_started() and time.monotonic() < deadline:
            time.sleep(1)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(dice.uniform(0, 2 * SECONDS_BETWEEN_KILLS))
            samples += filter(None, [measure(farm)])
            if kills.total() % 10 == 5 and (worker := farm.device(0).worker_pid):
                farm.drain(0, undo=True)  # Or it would soon be quarantined.
                os.kill(worker, signal.SIGKILL)
                kills["workers"] += 1
                continue
            holders = {lease.holder.pid for lease in farm.status().holders} if dice.random() < 0.5 else ()
            victim = dice.choice([each for each in jobs if each.pid in holders] or jobs)
            (folder / "killing").touch()
            victim.kill()
            victim.wait()
            (folder / "killing").unlink()
            jobs[jobs.index(victim)] = start()
            kills["jobs"] += 1
        kills["jobs that died by themselves"] = sum(each.poll() is not None for each in jobs)
    finally:
        for each in jobs:
            each.kill()
            each.wait()
    return samples, kills


def soak(backend, seconds, folder, seed):
    """Prints its figures, and yields what went wrong."""
    from pool.farm import Farm
    from standin import StandIn

    cann = StandIn(folder / "cann", devices=DEVICES, delay_ms=1) if backend == "standin" else None
    with Farm(f"0-{DEVICES - 1}", cann=cann) as farm:
        samples, kills = churn(farm, folder, seconds, random.Random(seed))
        until(farm.is_idle)
        tally = Counter((folder / "tally").read_text().splitlines())
        print(f"{backend}, {seconds:g} s, seed {seed}\n  sessions: {dict(tally)}\n  killed: {dict(+kills)}")
        yield from (outcome for outcome in tally if outcome.startswith("FAILED"))
        quarter = len(samples) // 4
        for name, (share, constant) in ALLOWED_GROWTH.items() if quarter else ():
            early, late = (
                statistics.median(sample[name] for sample in part)
                for part in (samples[quarter : 2 * quarter], samples[-quarter:])
            )
            print(f"  {name} of the server's processes: {early:g} in the second quarter, {late:g} in the last")
            if late > early * (1 + share) + constant:
                yield f"{name} grew"
        with contextlib.ExitStack() as stack:
            sessions = [stack.enter_context(farm.connect(exclusive=True, wait=30)) for _ in range(DEVICES)]
            left = sum(session.usage().device_memory for session in sessions)
        faults = sum(each.faults for each in farm.status().devices)
        problems = {
            "too little ran to judge by": not (quarter and all(tally[f"right over {each}"] for each in TRANSPORTS)),
            "the log shows an exclusive device shared": farm.double_grants(),
            "jobs met on an exclusive device": tally["met a lock"] > kills.total(),
            "sessions were lost with no kill to explain it": tally["lost to a kill"] > kills["workers"] * JOBS,
            "a device failed by itself": faults > kills["workers"],
            "a job died by itself": kills["jobs that died by themselves"],
            "device memory is still in use": left,
            "the server logged a traceback": "Traceback" in farm.log,
            "a rule of CANN's was broken": cann and cann.violations(),
        }
        yield from (problem for problem, found in problems.items() if found)
        if "Traceback" in farm.log:
            print(farm.log[farm.log.index("Traceback") :][:3000])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="for each back end")
    parser.add_argument("--backend", choices=("cpu", "standin"), help="by default one after the other")
    parser.add_argument("--seed", type=int, default=random.getrandbits(32))
    options, problems = parser.parse_args(), []
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    for name in [name for name in os.environ if name.startswith(("OPFARM_", "ASCEND_"))]:
        del os.environ[name]
    for backend in [options.backend] if options.backend else ["cpu", "standin"]:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_STATE_HOME"] = folder
            problems += (f"{backend}: {each}" for each in soak(backend, options.seconds, Path(folder), options.seed))
    print("\n".join(problems) or "passed")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(job(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])) if sys.argv[1:2] == ["--job"] else main())
