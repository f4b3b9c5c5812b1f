"""A client that breaks a socket pipeline's rules harms only itself."""

import contextlib
import fcntl
import mmap
import os
import random
import socket
import struct

import numpy as np
import pytest

from opfarm_proto.v1 import runtime_pb2 as pb
from pool.farm import works
from raw import NOTICE, PACKET, SLOT, SLOTS, RawSession, batch, leading
from servers import PATIENCE, regions, until

SOCKETS = ("shared-memory", "tcp")
SIZE = 1 << 20
USAGE = batch(pb.Request(get_usage={}))


@pytest.fixture(autouse=True)
def neighbour(cpu_server):
    """A session on the same device, which the test must leave as it was."""
    data = np.arange(SIZE, dtype="int32")
    with cpu_server.connect() as session:
        tensor = session.upload(data)
        yield session
        assert np.array_equal(tensor.numpy(), data)
        assert works(session)


def comparison(a, b):
    arguments = [{"data": {"dtype": "uint8", "shape": [len(a)], "attachment": number}} for number in (1, 2)]
    request = pb.Request(run={"operator": "aclnnEqTensor", "arguments": arguments}, attachments=[0, 0], form="ATTACHED")
    return leading([a, b]) + batch(request)


def still_answers(pipe):
    pipe.send(comparison(b"ab" * 40_000, b"aa" * 40_000))
    return pb.Replies.FromString(pipe.receive()).attachments == [b"\1\0" * 40_000]


def test_a_region_can_be_neither_resized_nor_sealed_against_the_server(raw):
    pipe = raw.join("shared-memory")
    whole = os.fstat(pipe.descriptor).st_size
    for size in (0, whole - 1, whole + 1):
        with pytest.raises(PermissionError):
            os.ftruncate(pipe.descriptor, size)
    with pytest.raises(PermissionError):
        fcntl.fcntl(pipe.descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)
    assert still_answers(pipe)


def test_a_region_holds_nothing_of_another_session(raw):
    assert not np.frombuffer(raw.join("shared-memory").memory[:], "uint8").any()


@pytest.mark.parametrize("harm", ["rewrite", "punch"])
def test_a_region_that_changes_under_the_server_does_it_no_harm(cpu_server, raw, harm):
    message, dice, answered = comparison(b"a" * SIZE, b"a" * SIZE), random.Random(0), 0
    for _ in range(20):
        with RawSession(raw.channel) as session:
            pipe = session.join("shared-memory")
            with contextlib.suppress(ConnectionError):
                for number in range(1, SLOTS + 1):  # Any more would wait for their replies to be read.
                    pipe.memory[: len(message)] = message
                    pipe.requests.send(NOTICE.pack(0, len(message), number))
                    for _ in range(dice.randrange(20)):
                        if harm == "punch":
                            pipe.memory.madvise(
                                mmap.MADV_REMOVE, dice.randrange(len(message)) & -mmap.PAGESIZE, SIZE // 8
                            )
                        else:  # At the attachments' lengths, in their data, or in the request.
                            start = dice.choice((60, SIZE // 2, SIZE // 2, SIZE // 2, SIZE + 124, len(message) - 20))
                            pipe.memory[start + dice.randrange(4)] = dice.randrange(256)
                    answered += bool(pipe.requests.recv(8))
    assert answered
    assert cpu_server.process.poll() is None


@pytest.mark.parametrize(
    "packet",
    [
        NOTICE.pack(SLOTS, 8, 1),
        NOTICE.pack(SLOTS - 1, SLOT + 1, 1),
        NOTICE.pack(0, 2**32 - 1, 1),
        NOTICE.pack(0, 8, 1),  # The slot holds no batch.
        NOTICE.pack(0, 0, 1) + b"x",
        b"\0",
        USAGE * (PACKET // len(USAGE) + 1),
        b"\xff" * 100,
    ],
    ids=["no such slot", "past its slot", "huge", "garbage", "long", "short", "oversized packet", "no batch"],
)
def test_a_bad_notice_or_packet_ends_the_pipeline(raw, packet):
    pipe = raw.join("shared-memory")
    assert still_answers(pipe)
    pipe.memory[:8] = b"\xff" * 8
    pipe.requests.send(packet)
    assert pipe.receive() is None


@pytest.mark.parametrize("frame", [struct.pack("<I", SLOT + 1), b"\xff" * 4, b"\2\0\0\0\xff\xff"])
def test_a_bad_frame_ends_the_pipeline(raw, frame):
    pipe = raw.join("tcp")
    assert still_answers(pipe)
    pipe.requests.sendall(frame)
    assert pipe.receive() is None


def test_a_frame_that_is_cut_short_is_not_carried_out(raw):
    pipe, create = raw.join("tcp"), batch(pb.Request(create_stream={}))
    pipe.requests.sendall(struct.pack("<I", len(create) + len(USAGE)) + create)
    pipe.requests.shutdown(socket.SHUT_WR)
    assert pipe.receive() is None
    assert raw.stub.GetUsage(pb.GetUsageRequest(), metadata=raw.metadata).handles == 0


def read_for_ever(pipe):
    """Asks for far more than the pipe holds, and returns once the server has begun to send."""
    pipe.ask(create_tensor={"handle": 1, "tensor": {"dtype": "uint8", "shape": [SIZE], "data": bytes(SIZE)}})
    pipe.send(batch(*[pb.Request(read_tensor={"tensor": {"handle": 1}}, form="ATTACHED")] * 200))
    assert pipe.replies.recv(1, socket.MSG_PEEK)


@pytest.mark.parametrize("receipt", [b"x", struct.pack("<Q", 0), struct.pack("<Q", 2**64 - 1)])
def test_false_receipts_leave_the_server_able_to_end_the_session(cpu_server, raw, neighbour, receipt):
    pipe = raw.join("shared-memory")
    read_for_ever(pipe)
    with contextlib.suppress(ConnectionError):
        pipe.replies.send(receipt)
    raw.lease.cancel()
    until(lambda: len(regions(cpu_server.process.pid)) == 1)
    until(lambda: (usage := neighbour.usage()).device_memory == usage.session_memory)


@pytest.mark.parametrize("way", SOCKETS)
@pytest.mark.parametrize("stall", ["never reads", "stops in a message", "abandons its pipe"])
def test_a_stalled_client_holds_up_no_other_and_keeps_no_device(farm, way, stall):
    farm.only(0)
    worker = farm.device(0).worker_pid
    with RawSession(farm.channel) as session:
        pipe = session.join(way)
        if stall == "stops in a message":
            pipe.requests.send(NOTICE.pack(0, 0, 1) if way == "shared-memory" else struct.pack("<I", 100) + b"x")
        else:
            read_for_ever(pipe)
        if stall == "abandons its pipe":
            pipe.requests.close()
            pipe.replies.close()
        with farm.connect() as other:
            assert works(other)
        heir = farm.queue(exclusive=True)
        session.lease.cancel()
        with heir.result(PATIENCE) as other:
            assert other.usage().device_memory == 0
        until(lambda: not regions(worker))
    assert farm.device(0).worker_pid == worker
