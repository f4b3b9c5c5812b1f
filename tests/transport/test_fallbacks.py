"""Which transport a session gets, and that it says so. tests/pool/test_tokens.py has the cases with TLS."""

import os
import sys
import textwrap
from pathlib import Path

import pytest

import opfarm
from networks import Forwarder, off_the_network
from pool.farm import Farm, works


def got(address, **options):
    with opfarm.connect(address, **options) as session:
        assert works(session)
        return session.transport


def test_one_host_shares_memory_unless_the_argument_or_else_the_variable_says_otherwise(cpu_server, monkeypatch):
    assert got(cpu_server.address) == got(None) == "shared-memory"
    monkeypatch.setenv("OPFARM_TRANSPORT", "grpc")
    assert got(cpu_server.address) == "grpc"
    assert got(cpu_server.address, transport="tcp") == "tcp"
    assert got(cpu_server.address, transport="auto") == "shared-memory"
    with pytest.raises(opfarm.InvalidArgument, match="shared-memory, tcp, grpc"):
        cpu_server.connect(transport="shm")


def test_a_port_forwarded_from_another_address_leads_to_no_plain_socket(cpu_server):
    with Forwarder(cpu_server.address) as forwarder:
        assert got(forwarder.address) == "shared-memory"
        assert got(forwarder.address, transport="tcp") == "grpc"


def test_a_server_with_worker_ports_opens_no_others():
    with Farm("0", "--worker-ports", "0") as farm:
        assert got(farm.address) == "shared-memory"
        assert got(farm.address, transport="tcp") == "grpc"


TWO_NETWORKS = """
    import subprocess, sys, opfarm
    from networks import Forwarder
    from servers import ServerProcess
    from transport.test_fallbacks import got

    def ip(words, *prefix):
        subprocess.run([*prefix, "ip", *words.split()], check=True)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-n", "sh", "-c", "echo; exec cat"], **pipes) as island:
        island.stdout.readline()
        there = ("nsenter", f"--net=/proc/{island.pid}/ns/net")
        ip(f"link add near type veth peer name far netns {island.pid}")
        for name, address, prefix in (("near", "10.77.0.1", ()), ("far", "10.77.0.2", there)):
            for words in (f"addr add {address}/24 dev {name}", f"link set {name} up", "link set lo up"):
                ip(words, *prefix)
        server = ServerProcess("--backend", "cpu", "--insecure", "--listen", "0.0.0.0:0", prefix=there)
        try:
            address = server.address.replace("0.0.0.0", "10.77.0.2")
            print(got(address), got(address, transport="grpc"))
            for host in ("127.0.0.1", "10.77.0.1"):  # As a container's port is published.
                with Forwarder(address, host) as forwarder:
                    print(got(forwarder.address))
            try:
                got(address, transport="shared-memory")
            except opfarm.Unavailable as error:
                print("no memory can be shared" in str(error))
        finally:
            server.stop()
"""


def test_another_network_namespace_gets_tcp_or_through_a_forwarded_port_grpc():
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    env["PYTHONPATH"] = str(Path(__file__).parents[1])
    result = off_the_network(sys.executable, "-c", textwrap.dedent(TWO_NETWORKS), env=env)
    assert result.stdout.split() == ["tcp", "grpc", "grpc", "grpc", "True"], result.stderr
