"""Who gets a socket pipeline, and where."""

import contextlib
import secrets
import threading

import grpc
import pytest

from opfarm import _transport
from pool.farm import NO_PROXY, works
from raw import RawSession
from servers import PATIENCE, until

SOCKETS = pytest.mark.parametrize("way", ["shared-memory", "tcp"])


def is_turned_away(connection):
    with contextlib.suppress(ConnectionError):
        return connection.recvmsg(100, 100)[:2] == (b"", [])
    return True


@SOCKETS
def test_a_wrong_secret_gets_nothing_and_does_not_use_up_the_invitation(raw, way):
    with RawSession(raw.channel) as other:
        invitation, anothers = raw.invite(way), other.invite(way)
        right = invitation.client_secret
        for wrong in (anothers.client_secret, invitation.server_secret, right[:-1] + bytes([right[-1] ^ 1]), right[:1]):
            (stranger := raw.knock(invitation)).send(wrong)
            assert is_turned_away(stranger)
        assert raw.accept(invitation).ask(get_usage={}).HasField("usage")


@SOCKETS
def test_an_invitation_serves_once_and_a_session_gets_one(raw, way):
    raw.accept(invitation := raw.invite(way))
    with pytest.raises(ConnectionRefusedError):
        raw.knock(invitation)
    with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
        raw.invite(way)


@SOCKETS
def test_an_invitation_that_is_not_taken_up_ends_with_its_session(rigged, monkeypatch, way):
    monkeypatch.setattr("opfarm_server.services.invitations._JOINING_SECONDS", 2 * PATIENCE)
    before = set(threading.enumerate())
    with grpc.insecure_channel(rigged.address, NO_PROXY) as channel, RawSession(channel) as session:
        session.invite(way)
        (waiting,) = (each for each in set(threading.enumerate()) - before if each.name == "opfarm-pipeline")
    until(lambda: not waiting.is_alive())


@pytest.mark.parametrize(
    "asked",
    [
        {"network": "elsewhere", "share_memory": True},
        {"addresses": ["127.0.0.2"]},
        {"addresses": ["0.0.0.0"]},
        {"addresses": ["nonsense"]},
        {"addresses": []},
    ],
)
def test_a_server_opens_no_socket_where_it_does_not_listen_or_the_client_cannot_be(raw, asked):
    with pytest.raises(grpc.RpcError, match="ABORTED"):
        raw.invite("tcp", **asked)


@SOCKETS
def test_a_client_trusts_no_socket_that_lacks_the_servers_secret(cpu_server, monkeypatch, way):
    check = _transport._check
    monkeypatch.setattr(_transport, "_check", lambda secret, invitation: check(secrets.token_bytes(32), invitation))
    with cpu_server.connect(transport="tcp" if way == "tcp" else None) as session:
        assert session.transport == "grpc"
        assert works(session)
