"""Makes a server one host of a larger pool, for as long as it runs."""

import ipaddress
import logging
import re
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from opfarm_proto import wire
from opfarm_proto.errors import Error, ImpossibleRequest, InvalidArgument
from opfarm_proto.v1.cluster_pb2_grpc import add_ClusterServicer_to_server
from opfarm_server.cluster.clock import PoolClock
from opfarm_server.cluster.etcd import Etcd, parse_urls
from opfarm_server.cluster.following import HEARTBEAT_SECONDS, Follower
from opfarm_server.cluster.leading import ClusterService
from opfarm_server.cluster.member import Member
from opfarm_server.cluster.peers import Peers
from opfarm_server.cluster.registry import Registry
from opfarm_server.cluster.steering import ClusterPoolService
from opfarm_server.services.port import Port
from opfarm_server.settings import Settings, split_address

_REGISTRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Cluster:
    """Making one checks the settings. `join` follows once the devices are up."""

    def __init__(self, settings: Settings, port: Port, **pool_arguments: Any) -> None:
        endpoints = parse_urls(settings.etcd or "")
        address = _advertised(settings, port, all(wire.is_local(f"{each.host}:{each.port}") for each in endpoints))
        if not re.fullmatch(r"[\w.-]{1,64}", settings.pool):
            raise InvalidArgument(f"{settings.pool!r} is not a pool's name; use up to 64 letters, digits and . - _")
        self._peers = _peers(settings, port)
        clock = PoolClock(self._peers.token)
        self.member = member = Member(clock, **pool_arguments | {"address": address})
        etcd = Etcd(endpoints, settings.etcd_ca, settings.etcd_cert, settings.etcd_key)
        member.registry = Registry(etcd, settings.pool, address, member.devices)
        self.pool_service = ClusterPoolService(member, port.access, self._peers)
        self._leading = ClusterService(address, member.registry, clock)
        add_ClusterServicer_to_server(self._leading, port.grpc)  # type: ignore[no-untyped-call]
        port.access.is_ticket = member.holds
        self._closed = threading.Event()

    def join(self, undo: ExitStack) -> None:
        registry, follower = self.member.registry, Follower(self.member, self._peers, self._closed)
        registry.step()
        undo.callback(registry.leave)
        undo.callback(follower.tick)
        undo.callback(self._closed.set)
        undo.callback(self.member.close)  # First, or it would grant for itself on its way out.
        self._repeat(_REGISTRY_SECONDS, self._stay_registered)
        self._repeat(HEARTBEAT_SECONDS, self._leading.tick)
        self._repeat(HEARTBEAT_SECONDS, follower.tick)
        self._repeat(0, follower.run)

    def _stay_registered(self) -> None:
        try:
            self.member.registry.step()
        except ImpossibleRequest as error:
            # It started while etcd was away. Jobs that name it must not get the wrong kind of device.
            logger.error("%s. Its devices are now drained", error)
            self.member.drain((), undo=False)

    def _repeat(self, seconds: float, job: Callable[[], None]) -> None:
        def run() -> None:
            while not self._closed.wait(seconds):
                try:
                    job()
                except Exception:
                    logger.exception("keeping this host in its pool failed")
                    self._closed.wait(_REGISTRY_SECONDS)

        threading.Thread(target=run, name="opfarm-cluster", daemon=True).start()


def _advertised(settings: Settings, port: Port, etcd_is_local: bool) -> str:
    address = settings.advertise or port.address
    host, number = split_address(address)
    wildcard = not number or host in ("*", "0")
    with suppress(ValueError):
        wildcard = wildcard or ipaddress.ip_address(host.strip("[]")).is_unspecified
    if wildcard:
        raise InvalidArgument(f"nobody can dial {address}; pass --advertise with this host's own HOST:PORT")
    if wire.is_local(address) and not etcd_is_local:
        raise InvalidArgument(
            f"{address} is loopback, but etcd is not, so other hosts could not reach this one; "
            "pass --listen and --advertise with an address that they can"
        )
    if wire.is_local(settings.listen) and not wire.is_local(address):
        raise InvalidArgument(f"{address} is advertised, but this host listens only on {settings.listen}")
    return address


def _peers(settings: Settings, port: Port) -> Peers:
    if settings.tokens and not (settings.tls_cert and settings.peer_token):
        raise InvalidArgument(
            "with --tokens, the hosts of a pool prove themselves to one another: pass --tls-cert and --tls-key, and "
            "--peer-token with a file that holds an admin's token"
        )
    if settings.peer_token and not settings.tokens:
        raise InvalidArgument("--peer-token needs --tokens")
    peers = Peers(settings)
    try:
        if settings.tokens:
            port.access.check_admin(((wire.TOKEN_KEY, peers.token),))
    except Error as error:
        raise InvalidArgument(f"the token in {settings.peer_token} will not do: {error}") from None
    return peers
