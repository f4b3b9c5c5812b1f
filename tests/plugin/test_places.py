"""Where the plugin's sessions come from, and what the report says of it."""

import socket

import psutil
import pytest

from servers import ServerProcess

ONE_TEST = "def test_one(opfarm_session): assert opfarm_session.eq(1, 1)"
slow = pytest.mark.slow


@pytest.fixture
def closed_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_until_a_test_asks_nothing_is_started_or_imported(project):
    run = project.tests("""
        def test_plain(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("opfarm")
            assert not {"grpc", "numpy", "docker"} & set(sys.modules)
        def test_deselected(opfarm_session): pass
    """).run("-k", "plain", OPFARM_TARGET="")
    assert run.outcomes == {"test_plain": "passed"}


def test_one_private_server_gives_fresh_sessions_and_is_replaced_if_it_dies(project):
    run = project.tests("""
        import psutil
        kept = []
        def test_first(opfarm_session):
            kept.extend([opfarm_session.upload([1]), *psutil.Process().children()])
        def test_second(opfarm_session):
            assert psutil.Process().children() == kept[1:] and opfarm_session.usage().handles == 0
            with pytest.raises(opfarm.SessionLost):
                kept[0].numpy()
        def test_closing_is_allowed(opfarm_session):
            opfarm_session.close()
        def test_crash(opfarm_session):
            kept[1].kill()
            kept[1].wait()
        def test_after(opfarm_session, record_property):
            record_property("pid", psutil.Process().children()[0].pid)
            assert opfarm_session.eq(1, 1)
    """).run()
    assert run.not_passed == {"test_crash": "failure"}
    assert not psutil.pid_exists(int(run.properties["test_after"]["pid"]))


@pytest.mark.parametrize("workers", [0, pytest.param(4, marks=slow)])
def test_the_example_passes_on_a_private_server(project, workers):
    run = project.passes_the_example("-n", workers)
    assert run.output.count("opfarm: back end cpu, family a2, chip none, CANN none, on a private server") == 1


@slow
@pytest.mark.parametrize("workers", [0, 4])
@pytest.mark.parametrize("devices", ["0", "0-1"])
def test_the_example_passes_on_a_pool(project, devices, workers):
    pool = ServerProcess("--backend", "cpu", "--devices", devices)
    try:
        project.passes_the_example("-n", workers, "--opfarm-target", pool.address)
    finally:
        pool.stop()


def test_the_header_and_junit_name_what_really_ran(project, standin_server):
    run = project.tests(ONE_TEST).run(OPFARM_TARGET=standin_server.address)
    header = run.output.partition("test_it.py")[0]
    assert (
        f"back end ascend, family a2, chip Ascend910B3, CANN 8.5.0, on the pool at {standin_server.address}" in header
    )
    assert run.properties["test_one"] == {
        "opfarm_backend": "ascend",
        "opfarm_soc": "a2",
        "opfarm_chip": "Ascend910B3",
        "opfarm_cann_version": "8.5.0",
    }


def test_several_families_run_each_test_on_each(project):
    run = project.tests("""
        @pytest.fixture(scope="module")
        def family(opfarm_module_session): return opfarm_module_session.device.soc
        def test_each(request, opfarm_session, family):
            assert request.node.name == f"test_each[{opfarm_session.device.soc}]" == f"test_each[{family}]"
        @pytest.mark.opfarm(soc="310p")
        def test_limited(opfarm_session): pass
        def test_plain(): pass
    """).run("--opfarm-soc=a2", "--opfarm-soc=310P,a2")
    assert len(run.outcomes) == 5
    assert run.not_passed == {"test_limited[a2]": "skipped"}


def test_a_misspelt_family_in_a_marker_is_an_error_and_no_skip(project):
    run = project.tests("""
        @pytest.mark.opfarm(soc="910b")
        def test_limited(opfarm_session): pass
        def test_plain(opfarm_session): pass
    """).run()
    assert run.not_passed == {"test_limited": "error"}
    assert "names '910b'" in run.output


def test_an_unreachable_pool_is_an_error_even_for_a_test_that_might_skip_or_fail(project, closed_address):
    run = project.tests("""
        def test_plain(opfarm_session): pass
        def test_module(opfarm_module_session): pass
        @pytest.mark.opfarm(soc="310p")
        def test_limited(opfarm_session): pass
        @pytest.mark.xfail
        def test_expected(opfarm_session): assert False
    """).run("--opfarm-target", closed_address)
    assert (run.code, list(run.outcomes.values())) == (1, ["error"] * 4)
    assert f"no opfarm server answers at {closed_address}" in run.output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--opfarm-backend=ascend"], "could ever give the back end 'ascend'"),
        pytest.param(["--opfarm-target="], "the target is empty", marks=slow),
        pytest.param(["--opfarm-image="], "the image is empty", marks=slow),
        pytest.param(["--opfarm-target=localhost", "--opfarm-image=x"], "give one", marks=slow),
        pytest.param(["--opfarm-wait=soon"], "wait must be a number", marks=slow),
        pytest.param(["--opfarm-image=x"], "is an engine running", marks=slow),
    ],
)
def test_what_cannot_be_had_is_an_error(project, cpu_server, flags, message):
    no_engine = f"unix://{project.folder}/none"
    run = project.tests(ONE_TEST).run(*flags, OPFARM_TARGET=cpu_server.address, DOCKER_HOST=no_engine)
    assert run.outcomes == {"test_one": "error"}
    assert message in run.output


@slow
def test_a_flag_beats_a_variable_which_beats_the_ini_file(project, cpu_servers):
    project.tests(ONE_TEST).write("pytest.ini", f"[pytest]\nopfarm_target = {cpu_servers('950').address}")
    variable, flag = cpu_servers("a2").address, cpu_servers("a3").address
    runs = [
        project.run(),
        project.run(OPFARM_TARGET=variable),
        project.run("--opfarm-target", flag, OPFARM_TARGET=variable),
    ]
    assert [run.properties["test_one"]["opfarm_soc"] for run in runs] == ["950", "a2", "a3"]
