"""A supervisor that wakes from a pause finds its call late, or its connection dropped, in an order that nobody sets.

These tests deal each order out to a real worker's calls. test_kills.py pauses a real supervisor.
"""

import grpc
import pytest

from opfarm_proto import wire
from opfarm_proto.errors import DeviceFault
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.v1.runtime_pb2_grpc import RuntimeStub
from opfarm_server.pool.workers import RemoteWorker
from opfarm_server.settings import Settings
from servers import MEMORY, PATIENCE

LATE, DROPPED = grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.UNAVAILABLE


class Lost(grpc.RpcError):
    def __init__(self, code):
        self.code, self.trailing_metadata = lambda: code, tuple


class LostAnswers(grpc.UnaryUnaryClientInterceptor):
    """The worker carries each call out, and the next answers turn into `codes`."""

    def __init__(self):
        self.codes = []

    def intercept_unary_unary(self, continuation, details, request):
        answer = continuation(details, request)
        if self.codes:
            raise Lost(self.codes.pop(0))
        return answer


@pytest.fixture(scope="module")
def worker():
    answers, open_channel = LostAnswers(), wire.open_channel
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wire, "open_channel", lambda *a, **k: grpc.intercept_channel(open_channel(*a, **k), answers))
        worker = RemoteWorker(Settings("127.0.0.1:0", memory=str(MEMORY)), 0, on_death=lambda: None)
    worker.answers = answers
    yield worker
    worker.stop(gently=False)


@pytest.mark.slow
@pytest.mark.parametrize("codes", [[LATE], [DROPPED], [LATE, DROPPED], [DROPPED, LATE]])
def test_a_healthy_worker_is_not_blamed(worker, codes):
    worker.answers.codes = list(codes)
    assert worker.check() == {}


@pytest.mark.slow
@pytest.mark.parametrize(("code", "cause"), [(LATE, "did not answer for 10 s"), (DROPPED, "dropped its connection")])
def test_the_same_trouble_twice_is_the_workers(worker, code, cause):
    worker.answers.codes = [code, code]
    with pytest.raises(DeviceFault, match=cause):
        worker.check()


@pytest.mark.slow
def test_a_repeated_open_leaves_the_session_as_it_is(worker):
    call = {"metadata": [(wire.SESSION_KEY, "twice")], "timeout": PATIENCE}
    runtime = RuntimeStub(worker.channel)
    worker.open_session("twice", 0, exclusive=True)
    runtime.CreateStream(pb.CreateStreamRequest(), **call)
    worker.open_session("twice", 0, exclusive=True)
    assert runtime.GetUsage(pb.GetUsageRequest(), **call).handles == 1
    assert worker.end_session("twice", None)
