"""What the registry, the leader and the client make of stale news, in simulated time."""

from contextlib import ExitStack

import pytest

from cluster.simulation import MemoryEtcd
from opfarm import _queueing
from opfarm._channel import Route
from opfarm_proto.errors import PoolTimeout, SessionLost, Unavailable
from opfarm_proto.v1 import cluster_pb2 as pb
from opfarm_proto.v1.pool_pb2 import Device, Holder, OpenSessionRequest, Redirect
from opfarm_server.cluster.leader import Leader
from opfarm_server.cluster.registry import Registry


class FailingEtcd(MemoryEtcd):
    away, now = False, 0

    def grant(self, seconds):
        if self.away:
            raise Unavailable("away")
        return super().grant(seconds)

    def wipe(self):
        self.expire("", 1000)

    def host(self, soc):
        return Registry(self, "pool", f"{soc}:1", lambda: [Device(backend="cpu", soc=soc)], lambda: self.now)


def test_the_first_host_back_after_a_long_outage_still_expects_the_others():
    etcd = FailingEtcd()
    first, other = etcd.host("a2"), etcd.host("950")
    for registry in (other, first):
        registry.step()
    etcd.wipe()
    etcd.now = 3600
    first.step()
    assert (first.members, len(first.recent)) == (["a2:1"], 2)


def test_a_host_that_started_without_etcd_rules_nothing_out_until_the_others_can_have_returned():
    etcd = FailingEtcd()
    late, etcd.away = etcd.host("a2"), True
    late.step()
    etcd.away, etcd.now = False, 1
    late.step()
    assert (late.members, late.recent) == (["a2:1"], None)
    etcd.now = 11
    late.step()
    assert len(late.recent) == 1


def test_records_that_were_deleted_are_written_again():
    etcd = FailingEtcd()
    registry = etcd.host("a2")
    registry.step()
    etcd.keys, etcd.writes = {}, etcd.writes + 1
    for _ in range(2):
        registry.step()
    assert (registry.members, len(etcd.keys)) == (["a2:1"], 2)


@pytest.mark.parametrize(
    ("avoid", "released", "served"), [([], 0.1, True), ([], 1, False), (["far:1"], 3, True), (["far:1"], 5, False)]
)
def test_a_quota_is_not_charged_for_a_device_that_is_about_to_be_given_back(avoid, released, served):
    leader, request = Leader([], 0), OpenSessionRequest(holder=Holder(token="job"), avoid=avoid)
    leader.hear("far:1", pb.News(devices=pb.News.Devices(taken={"job": 1})), 0)
    devices = pb.News.Devices(offers=[pb.News.Offer(device=Device(host="near:1"), places=1)])
    mails = [
        leader.hear("near:1", pb.News(devices=devices, joined=[pb.Waiter(id=1, request=request, max_devices=1)]), 0),
        leader.tick(released),
        leader.hear("far:1", pb.News(devices=pb.News.Devices()), released),
    ]
    orders = [mail["near:1"] for mail in mails if "near:1" in mail]
    assert sum(len(each.proposals) for each in orders) == served
    assert sum(word.HasField("error") for each in orders for word in each.words) == (not served)


def test_a_host_whose_tickets_never_work_is_passed_over(monkeypatch):
    claims = []

    def ask(undo, route, request, name, patience):
        if request.ticket:
            claims.append(route.address)
            raise SessionLost("the ticket has expired")
        if request.avoid or len(claims) > 10:
            raise PoolTimeout("no device came free")
        return Redirect(address="far:1", ticket="ticket")

    monkeypatch.setattr(_queueing, "_ask", ask)
    with pytest.raises(PoolTimeout, match="one was granted at far:1"):
        _queueing.acquire(ExitStack(), [Route("near:1")], OpenSessionRequest(wait=600), None)
    assert claims == ["far:1"] * 2
