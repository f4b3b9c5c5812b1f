"""The Runtime service. Each plain call is derived from its field in the pipeline's Request."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from opfarm_proto import attachments, wire
from opfarm_proto.errors import SessionLost
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.services.failures import as_error, parse
from opfarm_server.services.invitations import invite
from opfarm_server.services.pipeline import Pipeline
from opfarm_server.session.answers import Piece
from opfarm_server.session.requests import Session
from opfarm_server.settings import Settings

SERVICE = pb.DESCRIPTOR.services_by_name["Runtime"]
_STREAMED = pb.Chunk.DESCRIPTOR

Sessions = Callable[[str], Session]


def runtime_handler(find: Sessions, settings: Settings) -> grpc.GenericRpcHandler:
    def pipeline(batches: Iterator[bytes], context: grpc.ServicerContext, send: Callable[[bytes | None], None]) -> None:
        try:
            Pipeline(find(session_id_of(context)), lambda parts: send(attachments.join(parts))).serve(batches)
        except grpc.RpcError:
            return  # The caller has gone.
        except Exception as exception:
            wire.set_status(context, as_error(exception))
        send(None)

    # This form, which gRPC's own health service uses, lets any thread send. A generator would cost each reply a
    # hand-over between threads.
    pipeline.experimental_non_blocking = True  # type: ignore[attr-defined]

    def invitation(request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            return invite(settings, find(session_id_of(context)), parse(pb.InviteRequest, request)).SerializeToString()
        except Exception as exception:
            wire.abort(context, as_error(exception))

    attachments.reuse_freed_memory()
    handlers: dict[str, Any] = {
        "Pipeline": grpc.stream_stream_rpc_method_handler(pipeline),
        "Invite": grpc.unary_unary_rpc_method_handler(invitation),
    }
    fields = {field.message_type: field.name for field in pb.Request.DESCRIPTOR.oneofs_by_name["call"].fields}
    for method in SERVICE.methods:
        if method.input_type in fields:
            answers = partial(_answers, find, fields[method.input_type], getattr(pb, method.input_type.name))
            handlers[method.name] = (
                grpc.unary_stream_rpc_method_handler(answers)
                if method.output_type == _STREAMED
                else grpc.unary_unary_rpc_method_handler(partial(_only, answers))
            )
    return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)


def session_id_of(context: grpc.ServicerContext) -> str:
    session_id = dict(context.invocation_metadata()).get(wire.SESSION_KEY)
    if not isinstance(session_id, str):
        raise SessionLost(f"the metadata {wire.SESSION_KEY} is missing; Pool.OpenSession grants its value")
    return session_id


def _only(answers: Callable[..., Iterator[bytes]], request: bytes, context: grpc.ServicerContext) -> bytes:
    return b"".join(answers(request, context))


def _answers(
    find: Sessions, name: str, cls: type[Message], request: bytes, context: grpc.ServicerContext
) -> Iterator[bytes]:
    try:
        answer = find(session_id_of(context)).handle(name, parse(cls, request))
        if isinstance(answer, Message):
            yield answer.SerializeToString()
            return
        with closing(answer):
            woken = threading.Event()
            answer.when_ready(woken.set)
            if context.add_callback(woken.set):
                woken.wait()
            if answer.is_ready:
                yield from ((each.whole() if isinstance(each, Piece) else each).SerializeToString() for each in answer)
    except Exception as exception:
        wire.abort(context, as_error(exception))
