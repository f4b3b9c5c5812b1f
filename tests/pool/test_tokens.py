"""A pool with TLS and tokens. Its token file starts as one in format 1, which every release must read."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest
from grpc_reflection.v1alpha import reflection_pb2

import opfarm
from opfarm_proto import tokens
from opfarm_proto.v1 import pool_pb2, runtime_pb2, worker_pb2
from pool.farm import NO_PROXY, Farm, bearer, opfarm_command, works
from raw import RawSession
from servers import PATIENCE, until

FORMAT_1 = Path(__file__).with_name("tokens_format_1.json")
ADMIN, USER = "example-ops", "example-ci"
METHODS = [
    f"/{service.full_name}/{method.name}"
    for module in (pool_pb2, runtime_pb2, worker_pb2, reflection_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
]


def certificate(folder):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=pool -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", "key", "-out", "cert"], cwd=folder, check=True, capture_output=True)
    return folder / "cert"


@pytest.fixture(scope="module")
def shared_guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    file, ca = Path(shutil.copy(FORMAT_1, folder)), certificate(folder)
    with Farm("0-1", "--tokens", file, "--tls-cert", ca, "--tls-key", folder / "key", token=ADMIN, ca=ca) as farm:
        farm.file = file
        yield farm


@pytest.fixture
def guarded(shared_guarded, monkeypatch):
    monkeypatch.setenv("OPFARM_CA", str(shared_guarded.ca))
    monkeypatch.setenv("OPFARM_TOKENS", str(shared_guarded.file))
    with shared_guarded.borrowed():
        yield shared_guarded


def outcome(channel, method, metadata=()):
    call = channel.stream_stream(method)(iter([b""]), metadata=metadata, timeout=PATIENCE)
    return call.code() if next_or_error(call) else grpc.StatusCode.OK


def next_or_error(call):
    try:
        next(call)
    except grpc.RpcError as failure:
        return failure
    call.cancel()
    return None


def ports_of(pid):
    process = psutil.Process(pid)
    connections = getattr(process, "net_connections", None) or process.connections
    return {each.laddr.port for each in connections() if each.status == psutil.CONN_LISTEN}


def test_only_health_answers_without_a_token_on_any_port(guarded):
    call = guarded.stub.OpenSession(pool_pb2.OpenSessionRequest(), metadata=bearer(USER))
    grant = next(call).grant
    session = [("opfarm-session", grant.session_id)]
    (inner,) = ports_of(guarded.device(grant.device.index).worker_pid) - {int(grant.endpoint[1:])}
    with (
        guarded.channel_to(f"127.0.0.1{grant.endpoint}") as worker,
        grpc.insecure_channel(f"127.0.0.1:{inner}", NO_PROXY) as control,
    ):
        for channel in (guarded.channel, worker, control):
            for wrong in ([], bearer(""), bearer("guess"), bearer(tokens.digest(USER))):
                codes = {outcome(channel, method, session + wrong) for method in METHODS}
                assert codes == {grpc.StatusCode.UNAUTHENTICATED}
            assert outcome(channel, "/grpc.health.v1.Health/Check") == grpc.StatusCode.OK
            assert outcome(channel, "/opfarm.v1.Runtime/GetUsage", session + bearer(USER)) == grpc.StatusCode.OK
            assert outcome(channel, "/opfarm.v1.Worker/Check", bearer(ADMIN)) == grpc.StatusCode.UNAUTHENTICATED
    for address in (guarded.address, f"127.0.0.1{grant.endpoint}"):
        with grpc.insecure_channel(address, NO_PROXY) as clear:
            assert outcome(clear, "/grpc.health.v1.Health/Check") == grpc.StatusCode.UNAVAILABLE
    call.cancel()


def test_a_certificate_from_another_authority_is_not_trusted(guarded, tmp_path):
    with pytest.raises(opfarm.Unavailable, match="check OPFARM_CA"):
        guarded.connect(token=USER, ca=certificate(tmp_path))


def test_a_token_caps_priority_devices_and_memory(guarded):
    for excess in ({"priority": 6}, {"memory": "2MiB"}):
        with pytest.raises(opfarm.QuotaExceeded, match="'ci' allows"):
            guarded.connect(token=USER, **excess)
    with guarded.connect(token=USER, priority=5) as session:
        with pytest.raises(opfarm.QuotaExceeded):
            session.empty(2 << 20, "uint8")
        guarded.drain()
        waiter = guarded.queue(token=USER)
        with pytest.raises(opfarm.QuotaExceeded, match="has 2 already"):
            guarded.connect(token=USER)
    guarded.drain(undo=True)
    waiter.result(PATIENCE).close()


def test_only_an_admins_token_drains_and_evicts(guarded):
    for method in ("Drain", "EndLease"):
        assert outcome(guarded.channel, f"/opfarm.v1.Pool/{method}", bearer(USER)) == grpc.StatusCode.UNAUTHENTICATED
    assert guarded.run("drain", OPFARM_TOKEN=ADMIN).returncode == 0
    assert not guarded.status().serving


@pytest.mark.parametrize(("asked", "got"), [(None, "shared-memory"), ("tcp", "grpc"), ("grpc", "grpc")])
def test_with_tls_no_tensor_travels_on_a_plain_socket(guarded, asked, got):
    data = np.arange(200_000, dtype="int32")
    with guarded.connect(token=USER, transport=asked) as session:
        assert session.transport == got
        assert np.array_equal(session.upload(data).numpy(), data)


def test_a_server_with_tls_refuses_a_client_that_asks_for_a_plain_socket(guarded):
    with RawSession(guarded.channel, bearer(USER)) as raw, pytest.raises(grpc.RpcError, match="ABORTED"):
        raw.invite("tcp")


@pytest.mark.parametrize("way", ["shared-memory", "grpc"])
def test_a_token_is_added_and_revoked_live_and_is_written_nowhere(guarded, monkeypatch, way):
    monkeypatch.setenv("OPFARM_TRANSPORT", way)
    secret = opfarm_command("token", "add", "new").stdout.strip()
    with guarded.connect(token=secret) as session, guarded.connect(token=USER) as other:
        assert works(session)
        assert [lease.holder.token for lease in guarded.status().holders] == ["new", "ci"]
        server = psutil.Process(guarded.process.pid)
        listed = [str((each.cmdline(), each.environ())) for each in (server, *server.children())]
        assert opfarm_command("token", "revoke", "new").returncode == 0
        with pytest.raises(opfarm.TokenRefused, match="does not know"):
            guarded.connect(token=secret)
        with pytest.raises(opfarm.TokenRefused, match="was revoked"):
            until(lambda: not works(session))
        assert works(other)
    for text in (guarded.log, guarded.file.read_text(), *listed):
        assert not any(token in text for token in (secret, USER, ADMIN))


def test_a_damaged_file_lets_nobody_in_and_ends_no_running_job(guarded):
    good = guarded.file.read_text()
    with guarded.connect(token=USER) as session:
        guarded.file.write_text(good[:100])
        until(lambda: "until it is mended" in guarded.log)  # The check for revoked tokens has read it.
        with pytest.raises(opfarm.TokenRefused):
            guarded.connect(token=USER)
        guarded.file.write_text(good)
        guarded.connect(token=USER).close()
        assert works(session)


def test_a_passing_failure_to_read_the_file_does_not_lock_everyone_out(tmp_path):
    file = tokens.TokenFile(Path(shutil.copy(FORMAT_1, tmp_path)))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        assert file.current() is None
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert tokens.digest(USER) in file.current()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"format": 1', '"format": 2'),
        ('"user"', '"root"'),
        ("1048576", '"1M"'),
        ("1048576", "0"),
        ("1048576", "9" * 30),
    ],
)
def test_a_file_that_was_edited_wrongly_is_refused(tmp_path, old, new):
    (file := tmp_path / "tokens").write_text(FORMAT_1.read_text().replace(old, new))
    with pytest.raises(opfarm.InvalidArgument, match="cannot be read"):
        tokens.read(file)


def test_a_new_token_file_is_for_its_owner_alone(tmp_path):
    secret = tokens.add(file := tmp_path / "tokens", tokens.Token("first"))
    assert os.stat(file).st_mode & 0o077 == 0
    assert secret not in file.read_text()
