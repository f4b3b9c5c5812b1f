"""Runtime on the supervisor's port, for callers that cannot reach a worker's: their bytes are passed on unparsed."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import grpc

from opfarm_proto import attachments, wire
from opfarm_proto.errors import Error, SessionLost
from opfarm_server.services.runtime import SERVICE, session_id_of


class Relay(grpc.GenericRpcHandler):
    def __init__(self, channel_of: Callable[[str], grpc.Channel]) -> None:
        attachments.reuse_freed_memory()
        self._channel_of = channel_of
        # On the wire, every kind of call is a stream in each direction.
        paths = [f"/{SERVICE.full_name}/{method.name}" for method in SERVICE.methods]
        self._handlers: dict[str, Any] = {
            path: grpc.stream_stream_rpc_method_handler(partial(self._pass_on, path)) for path in paths
        }

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        return self._handlers.get(handler_call_details.method)

    def _pass_on(self, path: str, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        metadata = tuple(
            pair for pair in context.invocation_metadata() if pair[0] in (wire.SESSION_KEY, wire.TOKEN_KEY)
        )
        try:
            method: Any = self._channel_of(session_id_of(context)).stream_stream(path)
            replies = method(_until_gone(requests), metadata=metadata)
        except Error as error:
            wire.abort(context, error)
        except ValueError:  # The channel has been closed just now.
            wire.abort(context, SessionLost("the device's worker has gone"))
        if not context.add_callback(replies.cancel):
            replies.cancel()
        try:
            yield from replies
        except grpc.RpcError:
            context.set_trailing_metadata(tuple(replies.trailing_metadata() or ()))
            context.abort(replies.code(), replies.details() or "")


def _until_gone(requests: Iterator[bytes]) -> Iterator[bytes]:
    with contextlib.suppress(grpc.RpcError):
        yield from requests
