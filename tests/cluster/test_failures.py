"""Hosts, leaders and etcd die and freeze. The `hosts` fixture checks each host's own history of grants."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import opfarm
from cluster.hosts import EtcdServer, Hosts, following, queue, united
from pool.farm import background, works
from servers import PATIENCE, until

pytestmark = pytest.mark.slow


def targets(*hosts):
    return ",".join(host.address for host in hosts)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_sessions_and_the_order_of_waiters_outlive_the_leader(hosts, how):
    leader, second, third = hosts.add_three()
    wanted = {"labels": {"n": "2"}}
    session = leader.connect(exclusive=True, **wanted)
    asked = [targets(third), targets(leader, second), targets(second), targets(leader, third)]
    futures = [queue(second, opfarm.connect, target, **wanted) for target in asked]
    leader.process.send_signal(how)
    united(second, third)
    until(lambda: len(second.status().queue) == len(futures))
    for future in futures:
        assert works(session)
        session.close()
        session = future.result(PATIENCE)
    session.close()


def test_nobody_waits_on_a_frozen_host_and_it_comes_back(hosts):
    first, second, frozen = hosts.add_three()
    frozen.process.send_signal(signal.SIGSTOP)
    sessions = [first.connect(wait=5) for _ in range(6)]
    assert {session.device.host for session in sessions} == {first.address, second.address}
    united(first, second)
    waiter = queue(first, first.connect, labels={"n": "2"})  # Its kind is still waited for.
    frozen.process.send_signal(signal.SIGCONT)
    with waiter.result(PATIENCE) as session:
        assert session.device.host == frozen.address


def test_hosts_serve_without_etcd_and_register_again_when_it_comes_back_empty(hosts):
    leader, second, third = hosts.add_three()
    session = second.connect(exclusive=True, labels={"n": "2"})
    hosts.etcd.stop(wipe=True)
    leader.process.kill()
    late = hosts.add("--labels", "n=3")
    for host in (second, late):
        with host.connect(exclusive=True) as own:
            assert own.device.host == host.address
    waiter = queue(late, late.connect, labels={"n": "2"})
    assert "etcd does not answer" in until(lambda: second.status().etcd_trouble)
    hosts.etcd.start()
    united(second, third, late)
    assert works(session)
    session.close()
    waiter.result(PATIENCE).close()


def test_under_random_failures_no_device_is_held_twice_and_no_waiter_is_lost(hosts):
    trio, over, spells = hosts.add_three(), threading.Event(), []

    def job(seed):
        dice, served = random.Random(seed), 0
        while not over.is_set():
            try:
                with opfarm.connect(targets(*dice.sample(trio, 3)), exclusive=True, wait=PATIENCE) as session:
                    served += 1
                    assert works(session)
                    start = time.monotonic()
                    time.sleep(dice.random() / 20)
                    end = time.monotonic()
                    assert works(session)
                    spells.append((session.device.host, start, end))
            except opfarm.SessionLost:  # Its host was killed under it.
                pass
        return served

    def progress():
        before = len(spells)
        until(lambda: len(spells) > before + 20)

    jobs = [background(job, seed) for seed in range(8)]
    try:
        progress()
        trio[0].process.send_signal(signal.SIGSTOP)
        leader = united(*trio[1:])
        trio[0].process.send_signal(signal.SIGCONT)  # For a moment, two hosts think that they lead.
        progress()
        hosts.etcd.stop(wipe=True)
        progress()
        hosts.etcd.start()
        until(lambda: len(hosts.etcd.records("/opfarm/default/hosts/")) == 3)
        leader = united(*trio)
        leader.process.kill()
        progress()
        united(*(host for host in trio if host is not leader))
        progress()
    finally:
        over.set()
    assert all(each.result(2 * PATIENCE) for each in jobs)
    for earlier, later in itertools.pairwise(sorted(spells)):
        assert earlier[0] != later[0] or earlier[2] <= later[1]


def test_a_host_that_is_cut_off_serves_alone_and_rejoins(tmp_path):
    """The test runs itself again inside a network namespace of its own."""
    if "INSIDE_NAMESPACE" not in os.environ:
        if not shutil.which("ip") or subprocess.run(["unshare", "-rn", "true"]).returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("network namespaces cannot be made here")
        test = f"{Path(__file__)}::test_a_host_that_is_cut_off_serves_alone_and_rejoins"
        command = ["unshare", "-rn", sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/inner", test]
        result = subprocess.run(command, env=os.environ | {"INSIDE_NAMESPACE": "1"}, capture_output=True, text=True)
        assert "1 passed" in result.stdout, result.stdout
        return

    def ip(words, *prefix):
        subprocess.run([*prefix, "ip", *words.split()], check=True)

    near, far = "10.77.0.1", "10.77.0.2"
    island = subprocess.Popen(
        ["unshare", "-n", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    island.stdout.readline()
    there = ("nsenter", f"--net=/proc/{island.pid}/ns/net")
    for words in ("link set lo up", f"link add near type veth peer name far netns {island.pid}"):
        ip(words)
    for name, address, prefix in (("near", near, ()), ("far", far, there)):
        for words in (f"addr add {address}/24 dev {name}", f"link set {name} up", "link set lo up"):
            ip(words, *prefix)
    etcd = EtcdServer(tmp_path, host=near).start()
    with island, Hosts(etcd) as hosts:
        hosts.callback(etcd.stop)
        mainland = [hosts.add("--insecure", "--listen", f"{near}:0") for _ in range(2)]
        cut_off = hosts.add("--insecure", "--listen", f"{far}:0", "--labels", "side=far", prefix=there)
        united(*mainland, cut_off)
        stranded = mainland[0].connect(exclusive=True, labels={"side": "far"})
        assert stranded.transport == "tcp"
        assert works(stranded)
        ip("link set far down", *there)
        united(*mainland)
        until(lambda: following(cut_off) is None)
        with mainland[1].connect(exclusive=True) as one, mainland[1].connect(exclusive=True) as other:
            assert all(map(works, (one, other)))
        job = f"import opfarm; print(opfarm.connect('{cut_off.address}', exclusive=True, wait=40).device.host)"
        assert subprocess.check_output([*there, sys.executable, "-c", job], text=True).strip() == cut_off.address
        with pytest.raises(opfarm.SessionLost):
            works(stranded)
        ip("link set far up", *there)
        with mainland[0].connect(labels={"side": "far"}, wait=PATIENCE) as session:
            assert works(session)
        assert cut_off.double_grants() == []
