"""Three hosts as one pool."""

import json

import grpc
import pytest

import opfarm
from cluster.hosts import Hosts, free_port, queue
from opfarm_proto.v1 import pool_pb2 as pb
from pool.farm import opfarm_command, works
from servers import PATIENCE, until
from standin import StandIn


def test_any_host_gives_every_device_once_and_etcd_is_not_written(shared_hosts, trio):
    revision = shared_hosts[0].revision()
    sessions = [trio[1].connect(exclusive=True) for _ in trio]
    assert sorted(session.device.host for session in sessions) == sorted(host.address for host in trio)
    assert all(map(works, sessions))
    with pytest.raises(opfarm.PoolTimeout, match="place 1"):
        trio[2].connect(wait=0)
    for session in sessions:
        session.close()
    assert shared_hosts[0].revision() == revision


def test_labels_choose_the_host(trio):
    with trio[0].connect(labels={"n": "2"}) as session:
        assert session.device.labels == {"n": "2", "host": trio[2].address}
    for wanted in ({"labels": {"n": "3"}}, {"soc": "950"}, {"backend": "ascend"}):
        with pytest.raises(opfarm.ImpossibleRequest, match="this pool has 3"):
            trio[0].connect(**wanted)


def test_waiters_at_different_hosts_are_served_by_priority_and_then_arrival(trio):
    wanted = {"labels": {"n": "0"}}
    session = trio[0].connect(exclusive=True, **wanted)
    asked = [(2, 0), (0, 0), (1, 5), (1, 0), (2, 5)]
    futures = [queue(trio[0], trio[host].connect, priority=priority, **wanted) for host, priority in asked]
    for turn in (2, 4, 0, 1, 3):
        session.close()
        session = futures[turn].result(PATIENCE)
    session.close()


def test_a_caller_that_cannot_follow_a_redirect_waits_for_the_host_that_it_asked(trio):
    with trio[1].connect(exclusive=True, labels={"n": "1"}):
        updates = trio[1].stub.OpenSession(pb.OpenSessionRequest(), timeout=PATIENCE)
        assert next(update for update in updates if update.queued.place or not update.HasField("queued")).queued.place
    assert next(update.grant for update in updates if update.HasField("grant")).device.host == trio[1].address
    updates.cancel()


def test_a_ticket_works_once_and_an_unused_one_frees_its_device(trio):
    def ticket():
        request = pb.OpenSessionRequest(redirects=True, exclusive=True, labels={"n": "2"})
        return list(trio[0].stub.OpenSession(request, timeout=PATIENCE))[-1].redirect.ticket

    unused, used = ticket(), ticket()
    held = trio[2].stub.OpenSession(pb.OpenSessionRequest(ticket=used), timeout=PATIENCE)
    assert next(held).HasField("grant")
    for stale in (unused, used):
        with pytest.raises(grpc.RpcError, match="expired"):
            next(trio[2].stub.OpenSession(pb.OpenSessionRequest(ticket=stale), timeout=PATIENCE))
    held.cancel()


def test_status_drain_and_evict_cover_the_pool(trio):
    session = trio[0].connect(labels={"n": "2"})
    status = json.loads(trio[1].run("status", "--json").stdout)
    assert {host["address"]: host["leader"] for host in status["hosts"]} == {h.address: h is trio[0] for h in trio}
    assert [lease["host"] for lease in status["holders"]] == [trio[2].address]
    assert all(host.address in trio[1].run("status", COLUMNS="200").stdout for host in trio[2:])

    assert "still held: 1" in trio[0].run("drain", "--host", trio[2].address).stdout
    assert [each.device.host for each in trio[1].status().devices if each.drained] == [trio[2].address]
    assert trio[1].run("drain", "--all").returncode == 0
    assert all(each.drained for each in trio[0].status().devices)
    assert works(session)

    assert trio[1].run("evict", status["holders"][0]["id"]).returncode == 0
    with pytest.raises(opfarm.SessionLost, match="owner"):
        until(lambda: not works(session))


def test_an_evicted_waiter_does_not_come_back_through_another_host(trio):
    with trio[0].connect(exclusive=True, labels={"n": "0"}):
        waiter = queue(trio[0], opfarm.connect, f"{trio[1].address},{trio[2].address}", labels={"n": "0"})
        assert trio[0].run("evict", trio[0].status().queue[0].id).returncode == 0
        with pytest.raises(opfarm.PoolTimeout, match="owner"):
            waiter.result(PATIENCE)


def test_a_host_that_a_waiter_has_reached_is_not_passed_over(trio):
    request = pb.OpenSessionRequest(avoid=[trio[1].address], wait=5)
    updates = trio[1].stub.OpenSession(request, timeout=PATIENCE)
    assert any(update.HasField("grant") for update in updates)
    updates.cancel()


def test_a_dead_address_among_the_targets_is_passed_over(trio):
    with opfarm.connect(f"127.0.0.1:{free_port()}, {trio[1].address}") as session:
        assert works(session)


def test_a_leased_command_gets_the_cards_of_the_host_that_it_asked(trio):
    assert trio[1].run("lease", "--", "true").returncode == 0
    assert [bool([e for e in host.events("grant") if e["kind"] == "cards"]) for host in trio] == [False, True, False]
    assert "could ever give 2 cards" in trio[1].run("lease", "--cards", "2", "--", "true").stderr


def test_records_have_a_format_and_others_are_ignored(shared_hosts, trio):
    etcd = shared_hosts[0]
    assert [record["format"] for record in etcd.records("/opfarm/default/hosts/").values()] == [1, 1, 1]
    old = '{"format": 1, "address": "127.0.0.1:1", "devices": [{"backend": "cpu", "soc": "910", "memory": "64"}]}'
    for key, value in {"a": old, "b": old.replace(": 1,", ": 2,").replace("910", "950"), "c": "[", "d": "[]"}.items():
        etcd.call("kv/put", key=f"/opfarm/default/kinds/{key}", value=value)
    with pytest.raises(opfarm.PoolTimeout):
        trio[0].connect(soc="910", wait=0)
    with pytest.raises(opfarm.ImpossibleRequest):
        trio[0].connect(soc="950")
    etcd.call("kv/deleterange", key="/opfarm/default/kinds/a", range_end="/opfarm/default/kinds/e")
    until(lambda: trio[0].status() and is_impossible(trio[0], soc="910"))


def is_impossible(host, **wanted):
    with pytest.raises((opfarm.PoolTimeout, opfarm.ImpossibleRequest)) as raised:
        host.connect(wait=0, **wanted)
    return raised.type is opfarm.ImpossibleRequest


def test_a_cpu_host_cannot_join_a_pool_of_cards_but_can_have_its_own(shared_hosts, tmp_path):
    with Hosts(shared_hosts[0], "cards") as cards:
        host = cards.add(cann=StandIn(tmp_path))
        flags = ("serve", "--backend", "cpu", "--listen", "127.0.0.1:0", "--etcd", cards.etcd.url, "--pool", "cards")
        refused = opfarm_command(*flags)
        assert (refused.returncode, "has 'ascend' devices" in refused.stderr) == (3, True)
        assert [each.address for each in host.status().hosts] == [host.address]
        with host.connect(labels={"cann": "8.5.0"}) as session:
            assert session.device.backend == "ascend"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--etcd http://127.0.0.1:1 --advertise 0.0.0.0:50051", "nobody can dial"),
        ("--etcd http://etcd.invalid:2379", "is loopback, but etcd is not"),
        ("--etcd 127.0.0.1:1", "not an etcd URL"),
        ("--advertise 127.0.0.1:5", "need --etcd"),
        ("--labels host=x", "set by opfarm itself"),
    ],
)
def test_settings_that_cannot_work_are_refused(flags, cause):
    result = opfarm_command("serve", "--backend", "cpu", "--listen", "127.0.0.1:0", *flags.split())
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
