import contextlib
import os
import socket
import stat
import tempfile
from pathlib import Path

import psutil
import pytest

import opfarm
from servers import PATIENCE, python, until


@pytest.fixture
def temp(monkeypatch):
    """An empty temporary folder, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


@pytest.fixture
def closed_port():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_private_server_is_private_and_goes_with_its_session(temp):
    before = set(psutil.Process().children())
    with opfarm.connect(soc="950", memory="1MiB") as session:
        (child,) = set(psutil.Process().children()) - before
        (folder,) = temp.iterdir()
        assert (session.device.backend, session.device.soc, session.device.memory) == ("cpu", "950", 1 << 20)
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        with pytest.raises(opfarm.TokenRefused):
            opfarm.connect(f"unix:{folder}/socket")
    assert has_ended(child)
    assert not list(temp.iterdir())


@pytest.mark.parametrize("fork", [False, True])
def test_a_private_server_dies_with_a_killed_parent(temp, fork):
    code = """
        import os, sys, warnings, opfarm, psutil
        warnings.simplefilter("ignore", DeprecationWarning)
        session = opfarm.connect()
        (server,) = psutil.Process().children()
        if sys.argv[1] == "False" or os.fork():
            print(server.pid)
        sys.stdin.read()
        os._exit(0)
    """
    with python(code, fork) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        until(lambda: has_ended(server))
    assert not list(temp.iterdir())


def test_a_private_server_that_cannot_start_says_why_and_leaves_nothing(temp):
    with pytest.raises(opfarm.InvalidArgument, match="a9"):
        opfarm.connect(soc="a9")
    assert not list(temp.iterdir())


def test_an_interpreter_that_cannot_be_started_is_an_opfarm_error(temp, monkeypatch):
    monkeypatch.setattr("sys.executable", str(temp / "missing"))
    with pytest.raises(opfarm.Unavailable, match="missing"):
        opfarm.connect()
    assert not list(temp.iterdir())


@pytest.mark.parametrize("target", ["", " ", "http://127.0.0.1:1", "127.0.0.1:99999"])
def test_an_empty_or_malformed_target_is_an_error(monkeypatch, target):
    with pytest.raises(opfarm.InvalidArgument):
        opfarm.connect(target)
    monkeypatch.setenv("OPFARM_TARGET", target)
    with pytest.raises(opfarm.InvalidArgument):
        opfarm.connect()


def test_a_named_target_never_falls_back(closed_port):
    with pytest.raises(opfarm.Unavailable, match=closed_port):
        opfarm.connect(closed_port)


@pytest.mark.parametrize("wanted", [{"backend": "ascend"}, {"soc": "950"}])
def test_another_device_is_never_put_in_place_of_the_one_asked_for(cpu_server, wanted):
    with pytest.raises(opfarm.ImpossibleRequest):
        cpu_server.connect(**wanted)


def test_the_backend_auto_that_serve_takes_from_the_environment_suits_any_device(server, monkeypatch):
    monkeypatch.setenv("OPFARM_BACKEND", "auto")
    with server.connect() as session:
        assert session.device.soc == "a2"


def test_a_client_ignores_a_proxy_for_loopback_and_loads_no_server_code(server, closed_port):
    code = """
        import sys, opfarm
        print(opfarm.connect().eq(1, 1), *{"numba", "opfarm_server", "opfarm_kernels", "torch"} & set(sys.modules))
    """
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with python(code, env=env | {"OPFARM_TARGET": server.address, "http_proxy": f"http://{closed_port}"}) as client:
        assert client.communicate(timeout=PATIENCE)[0] == "True\n"


def test_all_lists_the_public_names_and_every_error_has_one_base():
    assert set(opfarm.__all__) == {name for name in dir(opfarm) if name[0].isalpha()} | {"__version__"}
    assert all(hasattr(opfarm, name) for name in opfarm.__all__)
    for cls in (value for value in vars(opfarm).values() if isinstance(value, type)):
        assert issubclass(cls, opfarm.Error) == issubclass(cls, BaseException)
        assert not any(base.__module__.startswith(("grpc", "google")) for base in cls.__mro__)
