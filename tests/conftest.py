"""`server` and `session` run a test on every back end. Fixtures with `cpu` in their name are for the CPU alone.

`server` comes with every transport, though most of the pairs are slow tests. A test or module to which the transport
matters uses the fixture `transport`, and so gets all three in the quick tests too.
"""

import contextlib
import functools
import inspect
import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

from pool.farm import Farm
from rigged import RiggedServer
from servers import MEMORY, TRANSPORTS, ServerProcess, on_a_standin, until

for name in [name for name in os.environ if name.startswith(("OPFARM_", "ASCEND_"))]:
    del os.environ[name]

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The tests start hundreds of Pythons.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# Each back end, with the fixture that gives its server. The tests that they share expect an a2.
BACKENDS = {"cpu": "cpu_server", "standin": "standin_server"}
QUICK = {("cpu", "shared-memory"), ("standin", "tcp")}
QUICK_WHERE_IT_MATTERS = {*QUICK, ("cpu", "grpc")}
CANN_OBJECTS = ("streams", "events", "tensors", "descriptors", "executors")


def pytest_generate_tests(metafunc):
    if "transport" not in metafunc.fixturenames:
        return
    if "server" not in metafunc.fixturenames:
        metafunc.parametrize("transport", TRANSPORTS, indirect=True)
        return
    asked = [name for mark in metafunc.definition.iter_markers("usefixtures") for name in mark.args]
    asked += inspect.signature(metafunc.function).parameters
    quick = QUICK_WHERE_IT_MATTERS if "transport" in asked else QUICK
    pairs = itertools.product(BACKENDS, TRANSPORTS)
    cases = [pytest.param(*pair, marks=() if pair in quick else pytest.mark.slow) for pair in pairs]
    metafunc.parametrize(("server", "transport"), cases, indirect=True)


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Servers that the tests kill leave their owner's secret here, and not in the user's home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@contextlib.contextmanager
def left_clean(server):
    logged = len(server.log)
    yield server
    until(lambda: server.device_memory() == 0)
    assert "Traceback" not in server.log[logged:]


@pytest.fixture(scope="session")
def cpu_servers():
    """Gives a chip family's server, which starts when it is first wanted."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def server(soc):
            started = ServerProcess("--backend", "cpu", "--soc", soc, "--memory", str(MEMORY))
            stack.callback(started.stop)
            return started

        yield server


@pytest.fixture
def cpu_server(cpu_servers):
    with left_clean(cpu_servers("a2")) as server:
        yield server


@pytest.fixture
def cpu_family(cpu_servers):
    """Gives this test's session on a chip family."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda soc: stack.enter_context(stack.enter_context(left_clean(cpu_servers(soc))).connect())
        )


@pytest.fixture
def cpu_session(cpu_server):
    with cpu_server.connect() as session:
        yield session


@pytest.fixture
def disposable_cpu_server():
    """A server that the test may stop."""
    server = ServerProcess("--backend", "cpu")
    yield server
    server.stop()


@pytest.fixture(scope="session")
def shared_farm():
    with Farm("0-3", "--metrics", "127.0.0.1:0") as farm:
        yield farm


@pytest.fixture
def farm(shared_farm):
    """Four virtual devices on the CPU."""
    with shared_farm.borrowed():
        yield shared_farm


@pytest.fixture
def rigged():
    server = RiggedServer()
    try:
        yield server
        server.backend.gate.set()
        until(lambda: server.device_memory() == 0)
    finally:
        server.close()


@pytest.fixture(scope="session")
def shared_standin(tmp_path_factory):
    with on_a_standin(tmp_path_factory.mktemp("standin"), delay_ms=1) as pair:
        yield pair


@pytest.fixture
def standin_server(shared_standin):
    """The Ascend back end on the stand-in for CANN. A test fails if it breaks one of CANN's rules, or leaks."""
    cann, server = shared_standin
    before = len(cann.violations())
    with left_clean(server):
        yield server
    until(lambda: not any(cann.live()[kind] for kind in CANN_OBJECTS))
    assert cann.violations()[before:] == []


@pytest.fixture
def transport(request, monkeypatch):
    """That of the sessions opened from here on, in child processes too."""
    monkeypatch.setenv("OPFARM_TRANSPORT", request.param)
    return request.param


@pytest.fixture
def server(request, transport):
    return request.getfixturevalue(BACKENDS[request.param])


@pytest.fixture
def session(server, transport):
    with server.connect() as session:
        assert session.transport == transport
        yield session
