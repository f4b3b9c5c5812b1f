"""The leader and the registry on their own, in simulated time."""

import pytest

from cluster.simulation import MemoryEtcd, Simulation
from opfarm_proto.v1.pool_pb2 import Device
from opfarm_server.cluster.registry import Registry


@pytest.mark.slow
def test_a_hundred_hosts_stay_busy_and_a_grant_costs_no_more_than_with_ten():
    small, large = Simulation(10, 200).run(20, 100), Simulation(100, 2000).run(20, 10)
    assert min(small.utilisation, large.utilisation) >= 0.95
    assert large.messages_per_grant <= 1.1 * small.messages_per_grant
    assert large.etcd_writes_per_grant == small.etcd_writes_per_grant == 0


@pytest.mark.parametrize("wiped", [False, True])
def test_a_kind_of_device_is_remembered_for_five_minutes_after_its_last_host(wiped):
    etcd, now = MemoryEtcd(), [0]
    stayer, goer = (
        Registry(etcd, "pool", f"{soc}:1", lambda soc=soc: [Device(backend="cpu", soc=soc)], lambda: now[0])
        for soc in ("a2", "950")
    )
    for registry in (stayer, goer, stayer):
        registry.step()
    for seconds, members, kinds in ((5, 2, 2), (10, 1, 2), (299, 1, 2), (310, 1, 1)):
        now[0] = seconds
        etcd.expire("950:1", 1000 if wiped and seconds > 5 else seconds)
        stayer.step()
        assert (len(stayer.members), len(stayer.recent)) == (members, kinds)
