"""TLS and tokens on every hop."""

import subprocess

import grpc
import pytest

import opfarm
from cluster.hosts import EtcdServer, Hosts, following, united
from opfarm_proto import tokens
from opfarm_proto.v1 import cluster_pb2, pool_pb2
from opfarm_proto.v1.cluster_pb2_grpc import ClusterStub
from opfarm_server.cluster.clock import PoolClock
from pool.farm import bearer, works
from servers import PATIENCE, until


def certificate(folder, name):
    pair = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /O=tests"
    names = ("-addext", "subjectAltName=IP:127.0.0.1")
    subprocess.run([*command.split(), *names, "-out", pair[0], "-keyout", pair[1]], check=True, capture_output=True)
    return pair


@pytest.mark.slow
def test_tokens_and_tls_hold_between_hosts_and_a_token_goes_to_no_host_that_was_not_named(tmp_path):
    ours, theirs, of_etcd = (certificate(tmp_path, name) for name in ("ours", "theirs", "etcd"))
    file, peer = tmp_path / "tokens.json", tmp_path / "peer.token"
    peer.write_text(admin := tokens.add(file, tokens.Token("hosts", "admin")))
    user = tokens.add(file, tokens.Token("job", max_devices=2))
    etcd = EtcdServer(tmp_path, tls=of_etcd).start()
    flags = ("--tokens", file, "--peer-token", peer, "--etcd-ca", of_etcd[0])
    flags += ("--etcd-cert", of_etcd[0], "--etcd-key", of_etcd[1])

    with Hosts(etcd) as hosts:
        hosts.callback(etcd.stop)

        def add(pair, label, *more):
            tls = ("--tls-cert", pair[0], "--tls-key", pair[1], "--labels", f"n={label}")
            return hosts.add(*flags, *tls, *more, devices="0-1", token=admin, ca=pair[0])

        first, second = add(ours, 0), add(ours, 1)
        united(first, second)
        as_user = {"token": user, "ca": ours[0], "labels": {"n": "1"}}
        sessions = [first.connect(**as_user, transport=each) for each in ("grpc", "shared-memory")]
        assert all(map(works, sessions))
        assert {event["token"] for event in second.events("grant")} == {"job"}
        with pytest.raises(opfarm.QuotaExceeded, match="has 2 already"):
            first.connect(**as_user)

        hello = [cluster_pb2.News(address=second.address)]
        for metadata in ((), bearer(user)):
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                next(ClusterStub(first.channel).Follow(iter(hello), metadata=metadata, timeout=PATIENCE))
        request = pool_pb2.OpenSessionRequest(redirects=True, labels={"n": "1"})
        ticket = list(first.stub.OpenSession(request, **first.admin))[-1].redirect.ticket
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            second.stub.GetStatus(pool_pb2.GetStatusRequest(), metadata=bearer(ticket))
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            next(second.stub.OpenSession(pool_pb2.OpenSessionRequest(), metadata=bearer(ticket)))

        # It is in etcd and follows the leader, but neither the other hosts nor the client trust its certificate.
        stranger = add(theirs, 2, "--tls-ca", ours[0])
        until(lambda: following(stranger))
        assert "does not answer" in next(h.trouble for h in first.status().hosts if h.address == stranger.address)
        with pytest.raises(opfarm.PoolTimeout, match=f"one was granted at {stranger.address}, but"):
            first.connect(token=admin, ca=ours[0], labels={"n": "2"}, wait=1)

        tokens.revoke(file, "job")
        for session in sessions:
            with pytest.raises(opfarm.TokenRefused, match="revoked"):
                until(lambda session=session: not works(session))
        assert not any(secret in host.log for host in hosts.all for secret in (user, admin))


def test_a_place_in_the_queue_cannot_be_forged_or_borrowed():
    clock = PoolClock("shared")
    receipt = clock.receipt(1234, "job")
    assert PoolClock("shared").arrival(receipt, "job") == 1234
    before = clock.now()
    assert clock.arrival(receipt.replace("1234", "1233", 1), "job") >= before
    assert clock.arrival(receipt, "another") >= before
    assert PoolClock("other").arrival(receipt, "job") > 1234
    clock.hear(before + 61 * 10**9)
    assert clock.arrival(receipt, "job") > before
