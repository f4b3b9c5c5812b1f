"""The little that we ask of etcd, through its v3 gateway, from whichever of its members answers."""

import ssl
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from opfarm_proto.errors import InvalidArgument, Unavailable

T = TypeVar("T")

_TIMEOUT_SECONDS = 1.5
_DEFAULT_PORT = 2379


class Endpoint(NamedTuple):
    scheme: str
    host: str
    port: int


class Entry(NamedTuple):
    key: str
    value: bytes
    created: int  # The revision at which the key was made.


def parse_urls(text: str) -> list[Endpoint]:
    endpoints = []
    for url in map(str.strip, text.split(",")):
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/") or parts.username:
                raise ValueError
            endpoints.append(Endpoint(parts.scheme, parts.hostname, parts.port or _DEFAULT_PORT))
        except ValueError:
            shown = url.rpartition("@")[2]  # Never a password.
            raise InvalidArgument(f"{shown!r} is not an etcd URL; give http://HOST:PORT or https://HOST:PORT") from None
    return endpoints


class Etcd:
    """Its methods raise Unavailable when no member answers."""

    def __init__(self, endpoints: list[Endpoint], ca: str | None, certificate: str | None, key: str | None) -> None:
        try:
            from etcd3gw.client import Etcd3Client
            from etcd3gw.exceptions import Etcd3Exception
            from etcd3gw.lease import Lease
        except ImportError:
            raise InvalidArgument(
                "--etcd needs the extra `cluster`; in a clone, run: pip install '.[cluster]'"
            ) from None
        if bool(certificate) != bool(key):
            raise InvalidArgument("a client certificate needs both --etcd-cert and --etcd-key")
        if (ca or key) and any(endpoint.scheme != "https" for endpoint in endpoints):
            raise InvalidArgument("--etcd-ca and --etcd-cert are for https URLs, and an http one was given")
        try:
            context = ssl.create_default_context(cafile=ca) if ca or key else None
            if context and certificate:
                context.load_cert_chain(certificate, key, password="")
        except OSError as error:
            raise InvalidArgument(f"--etcd-ca, --etcd-cert and --etcd-key must be PEM files: {error}") from None
        self._lease, self._failures = Lease, (Etcd3Exception, OSError, ValueError, KeyError)
        self._clients = [
            Etcd3Client(host, port, scheme, ca, key, certificate, timeout=_TIMEOUT_SECONDS, api_path="/v3/")
            for scheme, host, port in endpoints
        ]
        for client in self._clients:
            client.session.trust_env = False  # No proxy, and no other authority than the one given.

    def grant(self, seconds: int) -> int:
        return int(self._ask(lambda client: client.lease(seconds).id))

    def refresh(self, lease: int) -> bool:
        """False if the lease is gone."""
        return bool(self._ask(lambda client: self._lease(lease, client).refresh()) > 0)

    def revoke(self, lease: int) -> None:
        self._ask(lambda client: self._lease(lease, client).revoke())

    def put(self, key: str, value: bytes, lease: int) -> None:
        self._ask(lambda client: client.put(key, value, self._lease(lease, client)))

    def revision(self) -> int:
        return int(self._ask(lambda client: client.status()["header"]["revision"]))

    def entries(self, prefix: str) -> list[Entry]:
        found = self._ask(lambda client: client.get_prefix(prefix))
        return [
            Entry(meta["key"].decode(errors="replace"), value, int(meta["create_revision"])) for value, meta in found
        ]

    def _ask(self, question: Callable[[Any], T]) -> T:
        for _ in self._clients:
            client = self._clients[0]
            try:
                return question(client)
            except self._failures as error:
                cause = f"{client.base_url}: {getattr(error, 'detail_text', None) or repr(error)}"
                self._clients = [*self._clients[1:], client]
        raise Unavailable(f"etcd does not answer at {cause}")
