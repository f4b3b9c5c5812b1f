"""Keeps a private server to the process that knows its secret."""

import hmac
from collections.abc import Callable
from typing import Any, NoReturn

import grpc

from opfarm_proto import wire
from opfarm_proto.errors import TokenRefused


def _refuse(requests: object, context: grpc.ServicerContext) -> NoReturn:
    wire.abort(context, TokenRefused("this server is private to the process that started it"))


class RequireSecret(grpc.ServerInterceptor):
    def __init__(self, secret: str) -> None:
        self._expected = f"Bearer {secret}".encode()

    def intercept_service(self, continuation: Callable[[Any], Any], details: grpc.HandlerCallDetails) -> Any:
        given = str(dict(details.invocation_metadata).get(wire.TOKEN_KEY)).encode()
        if hmac.compare_digest(given, self._expected):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(_refuse)
