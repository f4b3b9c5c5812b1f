"""One test's faults and leases never become another's."""

import os
import subprocess
from pathlib import Path

import pytest

from opfarm_proto import tokens
from projects import PYTEST
from servers import PATIENCE, ServerProcess, on_a_standin

TESTS = str(Path(__file__).parent.parent)
GOLDEN = """
        uploads = []
        @pytest.fixture(scope="module")
        def golden(opfarm_module_session):
            uploads.append(1)
            return opfarm_module_session.upload([1.0, 2.0], "float32")
"""
# The project steers the stand-in through the file that the server has mapped.
FAULTS = """
        import mmap
        from standin.control import StandIn, _Control
        cann = StandIn.__new__(StandIn)
        with open(os.environ["CONTROL"], "r+b") as file:
            cann._control = _Control.from_buffer(mmap.mmap(file.fileno(), 0))
        def queue(session, inject=lambda: cann.fail_kernel(507015)):
            x = session.upload([1.0], "float32")
            inject()
            session.eq_(x, x)
"""


@pytest.fixture
def run_on_a_card(project):
    with on_a_standin(project.folder / "cann") as (cann, server):
        variables = {"CONTROL": str(cann.folder / "control"), "PYTHONPATH": TESTS}
        yield lambda code: project.tests(GOLDEN + FAULTS + code).run("--opfarm-target", server.address, **variables)


def test_failed_queued_work_fails_only_the_test_that_queued_it(run_on_a_card):
    run = run_on_a_card("""
        def test_before(golden): pass
        def test_fresh(opfarm_session): queue(opfarm_session)
        def test_refused(opfarm_session): opfarm_session.eq_(opfarm_session.upload([1, 2]), [1, 2, 3])
        def test_dropped(opfarm_session): opfarm_session.submit("aclnnEqTensor", [1, 2], [1, 2, 3])
        def test_kept_so_far(golden): assert len(uploads) == 1
        def test_module(opfarm_module_session, golden): queue(opfarm_module_session)
        def test_reopened(golden): assert golden.numpy().tolist() == [1, 2] and len(uploads) == 2
        def test_fails_anyway(opfarm_module_session):
            queue(opfarm_module_session)
            assert False
        @pytest.mark.opfarm(faults=True)
        def test_expected(opfarm_module_session):
            queue(opfarm_module_session)
            with pytest.raises(opfarm.KernelFault):
                opfarm_module_session.synchronize()
        def test_asks_late(request): queue(request.getfixturevalue("opfarm_module_session"))
        def test_asks_late_too(request): request.getfixturevalue("opfarm_module_session").synchronize()
        @pytest.fixture
        def late(opfarm_module_session):
            yield
            queue(opfarm_module_session)
        def test_teardown(late): pass
        def test_last(opfarm_module_session, golden): assert opfarm_module_session.eq(golden, golden).all()
    """)
    failed = dict.fromkeys(
        ("test_fresh", "test_refused", "test_dropped", "test_module", "test_fails_anyway", "test_asks_late"), "failure"
    )
    assert run.not_passed == failed | {"test_teardown": "error"}
    assert "507015" in run.output


@pytest.mark.slow
def test_a_crashed_device_fails_one_test(run_on_a_card):
    run = run_on_a_card("""
        def test_before(golden): pass
        def test_crash(opfarm_session): queue(opfarm_session, cann.crash_kernel)
        def test_after(opfarm_module_session, golden): assert opfarm_module_session.eq(golden, golden).all()
    """)
    assert run.not_passed == {"test_crash": "failure"}


LEASES = """
        def is_alone():
            try:
                opfarm.connect(wait=0).close()
            except opfarm.PoolTimeout:
                return True
            return False
        @pytest.mark.parametrize("round", range(int(os.environ["ROUNDS"])))
        class TestLeases:
            def test_module(self, round, golden): assert golden.numpy().tolist() == [1, 2]
            def test_both(self, round, opfarm_session, opfarm_module_session, golden):
                assert opfarm_session is not opfarm_module_session and golden.numpy().all()
            @pytest.mark.opfarm(exclusive=True)
            def test_exclusive(self, round, opfarm_session): assert is_alone()
            def test_shared(self, round, opfarm_session): assert "PYTEST_XDIST_WORKER" in os.environ or not is_alone()
            @pytest.mark.opfarm(exclusive=True)
            def test_both_exclusive(self, round, opfarm_session, golden):
                assert is_alone() and opfarm_session.eq(golden, golden).all()
            def test_asks_late(self, round, request): assert request.getfixturevalue("opfarm_session").eq(1, 1)
"""


@pytest.mark.parametrize(("workers", "rounds"), [(0, 1), pytest.param(4, 20, marks=pytest.mark.slow)])
def test_shared_and_exclusive_tests_on_one_device_never_deadlock(project, disposable_cpu_server, workers, rounds):
    variables = {"OPFARM_TARGET": disposable_cpu_server.address, "ROUNDS": str(rounds)}
    shuffle = "import random\ndef pytest_collection_modifyitems(items): random.Random(0).shuffle(items)"
    project.write("conftest.py", shuffle if workers else "")
    run = project.tests(GOLDEN + LEASES).run("-n", workers, "--opfarm-wait=20", "-x", **variables)
    assert list(run.outcomes.values()) == ["passed"] * 6 * rounds


def test_a_module_keeps_its_exclusive_lease_and_a_misspelt_marker_is_an_error(project):
    run = project.tests(
        GOLDEN
        + """
        pytestmark = pytest.mark.opfarm(exclusive=True)
        def test_first(golden): pass
        def test_second(golden): assert len(uploads) == 1
        @pytest.mark.opfarm(exclusve=True)
        def test_misspelt(opfarm_session): pass
    """
    ).run()
    assert run.not_passed == {"test_misspelt": "error"}


@pytest.mark.slow
def test_a_token_for_one_session_fails_only_the_test_that_needs_two(project):
    file = project.folder / "tokens.json"
    token = tokens.add(file, tokens.Token("ci", max_devices=1))
    project.tests(
        GOLDEN
        + """
        def test_both(opfarm_session, golden): pass
        def test_module(golden): pass
        def test_fresh(opfarm_session): pass
        def test_module_again(golden): assert golden.numpy().all()
    """
    )
    pool = ServerProcess("--backend", "cpu", "--tokens", str(file))
    try:
        run = project.run(OPFARM_TARGET=pool.address, OPFARM_TOKEN=token)
    finally:
        pool.stop()
    assert run.not_passed == {"test_both": "error"}


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_queued_work(project):
    project.tests("""
        from servers import occupy
        def test_interrupted(opfarm_session, opfarm_module_session):
            occupy(opfarm_session), occupy(opfarm_module_session)
            raise KeyboardInterrupt
    """)
    variables = os.environ | {"PYTHONPATH": TESTS}
    assert subprocess.run(PYTEST, cwd=project.folder, env=variables, timeout=PATIENCE).returncode == 2
