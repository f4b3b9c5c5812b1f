"""Who may call an operator that opfarm does not know, and what such an operator can cost others."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest

import opfarm
from opfarm_proto.v1 import pool_pb2, runtime_pb2_grpc
from opfarm_proto.v1 import runtime_pb2 as pb
from pool.farm import Farm, opfarm_command, works
from servers import PATIENCE, until
from standin import StandIn, build_package, package

on_the_card = pytest.mark.parametrize("kind", ["card"])
SECRET = 0x5E


def test_a_shared_session_is_refused(farm):
    with farm.connect() as session:
        x = session.upload([1], "float32")
        with pytest.raises(opfarm.OperatorError, match=r"needs an exclusive session: .*exclusive=True"):
            session.run("aclnnReverse", x, x)


def test_only_what_the_owner_allows_can_be_called(session):
    x = session.upload([1], "float32")
    with pytest.raises(opfarm.OperatorError, match=r"not allowed .* --allow-operators aclnnMul "):
        session.run("aclnnMul", x, x, x)


def test_by_default_nothing_is_allowed(standin_server):
    with standin_server.connect(exclusive=True) as session, pytest.raises(opfarm.OperatorError, match="allows none"):
        session.run("aclnnNeg", None, None)


def test_a_pattern_that_can_match_nothing_is_refused():
    done = opfarm_command("serve", "--backend", "cpu", "--listen", "127.0.0.1:0", "--allow-operators", "/opt/my.so")
    assert (done.returncode, "can match no operator" in done.stderr) == (2, True)


def test_the_server_itself_judges_a_client_that_is_not_the_sdk(farm):
    def refusal(exclusive, operator, *arguments):
        lease = farm.stub.OpenSession(pool_pb2.OpenSessionRequest(exclusive=exclusive))
        grant = next(update.grant for update in lease if update.HasField("grant"))
        request = pb.RunRequest(operator=operator, arguments=arguments)
        options = {"metadata": [("opfarm-session", grant.session_id)], "timeout": PATIENCE}
        with pytest.raises(grpc.RpcError) as failure:
            list(runtime_pb2_grpc.RuntimeStub(farm.channel).Run(request, **options))
        lease.cancel()
        return failure.value.details()

    def echo(place, argument):
        return refusal(True, "aclnnEchoKinds", *(argument if index == place else {} for index in range(18)))

    assert "exclusive session" in refusal(False, "aclnnReverse", {}, {})
    assert "not allowed" in refusal(True, "aclnnMul", {}, {}, {})
    assert "came as data" in echo(0, {"data": {"dtype": "int8", "data": b"1"}})
    assert "has no shape and 4 bytes" in echo(1, {"scalar": {"dtype": "float32", "data": b"1"}})
    assert "4,097 members" in echo(2, {"list": {"items": [{"integer": 1}] * 4097}})
    assert "member 0: it is a list" in echo(5, {"list": {"items": [{"list": {}}]}})
    assert "unknown dtype" in echo(7, {"text": "object"})


@on_the_card
def test_cached_memory_holds_nothing_of_an_earlier_session(farm):
    def peek(session, size):
        out = session.empty(size, "uint8")
        session.run("aclnnPeekWorkspace", out)
        return out.numpy()

    def leave_secrets(session):
        for tensor in [session.upload(np.full(size, SECRET, "uint8")) for size in (4096, 4096, 8192, 8192)]:
            tensor.numpy()

    with farm.connect() as earlier:
        leave_secrets(earlier)
        worker = farm.device(0).worker_pid
    with farm.connect(exclusive=True) as session:
        assert not peek(session, 4096).any()
        assert not peek(session, 1 << 20).any()  # Memory that is new to the cache.
        # The very same steps do show what the session itself has left.
        leave_secrets(session)
        until(lambda: session.usage().session_memory == 0)
        assert (peek(session, 8192) == SECRET).all()
        assert farm.device(0).worker_pid == worker


# No operator of the stand-in's can reach pinned memory, so this looks from inside the process.
PINNED = """
import ctypes
from opfarm_server.backends.ascend.backend import AscendBackend
from opfarm_server.operators.declaration import Call

backend = AscendBackend(0, 0, 0, wipes=True)
backend.free(backend.allocate(1, None))
block = backend._card.pinned.take(4096)
ctypes.memset(block.address, 1, block.size)
backend._card.pinned.give_back(block)
backend.forget()
print(sum(ctypes.string_at(*block)))
call = Call(backend.library.find("aclnnNeg"), "a2")
for parameter in call.operator.parameters:
    call.bind(parameter, None)
try:
    backend.plan(call, False)
except Exception as error:
    print(error.status, sum(ctypes.string_at(*block)))
"""


def test_pinned_memory_is_wiped_before_such_an_operator_sees_its_arguments(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", PINNED], env=os.environ | StandIn(tmp_path).env)
    assert printed.split() == [b"4096", b"161001", b"0"]


@on_the_card
def test_the_next_session_gets_a_new_worker_only_after_such_an_operator(farm):
    workers = []
    for operator in ("aclnnInplaceEqTensor", "aclnnReverse", "aclnnInplaceEqTensor"):
        with farm.connect(exclusive=True) as session:
            workers.append(farm.device(0).worker_pid)
            x = session.upload([1], "float32")
            session.run(operator, x, x)
    assert workers[0] == workers[1] != workers[2]


@on_the_card
def test_a_failure_of_earlier_work_passes_through(farm):
    with farm.connect(exclusive=True) as session:
        x, out = session.upload([1], "float32"), session.empty(1, "float32")
        farm.cann.fail_kernel(507015)
        with pytest.raises(opfarm.KernelFault):
            session.run("aclnnInplaceEqTensor", x, x)
        with pytest.raises(opfarm.KernelFault):
            session.run("aclnnMultiples", x, [out])
        with pytest.raises(opfarm.KernelFault):
            out.numpy()


@pytest.mark.parametrize(("kind", "crashes"), [("card", (True, False, False)), ("cpu", (False,))])
def test_crashes_cost_only_their_sessions_and_never_quarantine_the_device(farm, crashes):
    session = farm.connect(exclusive=True)
    for while_planning in crashes:
        waiter = farm.queue(exclusive=True)
        with session, pytest.raises(opfarm.DeviceFault, match=r"signal 11 .*Suspect the last operator"):
            session.run("aclnnSegfault", while_planning, session.empty(1, "float32"))
        session = waiter.result(PATIENCE)
    with session:
        assert session.eq([1, 2], [1, 3]).tolist() == [True, False]
    assert not farm.events("quarantine")


@pytest.mark.parametrize("kind", ["cpu"])
def test_a_reference_that_hangs_does_not_keep_the_device(farm, tmp_path):
    with farm.connect(exclusive=True) as session:
        session.submit("aclnnOddHangs", str(tmp_path / "began"))
        until((tmp_path / "began").exists)
    with farm.connect(wait=PATIENCE) as session:
        assert session.eq(1, 1)


@pytest.mark.slow
@on_the_card
def test_a_killed_job_whose_operator_is_stuck_in_its_first_phase_does_not_keep_the_card(farm, tmp_path):
    job = "import opfarm, sys; opfarm.connect(sys.argv[1], exclusive=True).run('aclnnStall', sys.argv[2])"
    with subprocess.Popen([sys.executable, "-c", job, farm.address, tmp_path / "began"]) as process:
        try:
            until((tmp_path / "began").exists)
        finally:
            process.kill()
    with farm.connect(wait=PATIENCE) as session:
        assert works(session)
    assert not farm.events("quarantine")


@pytest.mark.slow
def test_the_time_limit_holds_in_the_first_phase_too(tmp_path):
    cann = StandIn(tmp_path, packages=[package("probes")])
    with Farm("0", "--allow-operators", "aclnnStall", "--op-timeout", 1, cann=cann) as farm:
        with pytest.raises(opfarm.KernelTimeout), farm.connect(exclusive=True) as session:
            session.run("aclnnStall", str(tmp_path / "began"))
        with farm.connect(wait=PATIENCE) as session:
            assert works(session)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("has_header", "cause"), [(True, "aclnnIsClose gave a wrong answer"), (False, "no header that declares it")]
)
def test_a_custom_is_close_that_is_wrong_or_refused_keeps_the_card_out_of_service(tmp_path, has_header, cause):
    sources = [Path(__file__).with_name(f"always_close.{suffix}") for suffix in ("cpp", "h")]
    lax = shutil.copytree(build_package("lax", *sources), tmp_path / "lax")
    if not has_header:
        (lax / "op_api/include/always_close.h").unlink()
    environment = StandIn(tmp_path, packages=[lax]).env
    done = opfarm_command("serve", "--backend", "ascend", "--listen", "127.0.0.1:0", **environment)
    assert done.returncode != 0
    assert "with the aclnnIsClose of the custom package lax" in done.stderr
    assert cause in done.stderr
