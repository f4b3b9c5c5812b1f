"""Puts a host's devices behind one gRPC port."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

from opfarm_kernels.host import memory_limit
from opfarm_proto import chips
from opfarm_proto.errors import Error, InvalidArgument
from opfarm_proto.labels import parse_labels
from opfarm_proto.machine import owner_secret_file
from opfarm_proto.units import parse_numbers, parse_size
from opfarm_server.backends.ascend import install
from opfarm_server.backends.choice import choose, open_backend
from opfarm_server.backends.interface import Backend
from opfarm_server.cluster.joining import Cluster
from opfarm_server.pool.listing import Listing
from opfarm_server.pool.pool import Pool
from opfarm_server.pool.workers import LocalWorker, RemoteWorker, Worker, count_cards
from opfarm_server.services.pool import PoolService
from opfarm_server.services.port import Port, check_free
from opfarm_server.services.relay import Relay
from opfarm_server.services.runtime import runtime_handler
from opfarm_server.settings import Settings, split_address

_MOST_DEVICES = 64

logger = logging.getLogger(__name__)


class Server:
    """It serves from the moment that it is made. `address` has the port that it really got."""

    def __init__(self, settings: Settings, open_local: Callable[[Settings, int], Backend] = open_backend) -> None:
        settings.check()
        _allow_many_connections()
        backend, excuse = choose(settings.backend)
        with ExitStack() as undo:
            try:
                self._start(replace(settings, backend=backend), open_local, undo)
            except Error as error:
                raise error if isinstance(error, InvalidArgument) else error.again(excuse) from None
            self._undo = undo.pop_all()

    def close(self) -> None:
        """End every session, and let go of the ports and the devices."""
        self._undo.close()

    def _start(self, settings: Settings, open_local: Callable[[Settings, int], Backend], undo: ExitStack) -> None:
        indices = _indices(settings)
        if settings.soc:
            chips.family(settings.soc)
        if settings.memory:
            parse_size(settings.memory)
        elif settings.backend == "cpu":
            settings = replace(settings, memory=str(memory_limit() // 2 // len(indices)))

        def start_worker(index: int, on_death: Callable[[], None]) -> Worker:
            if in_process:
                return LocalWorker(open_local(settings, index), self_test=not settings.private, policy=settings.policy)
            return RemoteWorker(replace(settings, listen=addresses[index]), index, on_death)

        # A plug-in's reference could crash or hang the process that it runs in.
        in_process = settings.backend == "cpu" and len(indices) == 1 and not settings.policy.among_strangers
        addresses = _worker_addresses(settings, indices)
        if in_process:
            runtime = runtime_handler(
                lambda session: cast(LocalWorker, pool.worker_of(session)).session(session), settings
            )
        else:
            runtime = Relay(lambda session: cast(RemoteWorker, pool.worker_of(session)).channel)
        port = undo.enter_context(closing(Port(settings, runtime)))
        for address in () if in_process else addresses.values():
            check_free(address)  # Or it would pass for a fault of the device.
        labels = parse_labels(settings.labels or "")
        if reserved := labels.keys() & {"chip", "cann", "host"}:
            raise InvalidArgument(f"the label {min(reserved)!r} is set by opfarm itself")
        arguments: dict[str, Any] = {
            "devices": _host_numbers(settings, indices),
            "start": start_worker,
            "longest_lease": settings.max_lease or None,
            "access": port.access,
            "labels": labels,
            "policy": settings.policy,
            "list_operators": Listing(settings).get,
        }
        cluster = None if settings.etcd is None else Cluster(settings, port, **arguments)
        pool = cluster.member if cluster else Pool(**arguments)
        pool.on_health = port.set_serving
        service = cluster.pool_service if cluster else PoolService(pool, port.access)
        port.grpc.add_generic_rpc_handlers([service.handler()])
        if settings.metrics:
            from opfarm_server.pool.metrics import serve_metrics

            undo.enter_context(serve_metrics(pool, settings.metrics))
        undo.callback(pool.close)
        pool.start()
        if not settings.private and not settings.tokens:
            _leave_secret(settings.secret, port.address, undo)
        if cluster:
            cluster.join(undo)
        port.grpc.start()
        self.address, self.status = port.address, pool.status


def _allow_many_connections() -> None:
    """Each waiter takes a descriptor, and the usual soft limit of 1,024 is less than the queue's."""
    if sys.platform != "win32":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):  # macOS refuses its own hard limit.
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _indices(settings: Settings) -> list[int]:
    if settings.backend == "ascend":
        install.find()
    if settings.devices is None:
        return list(range(count_cards() if settings.backend == "ascend" else 1))
    indices = parse_numbers(settings.devices, "devices")
    if indices[-1] >= _MOST_DEVICES:
        raise InvalidArgument(f"devices are numbered from 0 to {_MOST_DEVICES - 1}, not {indices[-1]}")
    return indices


def _host_numbers(settings: Settings, indices: list[int]) -> dict[int, int]:
    """CANN numbers the cards that this variable names from 0, and a leased command needs their own numbers."""
    visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES") if settings.backend == "ascend" else None
    renumbered = dict(enumerate(parse_numbers(visible, "devices"))) if visible else {}
    return {index: renumbered.get(index, index) for index in indices}


def _worker_addresses(settings: Settings, indices: list[int]) -> dict[int, str]:
    if settings.listen.startswith("unix:"):
        return {index: f"{settings.listen}-{index}" for index in indices}
    ports = parse_numbers(settings.worker_ports, "ports") if settings.worker_ports else [0] * len(indices)
    if len(ports) < len(indices) or ports[-1] > 65535:
        raise InvalidArgument(f"--worker-ports needs a port up to 65535 for each of the {len(indices)} devices")
    host, _ = split_address(settings.listen)
    return {index: f"{host}:{port}" for index, port in zip(indices, ports, strict=False)}


def _leave_secret(secret: str, address: str, undo: ExitStack) -> None:
    file = owner_secret_file(address)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        with open(file, "x", opener=partial(os.open, mode=0o600)) as stream:
            stream.write(secret)
    except OSError as error:
        logger.warning(
            "`opfarm drain` and `opfarm evict` will be refused, for want of tokens or of %s: %s", file, error
        )
        return
    undo.callback(file.unlink, missing_ok=True)
