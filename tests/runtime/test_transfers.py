import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opfarm
from opfarm_proto.layout import Layout
from opfarm_server.backends.host_memory import HostMemory
from servers import launch

ON_EVERY_TRANSPORT = pytest.mark.usefixtures("transport")


def places(layout):
    return [layout.offset + int(np.dot(index, layout.strides)) for index in np.ndindex(layout.shape)]


@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from([0, 1, 2, 3, 4, 6, 12])), max_size=4), st.data())
def test_boxes_and_merging_keep_the_elements_and_their_order(dimensions, data):
    layout = Layout(tuple(n for n, _ in dimensions), tuple(s for _, s in dimensions), 5)
    start, stop = sorted(data.draw(st.integers(0, layout.size)) for _ in range(2))
    assert places(layout.merged()) == places(layout)
    assert [place for box in layout.boxes(start, stop) for place in places(box)] == places(layout)[start:stop]


@ON_EVERY_TRANSPORT
@pytest.mark.parametrize(
    ("shape", "strides"), [((700_001,), (2,)), ((601, 997), (1, 601)), ((2, 3, 100_003), (1, 2, 7))]
)
def test_strided_reads_and_writes_cross_chunk_boundaries(session, shape, strides):
    host = np.arange(1_400_010, dtype="int32")
    whole = session.upload(host)
    view = whole.as_strided(shape, strides, 3)
    expected = np.lib.stride_tricks.as_strided(host[3:], shape, [4 * stride for stride in strides])
    assert np.array_equal(view.numpy(), expected)
    expected *= -1
    view.copy_(expected)
    assert np.array_equal(whole.numpy(), host)


@ON_EVERY_TRANSPORT
def test_arrays_larger_than_a_grpc_message_go_through_one_call(session):
    a = np.arange(5_000_001, dtype="int32")
    b = a - a % 2
    assert np.array_equal(session.eq(a, b), a == b)
    assert session.usage() == opfarm.Usage(0, 0, 0)


def test_a_wide_transposed_array_is_uploaded_in_row_major_order(cpu_session):
    array = np.arange(1301 * 700, dtype=">i4").reshape(1301, 700).T
    assert np.array_equal(cpu_session.upload(array).numpy(), array)
    assert np.array_equal(cpu_session.upload(array, "float64").numpy(), array)


def test_a_tensor_that_nothing_wrote_is_neither_read_nor_compared(session):
    blank = session.empty(4, "float32")
    for use in (blank.numpy, lambda: session.eq(blank, 0), lambda: session.precision_compare(blank, blank)):
        with pytest.raises(opfarm.UnwrittenTensor):
            use()


@pytest.mark.parametrize("size", [100, 100_000, 3 << 20])
def test_a_buffer_never_shows_another_sessions_bytes(server, session, size):
    session.upload(0)  # The CPU back end keeps freed blocks only while a session has a stream.
    with server.connect() as other:
        other.upload(np.full(size, 0xAB, "uint8"))
    fresh = session.empty(size, "uint8")
    fresh.as_strided((), ()).copy_(0)
    assert not fresh.numpy().any()


def test_a_large_block_is_reused_only_once_nothing_needs_it(rigged):
    data = np.arange(1 << 20, dtype="int32")
    with rigged.connect() as session:
        x, golden, out = session.upload(data), session.upload(data), session.empty(data.shape, "bool")
        rigged.backend.hold_next()
        launch(session, session.stream(), "aclnnEqTensor", x, golden, out)
        x.release()
        session.upload(-data).release()
        others = [session.upload(data + shift) for shift in (1, 2)]
        rigged.backend.gate.set()
        assert out.numpy().all()
        assert all(np.array_equal(other.numpy(), data + shift) for shift, other in enumerate(others, 1))


def test_the_cpu_keeps_a_quarter_of_its_memory_at_most_and_none_once_it_is_idle():
    memory = HostMemory(32 << 20)
    memory.count_users(+1)
    blocks = [memory.take(4 << 20, zeroed=False) for _ in range(5)]
    kept = list(map(weakref.ref, blocks))
    while blocks:
        memory.give_back(blocks.pop())
    assert sum(block() is not None for block in kept) == 2
    memory.count_users(-1)
    assert all(block() is None for block in kept)


def test_the_devices_memory_is_shared_and_never_exceeded(server, session):
    most = session.device.memory * 3 // 4
    held = session.empty(most, "uint8")
    with server.connect() as other:
        with pytest.raises(opfarm.QuotaExceeded) as refusal:
            other.empty(most, "uint8")
        assert refusal.value.status == 207001
    held.release()
    assert session.empty(most, "uint8").shape == (most,)


@ON_EVERY_TRANSPORT
@pytest.mark.timeout(20)
def test_an_upload_past_the_devices_memory_stops_at_the_refusal(session):
    with pytest.raises(opfarm.QuotaExceeded):
        session.upload(np.broadcast_to(np.float32(1), (1 << 50,)))
    assert session.usage() == opfarm.Usage(0, 0, 0)


@pytest.mark.timeout(20)
def test_reading_a_view_larger_than_the_device_is_refused_and_the_session_goes_on(session):
    one = session.upload([1.0])
    with pytest.raises(opfarm.QuotaExceeded):
        one.as_strided((1 << 50,), (0,)).numpy()
    assert one.numpy() == 1
