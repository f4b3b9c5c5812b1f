import os
import signal
import socket
import subprocess

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

import opfarm
from opfarm_server.settings import Settings
from servers import OPFARM, PATIENCE, ServerProcess, endless_operands, python


def run(*arguments):
    return subprocess.run([*OPFARM, *arguments], capture_output=True, text=True, timeout=PATIENCE)


def test_standard_health_and_reflection_answer(server):
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        requests = [{"list_services": ""}, {"file_containing_symbol": "opfarm.v1.Runtime"}]
        listed, described = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(
            reflection_pb2.ServerReflectionRequest(**request) for request in requests
        )
    assert health.status == health.SERVING
    assert {"opfarm.v1.Pool", "opfarm.v1.Runtime"} <= {entry.name for entry in listed.list_services_response.service}
    assert b"GetWorkspaceSize" in described.file_descriptor_response.file_descriptor_proto[0]


def test_health_exits_with_0_only_for_a_server(server):
    assert run("health", server.address).returncode == 0
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert run("health", f"127.0.0.1:{closed.getsockname()[1]}", "--wait", "0.1").returncode == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["health", ""], "empty"),
        (["serve", "--listen", "127.0.0.1:0", "--soc", "a9"], "a9"),
        (["serve", "--listen", "127.0.0.1:0", "--backend", "cpu", "--memory", "lots"], "lots"),
        (["serve", "--listen", "127.0.0.1:70000"], "70000"),
    ],
)
def test_bad_usage_exits_with_2(arguments, cause):
    result = run(*arguments)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_taken_port_exits_with_3(cpu_server):
    result = run("serve", "--backend", "cpu", "--listen", cpu_server.address)
    assert result.returncode == 3
    assert "taken" in result.stderr


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "localhost.example:1"])
def test_an_address_beyond_loopback_needs_insecure(address):
    with pytest.raises(opfarm.InvalidArgument, match="--insecure"):
        Settings(address).check()
    Settings(address, insecure=True).check()


def test_variables_stand_in_for_flags():
    server = ServerProcess(env=os.environ | {"OPFARM_BACKEND": "cpu", "OPFARM_SOC": "910", "OPFARM_MEMORY": "3MiB"})
    try:
        with server.connect() as session:
            assert (session.device.soc, session.device.memory) == ("910", 3 << 20)
    finally:
        server.stop()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_a_server_stopped_during_a_long_kernel_leaves_no_call_hanging(disposable_cpu_server, number, code):
    server = disposable_cpu_server
    with server.connect() as session:
        operands = endless_operands(session)
        future = session.submit("aclnnPrecisionCompare", *operands)
        with pytest.raises(opfarm.WaitTimeout):
            session.synchronize(timeout=0.1)
        server.process.send_signal(number)
        assert server.process.wait(PATIENCE) == code
        for call in (future.result, operands[0].numpy, session.usage):
            with pytest.raises(opfarm.SessionLost):
                call()
    assert "Traceback" not in server.log


def test_sigterm_stops_a_server_whose_main_thread_holds_a_lock():
    code = """
        import signal, sys, threading
        from opfarm._cli import main

        def profile(frame, event, argument):
            if event == "call" and frame.f_code is threading.Condition.wait.__code__ and frame.f_locals["timeout"]:
                sys.setprofile(None)
                signal.raise_signal(signal.SIGTERM)

        sys.setprofile(profile)
        main()
    """
    with python(code, "serve", "--backend", "cpu", "--listen", "127.0.0.1:0") as server:
        assert server.wait(PATIENCE) == 0
