"""What a server listens on, and who gets what through it."""

import socket
import sys
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest

import opfarm
from networks import Forwarder, off_the_network
from opfarm_proto.machine import owner_secret_file
from pool.farm import opfarm_command
from servers import OPFARM


@pytest.mark.parametrize("flags", ["--listen 0.0.0.0:0 --tokens x", "--listen 127.0.0.1:0 --metrics 0.0.0.0:0"])
def test_an_open_address_needs_tls_and_tokens_or_insecure(flags):
    result = off_the_network(*OPFARM, "serve", *flags.split())
    assert (result.returncode, "--insecure" in result.stderr) == (2, True)


EAVESDROP = """
import fcntl, os, socket, struct, threading, opfarm
with socket.socket() as any_socket:  # Bring loopback up, and give it an address that is not a loopback one.
    fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))
    fcntl.ioctl(any_socket, 0x8916, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, bytes([192, 0, 2, 1])))
os.environ["no_grpc_proxy"] = "192.0.2.1"
with socket.create_server(("192.0.2.1", 50051)) as listener:
    threading.Thread(target=lambda: opfarm.connect("192.0.2.1", token="secret"), daemon=True).start()
    print(listener.accept()[0].recv(2).hex(), flush=True)
    os._exit(0)
"""


def test_a_token_leaves_the_machine_only_inside_tls():
    result = off_the_network(sys.executable, "-c", EAVESDROP)
    assert result.stdout == "1603\n", result.stderr  # A TLS handshake.


def test_without_tokens_only_the_servers_own_user_is_an_admin(farm, tmp_path):
    secret = owner_secret_file(farm.address)
    assert secret.stat().st_mode & 0o077 == secret.parent.stat().st_mode & 0o077 == 0
    for stranger in (farm.run("drain", XDG_STATE_HOME=str(tmp_path)), farm.run("evict", 1, OPFARM_TOKEN="guess")):
        assert (stranger.returncode, "own user" in stranger.stderr) == (3, True)
    assert farm.status().serving


@pytest.mark.parametrize(
    "flags",
    [
        "--listen 127.0.0.1:{}",
        "--listen 127.0.0.1:0 --metrics 127.0.0.1:{}",
        "--listen 127.0.0.1:0 --worker-ports 0,{}",
    ],
)
def test_a_taken_port_is_an_error(flags):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        result = opfarm_command("serve", "--backend", "cpu", "--devices", "0-1", *flags.format(port).split())
    assert (result.returncode, f"127.0.0.1:{port}" in result.stderr) == (3, True)


def test_four_devices_work_through_one_forwarded_port(farm):
    with Forwarder(farm.address) as forwarder, ExitStack() as stack:
        connect = partial(opfarm.connect, forwarder.address, exclusive=True, transport="grpc")
        sessions = [stack.enter_context(connect()) for _ in range(4)]
        assert [session.device.index for session in sessions] == [0, 1, 2, 3]
        for index, session in enumerate(sessions):
            data = np.arange(2 << 20, dtype="int32") + index
            assert np.array_equal(session.upload(data).numpy(), data)
            with pytest.raises(opfarm.OperatorError):
                session.eq([1, 2], [1, 2, 3])
        assert min(forwarder.sent, forwarder.received) > 4 * data.nbytes


def test_tensors_go_straight_to_a_worker_that_can_be_reached(transport, farm):
    data = np.arange(1 << 20, dtype="int32")
    with Forwarder(farm.address, "127.0.0.1") as forwarder, opfarm.connect(forwarder.address) as session:
        assert session.transport == transport
        assert np.array_equal(session.upload(data).numpy(), data)
        assert forwarder.sent + forwarder.received < data.nbytes // 100
