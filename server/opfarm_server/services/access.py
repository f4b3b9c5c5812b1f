"""Who is calling, and whether they may."""

import hmac
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import grpc

from opfarm_proto import wire
from opfarm_proto.errors import Error, TokenRefused
from opfarm_proto.tokens import Token, TokenFile, digest

# Whoever has the secret that the server made for itself: its supervisor, its private parent, or its own user.
OWNER = Token("", "admin")
ANYONE = Token("")

_HEALTH = "/grpc.health.v1.Health/"
_OWNERS_ONLY = "/opfarm.v1.Worker/"
_ADMINS_ONLY = "/opfarm.v1.Cluster/"
# A waiter that another host sent here has a ticket in place of its token.
_OPEN_TO_TICKETS = ("/opfarm.v1.Runtime/", "/opfarm.v1.Pool/OpenSession")


class Access(grpc.ServerInterceptor):
    def __init__(self, secret: str, tokens: str | None, private: bool) -> None:
        self._secret = secret.encode()
        self._tokens = TokenFile(Path(tokens)) if tokens else None
        self._private = private
        self.is_ticket: Callable[[str], bool] = lambda given: False

    def identify(self, metadata: Iterable[Any]) -> Token:
        given = _bearer(metadata)
        if hmac.compare_digest(given.encode(), self._secret):
            return OWNER
        if self._private:
            raise TokenRefused("this server is private to the process that started it")
        if not self._tokens:
            return ANYONE
        if not given:
            raise TokenRefused("this server wants a token; set OPFARM_TOKEN")
        if token := self.token_with_hash(digest(given)):
            return token
        raise TokenRefused("the server does not know this token; it may have been revoked")

    def check_admin(self, metadata: Iterable[Any]) -> None:
        token = self.identify(metadata)
        if token is ANYONE:
            raise TokenRefused("without tokens, only the server's own user may do this, on the server's own host")
        if token.role != "admin":
            raise TokenRefused(f"this takes an admin's token, and {token.name!r} is a user's")

    def token_with_hash(self, sha256: str) -> Token | None:
        return (self._tokens.current() or {}).get(sha256) if self._tokens else ANYONE

    def is_revoked(self, token: Token) -> bool:
        """A file that cannot be read revokes nothing, so that a slip of the editor does not end running jobs."""
        current = self._tokens.current() if self._tokens and token.sha256 else None
        return current is not None and token.sha256 not in current

    def intercept_service(self, continuation: Callable[[Any], Any], details: grpc.HandlerCallDetails) -> Any:
        if details.method.startswith(_OPEN_TO_TICKETS) and self.is_ticket(_bearer(details.invocation_metadata)):
            return continuation(details)
        try:
            if details.method.startswith(_ADMINS_ONLY) and self._tokens:
                self.check_admin(details.invocation_metadata)
            if not details.method.startswith(_HEALTH) or self._private:
                token = self.identify(details.invocation_metadata)
                if details.method.startswith(_OWNERS_ONLY) and token is not OWNER:
                    raise TokenRefused("only this worker's supervisor may call that")
        except TokenRefused as error:
            return grpc.stream_stream_rpc_method_handler(partial(_refuse, error.again()))
        return continuation(details)


def _bearer(metadata: Iterable[Any]) -> str:
    return str(dict(metadata).get(wire.TOKEN_KEY, "")).removeprefix("Bearer ")


def _refuse(error: Error, requests: object, context: grpc.ServicerContext) -> NoReturn:
    wire.abort(context, error)
