import pytest

from cluster.hosts import EtcdServer, Hosts
from servers import until


@pytest.fixture(scope="module")
def shared_hosts(tmp_path_factory):
    etcd = EtcdServer(tmp_path_factory.mktemp("etcd")).start()
    with Hosts(etcd) as hosts:
        hosts.callback(etcd.stop)
        yield etcd, hosts.add_three()


@pytest.fixture
def trio(shared_hosts):
    """Three hosts of one device each. The first leads."""
    yield shared_hosts[1]
    for host in shared_hosts[1]:
        host.drain(undo=True)
    until(shared_hosts[1][0].is_idle)
    check(shared_hosts[1])


@pytest.fixture
def hosts(tmp_path):
    """An empty pool, with an etcd of its own."""
    etcd = EtcdServer(tmp_path).start()
    with Hosts(etcd) as hosts:
        hosts.callback(etcd.stop)
        yield hosts
        check(hosts.all)


def check(hosts):
    for host in hosts:
        assert host.double_grants() == []
        assert "Traceback" not in host.log
