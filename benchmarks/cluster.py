"""Grants across three hosts on this machine, and a simulation of ten and of a hundred."""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.pop(0)  # This folder has modules of the same names.
sys.path.append(str(Path(__file__).parent.parent / "tests"))
from cluster.hosts import EtcdServer, Hosts, queue
from cluster.simulation import CARDS, Simulation
from servers import until

TURNS = 40


def grants(folder):
    etcd = EtcdServer(folder).start()
    with Hosts(etcd) as hosts:
        hosts.callback(etcd.stop)
        # The leader, the host that is asked and the host with the card are all different: the longest way.
        leader, asked, owner = hosts.add_three(devices="0-1")
        owner.drain(1)
        wanted, free, passed = {"labels": {"n": "2"}}, [], []
        for _ in range(TURNS):
            until(leader.is_idle)
            time.sleep(0.02)
            start = time.perf_counter()
            holder = asked.connect(exclusive=True, **wanted)
            free.append(time.perf_counter() - start)
            waiter = queue(leader, asked.connect, **wanted)
            time.sleep(0.02)
            start = time.perf_counter()
            holder.close()
            session = waiter.result()
            passed.append(time.perf_counter() - start)
            session.close()
    print("| Three hosts | Median | Slowest | Target |\n|---|---|---|---|")
    for name, times, target in (
        ("a free card elsewhere", free, 20),
        ("a released card, to a waiter elsewhere", passed, 100),
    ):
        print(f"| {name} | {statistics.median(times) * 1e3:.1f} ms | {max(times) * 1e3:.1f} ms | {target} ms |")


def simulations():
    print("\n| Hosts | Cards | Waiters | Utilisation | Messages a grant | etcd writes a grant | CPU a grant |")
    print("|---|---|---|---|---|---|---|")
    for hosts, seconds in ((10, 200), (100, 20)):
        simulation = Simulation(hosts, 20 * hosts)
        simulation.run(0, 20)
        start = time.process_time()
        result = simulation.run(20, seconds)
        cost = (time.process_time() - start) / result.grants * 1e3
        figures = f"{result.utilisation:.1%} | {result.messages_per_grant:.1f} | {result.etcd_writes_per_grant:g}"
        print(f"| {hosts} | {hosts * CARDS} | {20 * hosts:,} | {figures} | {cost:.1f} ms |")


if __name__ == "__main__":
    if shutil.which("etcd"):
        with tempfile.TemporaryDirectory() as name:
            grants(Path(name))
    else:
        print("Skipped the three hosts: etcd is not installed.")
    simulations()
