"""A server in a Docker container, which never outlives the process that started it."""

from __future__ import annotations

import re
import socket
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opfarm._channel import DEFAULT_PORT, setting
from opfarm._connect import connect
from opfarm._session import Session
from opfarm._waiting import wait
from opfarm_proto.child import STOP_SECONDS
from opfarm_proto.errors import InvalidArgument, Unavailable

if TYPE_CHECKING:
    from docker import APIClient

# The engine closes the container's input when our connection to it goes, however this process ended. The signal is
# repeated because process 1 ignores it until it has a handler.
_LIFELINE = 'exec 3<&0; (cat <&3 >/dev/null; while kill $$; do sleep 1; done) & exec "$@" </dev/null 3<&-'
_READY = re.compile(r"serving the .* on \S+:(\d+)\n")
_KEPT_CHUNKS = 1000
_CARD_DEVICES = ("davinci*", "devmm_svm", "hisi_hdc")
_DRIVER_FILES = (
    *("/usr/local/Ascend/driver/lib64", "/usr/local/Ascend/driver/version.info", "/etc/ascend_install.info"),
    *("/usr/local/bin/npu-smi", "/usr/local/dcmi"),
)


class Container:
    """Made by `opfarm.container`. `target` is the server's HOST:PORT, and `id` the engine's name for it."""

    def __init__(self, id: str, target: str, log: _Log) -> None:
        self.id = id
        self.target = target
        self._log = log

    @property
    def log(self) -> str:
        """The end of what the server has printed."""
        return str(self._log)

    def connect(self, **options: Any) -> Session:
        """`opfarm.connect` to this server. The credentials in OPFARM_TOKEN and OPFARM_CA are a pool's, and stay out."""
        return connect(self.target, **{"token": "", "ca": "", **options})


@contextmanager
def container(
    image: str,
    *,
    soc: str | None = None,
    backend: str | None = None,
    environment: Mapping[str, str] | None = None,
    timeout: float = 300,
) -> Iterator[Container]:
    """Run an opfarm image on a free loopback port, pulling it if need be, and remove the container afterwards.

    `soc`, `backend` and any OPFARM_* variables in `environment` are settings of `opfarm serve`. It has `timeout`
    seconds to start. With `backend="ascend"` the container is given this host's cards and driver. This
    process's own OPFARM_ALLOW_OPERATORS is passed on.
    """
    if not image.strip():
        raise InvalidArgument("the image is empty; give its name, such as opfarm:cpu")
    try:
        import docker
    except ImportError:
        raise Unavailable("running an image needs the docker package; install opfarm with its `docker` extra") from None
    chosen = {"OPFARM_SOC": soc, "OPFARM_BACKEND": backend}
    variables = dict(environment or {})
    if (allowed := setting("allow_operators", None)) is not None:  # Or else the image's own setting stands.
        variables.setdefault("OPFARM_ALLOW_OPERATORS", allowed)
    variables |= {name: value for name, value in chosen.items() if value}
    with ExitStack() as undo:
        try:
            engine = undo.enter_context(closing(docker.from_env())).api
            started = _start(engine, undo, image, variables, timeout)
        except (docker.errors.DockerException, OSError) as error:
            hint = (
                "" if isinstance(error, docker.errors.APIError) else "; is an engine running, and may this user use it?"
            )
            raise Unavailable(f"Docker cannot run {image}: {getattr(error, 'explanation', error)}{hint}") from None
        yield started


def _start(engine: APIClient, undo: ExitStack, image: str, variables: dict[str, str], timeout: float) -> Container:
    hardware = _cards() if variables.get("OPFARM_BACKEND") == "ascend" else {}
    network: dict[str, Any]
    if own := _own_container(engine):
        listen, ports, network = "127.0.0.1:0", [], {"network_mode": f"container:{own}"}
    else:
        listen, ports, network = f"0.0.0.0:{DEFAULT_PORT}", [DEFAULT_PORT], {}
        network["port_bindings"] = {DEFAULT_PORT: ("127.0.0.1", None)}
    name = engine.create_container(
        image,
        ["sh", "-c", _LIFELINE, "sh", *_command(engine, image)],
        stdin_open=True,
        ports=list(ports),
        environment=variables | {"OPFARM_LISTEN": listen, "OPFARM_INSECURE": "1"},
        labels={"opfarm.temporary": "true"},
        host_config=engine.create_host_config(auto_remove=True, **network, **hardware),
    )["Id"]
    undo.callback(_remove, engine, name)
    undo.enter_context(closing(engine.attach_socket(name, {"stdin": 1, "stream": 1})))
    log = _Log(engine.attach(name, stream=True))
    engine.start(name)
    if not wait(log.settled.wait, timeout):
        raise Unavailable(f"{image} was not serving after {timeout:g} s:\n{log}")
    if not log.port:
        raise Unavailable(f"{image} stopped as it started:\n{log}")
    port = log.port if own else int(engine.port(name, DEFAULT_PORT)[0]["HostPort"])
    try:
        socket.create_connection(("127.0.0.1", port), timeout).close()
    except OSError:
        raise Unavailable(
            f"{image} is serving, but not on this machine's loopback; with a remote engine, start it there and name "
            "it as the target"
        ) from None
    return Container(name, f"127.0.0.1:{port}", log)


class _Log:
    """Reads a container's output as it comes, since the engine's own copy is removed with the container."""

    def __init__(self, output: Iterable[bytes]) -> None:
        self.port: int | None = None
        self.settled = threading.Event()  # The server has named its port, or ended.
        self._chunks: deque[bytes] = deque(maxlen=_KEPT_CHUNKS)
        threading.Thread(target=self._read, args=(output,), name="opfarm-container", daemon=True).start()

    def __str__(self) -> str:
        return b"".join(self._chunks.copy()).decode(errors="replace")

    def _read(self, output: Iterable[bytes]) -> None:
        with suppress(OSError, ValueError):  # The connection was closed under it.
            for chunk in output:
                self._chunks.append(chunk)
                if not self.port and (ready := _READY.search(str(self))):
                    self.port = int(ready[1])
                    self.settled.set()
        self.settled.set()


def _command(engine: APIClient, image: str) -> list[str]:
    from docker.errors import ImageNotFound

    inspect: Any = engine.inspect_image
    try:
        details = inspect(image)
    except ImageNotFound:
        engine.pull(image)
        details = inspect(image)
    return list(details["Config"].get("Cmd") or ("opfarm", "serve"))


def _own_container(engine: APIClient) -> str | None:
    """The container that has this process's network, if this engine runs it. Its host name file shows its id."""
    from docker.errors import NotFound

    mounts = Path("/proc/self/mountinfo")
    if mounts.exists() and (found := re.search(r"/([0-9a-f]{64})/\S*hostname /etc/hostname ", mounts.read_text())):
        with suppress(NotFound):
            return str(engine.inspect_container(found[1])["Id"])
    return None


def _cards() -> dict[str, Any]:
    return {
        "devices": [str(path) for pattern in _CARD_DEVICES for path in Path("/dev").glob(pattern)],
        "binds": [f"{path}:{path}:ro" for path in _DRIVER_FILES if Path(path).exists()],
    }


def _remove(engine: APIClient, name: str) -> None:
    """A stopped container removes itself, and one that never started does not. If the engine has gone, so has it."""
    with suppress(OSError):  # The docker package's APIError is one.
        engine.stop(name, timeout=STOP_SECONDS)
    with suppress(OSError):
        engine.remove_container(name, force=True)
    with suppress(OSError):
        engine.wait(name, timeout=STOP_SECONDS, condition="removed")
