"""`server` and `session` run a test on every back end. Fixtures with `cpu` in their name are for the CPU alone."""

import contextlib
import functools
import os

import pytest
from hypothesis import HealthCheck, settings

from servers import MEMORY, ServerProcess, on_a_standin, until

for name in [name for name in os.environ if name.startswith(("OPFARM_", "ASCEND_"))]:
    del os.environ[name]

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The tests start hundreds of Pythons.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# Each back end, with the fixture that gives its server. The tests that they share expect an a2.
BACKENDS = {"cpu": "cpu_server", "standin": "standin_server"}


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
    until(lambda: not any(cann.live()[kind] for kind in ("streams", "events", "tensors", "executors")))
    assert cann.violations()[before:] == []


@pytest.fixture(params=BACKENDS)
def server(request):
    return request.getfixturevalue(BACKENDS[request.param])


@pytest.fixture
def session(server):
    with server.connect() as session:
        yield session
