"""What really crosses a connection."""

from collections import defaultdict

import numpy as np
import pytest

import opfarm
from networks import Forwarder
from servers import PATIENCE

COUNT = 1 << 21
SLACK = 20_000  # Bytes, for all but the tensors.


@pytest.fixture(params=["cpu_server", "standin_server"])
def watched(request):
    with (
        Forwarder(request.getfixturevalue(request.param).address) as forwarder,
        opfarm.connect(forwarder.address, transport="grpc") as session,
    ):
        yield session, forwarder


def grpc_messages(connection):
    """How many a client has sent, by the DATA frames of its HTTP/2 connection."""
    streams, start, count = defaultdict(bytearray), 24, 0
    while start < len(connection):
        end = start + 9 + int.from_bytes(connection[start : start + 3], "big")
        if connection[start + 3] == 0:
            streams[bytes(connection[start + 5 : start + 9])] += connection[start + 9 : end]
        start = end
    for data in streams.values():
        while data:
            del data[: 5 + int.from_bytes(data[1:5], "big")]
            count += 1
    return count


def test_masks_travel_as_bits_both_ways(watched):
    session, forwarder = watched
    a, b = np.random.default_rng(0).integers(0, 2, (2, COUNT), "uint8").view(bool)
    tensor = session.upload(a)
    assert np.array_equal(session.eq(tensor, b), a == b)
    assert np.array_equal(tensor.numpy(), a)
    for crossed in (forwarder.sent, forwarder.received):
        assert 0 < crossed - 2 * COUNT // 8 < SLACK


@pytest.mark.parametrize("length", [16, 1 << 16])
def test_a_broadcast_input_travels_unexpanded(watched, length):
    session, forwarder = watched
    rng = np.random.default_rng(0)
    a, row = rng.integers(0, 2, (COUNT // length, length), "uint8"), rng.integers(0, 2, length, "uint8")
    assert np.array_equal(session.eq(a, np.broadcast_to(row, a.shape)), a == row)
    assert 0 < forwarder.sent - a.nbytes - row.nbytes < SLACK


def test_a_fill_and_a_copy_between_tensors_send_no_elements(watched):
    session, forwarder = watched
    filled, copy = session.upload(np.broadcast_to(np.int16(3), COUNT)), session.empty(COUNT, "int16")
    copy.copy_(filled)
    filled.copy_(4)
    session.synchronize()
    assert forwarder.sent + forwarder.received < SLACK
    assert (copy.numpy() == 3).all()
    assert (filled.numpy() == 4).all()


def test_small_calls_share_messages(watched):
    session, forwarder = watched
    inputs = [np.arange(7) == number % 7 for number in range(1000)]
    futures = [session.submit("aclnnEqTensor", each, np.ones(7, bool)) for each in inputs]
    assert np.array_equal([future.result(PATIENCE) for future in futures], inputs)
    assert 0 < sum(map(grpc_messages, forwarder.upstream)) < len(futures) // 2
