"""Malformed requests, sent as a client in any language could send them."""

import contextlib

import grpc
import pytest

from opfarm_proto.v1 import pool_pb2, pool_pb2_grpc, runtime_pb2_grpc
from opfarm_proto.v1 import runtime_pb2 as pb
from servers import PATIENCE, until


class Refused(Exception):
    """Its text is the kind, the status and the message."""


class Client:
    def __init__(self, channel, pipelined):
        self.lease = pool_pb2_grpc.PoolStub(channel).OpenSession(pool_pb2.OpenSessionRequest())
        self.options = {"metadata": [("opfarm-session", next(self.lease).grant.session_id)], "timeout": PATIENCE}
        self.stub = runtime_pb2_grpc.RuntimeStub(channel)
        self._send = self._pipelined if pipelined else self._plain

    def __call__(self, name, **fields):
        answers = self._send(name, pb.Request(**{name: fields}))
        return b"".join(chunk.data for chunk in answers) if name in ("run", "read_tensor") else answers[0]

    def _plain(self, name, request):
        try:
            answer = getattr(self.stub, name.title().replace("_", ""))(getattr(request, name), **self.options)
            return list(answer) if name in ("run", "read_tensor") else [answer]
        except grpc.RpcError as failure:
            data = dict(failure.trailing_metadata())
            raise Refused(f"{data['opfarm-error']} {data['opfarm-status']} {failure.details()}") from None

    def _pipelined(self, name, request):
        batches = self.stub.Pipeline(iter([pb.Batch(requests=[request])]), **self.options)
        replies = [reply for batch in batches for reply in batch.replies]
        if replies[-1].HasField("error"):
            error = replies[-1].error
            raise Refused(f"{pb.Error.Kind.Name(error.kind)} {error.status} {error.message}")
        answers = [getattr(reply, reply.WhichOneof("answer")) for reply in replies]
        return answers[:-1] if name in ("run", "read_tensor") else answers


@pytest.fixture(params=["plain", "pipeline"])
def open_client(request, server):
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield lambda: Client(channel, request.param == "pipeline")


def data(dtype="int8", shape=(2,), content=b"\1\2"):
    return {"dtype": dtype, "shape": shape, "data": content}


def ref(handle, **view):
    return {"handle": handle, "view": view} if view else {"handle": handle}


TENSOR, OUT, STREAM, RELEASED, CONSUMED, PARTIAL = range(1, 7)
X = {"tensor": ref(TENSOR)}
EQ = {"operator": "aclnnEqTensor"}

BAD = {
    "unknown handle": ("read_tensor", {"tensor": ref(99)}, "INVALID_HANDLE.*99"),
    "stale handle": ("read_tensor", {"tensor": ref(RELEASED)}, "INVALID_HANDLE.*released"),
    "second release": ("release", {"handle": RELEASED}, "INVALID_HANDLE.*released"),
    "reused handle": ("create_stream", {"handle": RELEASED}, "INVALID_HANDLE.*new handle"),
    "stream as tensor": ("read_tensor", {"tensor": ref(STREAM)}, "INVALID_HANDLE.*a stream, not a tensor"),
    "tensor as event": ("wait_event", {"stream": STREAM, "event": TENSOR}, "INVALID_HANDLE.*not an event"),
    "tensor as stream": ("synchronize", {"handle": TENSOR}, "INVALID_HANDLE.*stream"),
    "consumed executor": ("execute", {"executor": CONSUMED}, "INVALID_HANDLE.*consumed"),
    "too few bytes": ("create_tensor", {"tensor": data("int16")}, "INVALID_ARGUMENT.*4 bytes, but 2"),
    "too many bytes": ("write_tensor", {**X, "data": b"abc"}, "INVALID_ARGUMENT.*2 bytes, but 3"),
    "no inline bytes": ("run", {**EQ, "arguments": [X, {"data": data(content=b"")}]}, "INVALID_ARGUMENT.*other"),
    "half an element": ("create_tensor", {"tensor": data("int32"), "more": True}, "INVALID_ARGUMENT.*whole"),
    "stray chunk": ("write_tensor", {**X, "position": 1, "data": b"a"}, "INVALID_ARGUMENT.*follow"),
    "overflow": ("create_tensor", {"tensor": data(shape=[2**32] * 2, content=b"")}, "INVALID_ARGUMENT.*overflows"),
    "negative shape": ("create_tensor", {"tensor": data(shape=[-1, -2])}, "INVALID_ARGUMENT.*negative"),
    "past the memory": ("create_tensor", {"tensor": data(shape=[2**50], content=b"")}, "QUOTA_EXCEEDED 207001"),
    "unknown dtype": ("create_tensor", {"tensor": data("object")}, "INVALID_ARGUMENT.*dtype 'object'"),
    "unknown operator": ("run", {"operator": "aclnnEqTenser"}, "OPERATOR 161002.*aclnnEqTensor"),
    "enormous name": ("run", {"operator": "算" * 50_000}, "OPERATOR 161002.*unknown operator"),
    "wrong kind": ("run", {**EQ, "arguments": [X, {"real": 1}]}, "OPERATOR 161002.*other.*must be a tensor"),
    "null pointer": ("run", {**EQ, "arguments": [X, {}]}, "OPERATOR 161001.*other"),
    "too many arguments": ("run", {**EQ, "arguments": [X] * 4}, "OPERATOR 161002.*takes 3"),
    "view outside": ("read_tensor", {"tensor": ref(TENSOR, shape=[2], strides=[2])}, "OPERATOR 161002.*outside"),
    "view backwards": ("read_tensor", {"tensor": ref(TENSOR, shape=[2], strides=[-1])}, "OPERATOR 161002.*strides"),
    "strides missing": ("read_tensor", {"tensor": ref(TENSOR, shape=[2])}, "INVALID_ARGUMENT.*strides"),
    "read cut short": ("read_tensor", {"tensor": ref(PARTIAL)}, "UNWRITTEN_TENSOR.*cut short"),
    "input cut short": ("run", {**EQ, "arguments": [X, {"tensor": ref(PARTIAL)}]}, "UNWRITTEN_TENSOR.*cut short"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_request_names_its_cause_and_changes_nothing(open_client, case):
    client = open_client()
    client("create_tensor", handle=TENSOR, tensor=data())
    client("create_tensor", handle=OUT, tensor=data("bool", content=b""))
    client("create_stream", handle=STREAM)
    client("release", handle=client("create_tensor", handle=RELEASED, tensor=data()).handle)
    client("get_workspace_size", handle=CONSUMED, arguments=[X, X, {"tensor": ref(OUT)}], **EQ)
    client("execute", executor=CONSUMED, stream=STREAM)
    client("create_tensor", handle=PARTIAL, tensor=data(content=b"\1"), more=True)
    client("synchronize")
    before = client("get_usage")

    name, fields, cause = BAD[case]
    with pytest.raises(Refused, match=cause):
        client(name, **fields)

    assert client("get_usage") == before
    assert client("run", arguments=[X, {"data": data(content=b"\1\3")}], **EQ) == b"\1\0"


def test_a_handle_means_nothing_in_another_session(open_client):
    owner, other = open_client(), open_client()
    handle = owner("create_tensor", tensor=data()).handle
    other("create_tensor", tensor=data())
    with pytest.raises(Refused, match="INVALID_HANDLE"):
        other("read_tensor", tensor=ref(handle))
    assert owner("read_tensor", tensor=ref(handle)) == b"\1\2"


def test_a_failed_execute_consumes_its_executor(open_client):
    client = open_client()
    client("create_tensor", handle=TENSOR, tensor=data())
    executor = client("get_workspace_size", arguments=[X, X, X], **EQ).executor
    with pytest.raises(Refused, match="999"):
        client("execute", executor=executor, stream=999)
    with pytest.raises(Refused, match="consumed"):
        client("execute", executor=executor)


def test_a_session_ends_with_its_open_session_call(server, open_client):
    client = open_client()
    client("create_tensor", tensor=data())
    client.lease.cancel()
    until(lambda: server.device_memory() == 0)
    with pytest.raises(grpc.RpcError) as failure:
        client.stub.GetUsage(pb.GetUsageRequest(), **client.options)
    assert dict(failure.value.trailing_metadata())["opfarm-error"] == "SESSION_LOST"


def test_bytes_that_are_no_message_are_refused(server):
    with contextlib.closing(grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)])) as channel:
        client = Client(channel, pipelined=True)
        with pytest.raises(grpc.RpcError) as plain:
            channel.unary_unary("/opfarm.v1.Runtime/Release")(b"\xff", **client.options)
        with pytest.raises(grpc.RpcError) as pipelined:
            list(channel.stream_stream("/opfarm.v1.Runtime/Pipeline")(iter([b"\xff"]), **client.options))
        assert plain.value.code() == pipelined.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert client("get_usage").handles == 0


def test_a_request_that_waits_does_not_hold_back_the_replies_before_it(cpu_server):
    windows = {"tensor": ref(TENSOR, shape=[1 << 16] * 3, strides=[1] * 3)}
    operands = [windows, {"tensor": windows["tensor"] | {"handle": OUT}}]
    with grpc.insecure_channel(cpu_server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        client = Client(channel, pipelined=False)
        for handle in (TENSOR, OUT):
            client("create_tensor", handle=handle, tensor=data("float32", [1 << 18], bytes(1 << 20)))
        client("run", operator="aclnnPrecisionCompare", arguments=operands, answer="QUEUED")
        write = pb.Request(id=2, write_tensor={**X, "data": bytes(1 << 20)})
        batch = pb.Batch(requests=[pb.Request(id=1, get_usage={}), write])
        assert next(client.stub.Pipeline(iter([batch]), **client.options)).replies[0].usage.handles == 2
