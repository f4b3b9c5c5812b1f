"""How one host calls another."""

import ssl
from pathlib import Path

import grpc

from opfarm_proto import wire
from opfarm_proto.errors import InvalidArgument
from opfarm_proto.machine import owner_secret
from opfarm_server.settings import Settings


class Peers:
    """Addresses come from etcd, so a token goes only to a host that the pool's own authority vouches for."""

    def __init__(self, settings: Settings) -> None:
        self._credentials = None
        try:
            self.token = Path(settings.peer_token).read_text("utf-8-sig").strip() if settings.peer_token else ""
            if authority := settings.tls_cert and (settings.tls_ca or settings.tls_cert):
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(authority)
                self._credentials = grpc.ssl_channel_credentials(Path(authority).read_bytes())
        except (OSError, ValueError) as error:
            raise InvalidArgument(f"--peer-token must be a text file, and --tls-ca a PEM file: {error}") from None

    def channel(self, address: str) -> grpc.Channel:
        return wire.open_channel(address, self._credentials)

    def metadata(self, address: str) -> tuple[tuple[str, str], ...]:
        return wire.bearer(self.token or owner_secret(address))
