"""Writes that the server takes from a broadcast or from another tensor."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opfarm
from opfarm_proto.v1 import runtime_pb2 as pb
from servers import launch
from transport.operands import operand
from transport.sizes import shrink

MIB = 1 << 20


def test_a_view_is_filled_from_any_array_or_tensor_and_the_rest_of_its_buffer_is_kept(session, monkeypatch):
    @settings(max_examples=60)
    @given(st.integers(0, 2**32), st.sampled_from([64, 1000, MIB]))
    def check(seed, chunk):
        shrink(monkeypatch, LARGE=8, COPIED_BYTES=chunk)
        rng = np.random.default_rng(seed)
        shape = rng.choice([1, 2, 3, 5, 7], rng.integers(0, 5)).tolist()
        dtype = rng.choice(["int8", "float32", "float64"])
        whole = session.upload(expected := np.full(2 * math.prod(shape) + 1, 9, dtype))
        view = expected[1::2].reshape(shape[::-1]).T
        target = whole.as_strided(shape, [stride // view.itemsize for stride in view.strides], 1)
        lower = [length if rng.random() < 0.7 else 1 for length in shape[rng.integers(2) :]]
        source, plain = operand(session, rng, rng.choice([dtype, dtype, "int8"]), lower, rng.random() < 0.5)
        target.copy_(source)
        view[...] = plain
        assert np.array_equal(whole.numpy(), expected)

    check()


def test_large_copies_and_broadcasts_cross_chunk_boundaries(transport, session):
    rng = np.random.default_rng(0)
    grid, row = rng.integers(0, 100, (601, 997), "int32"), rng.integers(0, 100, 997, "int32")
    target = session.upload(np.broadcast_to(row, grid.shape))
    assert (target.numpy() == row).all()
    assert np.array_equal(target.copy_(session.upload(grid.T).as_strided(grid.shape, (1, 601))).numpy(), grid)
    assert (target.copy_(grid[:, :1]).numpy() == grid[:, :1]).all()


def test_a_copy_within_one_buffer_or_from_another_session_takes_the_elements_as_they_were(server, session):
    x = session.upload(np.arange(6))
    x.as_strided((5,), (1,), 1).copy_(x.as_strided((5,), (1,)))
    assert x.numpy().tolist() == [0, 0, 1, 2, 3, 4]
    with server.connect() as other:
        assert x.copy_(other.upload([7])).numpy().tolist() == [7] * 6


def test_a_copy_waits_for_the_work_on_its_source_and_sees_no_later_write(rigged):
    with rigged.connect() as session:
        source, target = session.upload([4, 5]), session.upload([9, 9])
        rigged.backend.hold_next()
        launch(session, session.stream(), "aclnnInplaceEqTensor", source, 4)
        target.copy_(source)
        source.copy_(7)
        with pytest.raises(opfarm.WaitTimeout):
            session.submit("aclnnEqTensor", target, 1).result(0.05)
        rigged.backend.gate.set()
        assert target.numpy().tolist() == [1, 0]


def test_a_source_that_cannot_be_trusted_never_passes_for_a_copy(rigged):
    with rigged.connect() as session:
        target, failed, stale = (session.upload([True]) for _ in range(3))
        rigged.backend.fail_next("broken")
        session.eq_(failed, True)
        for source, error in ((session.empty(1, "bool"), opfarm.UnwrittenTensor), (failed, opfarm.DeviceFault)):
            with pytest.raises(error):
                target.copy_(source).numpy()
        with pytest.raises(opfarm.DeviceFault):
            target.numpy()
        session.eq([1, 2], 0, out=stale)
        with pytest.raises(opfarm.OperatorError):
            target.copy_(stale).numpy()
        with contextlib.suppress(opfarm.DeviceFault):
            session.close()


def view(shape=(4,), strides=(0,), offset=0):
    return {"shape": shape, "strides": strides, "offset": offset}


@pytest.mark.parametrize(
    "wrong",
    [
        {"view": view(strides=(1,))},
        {"view": view(offset=1)},
        {"view": view(strides=(-1,))},
        {"view": view((2, 2), (0, 0))},
        {"view": view(), "data": b"\7"},
        {"view": view(), "length": 0},
        {"view": view(), "length": 10},
        {"view": view(), "length": 2**31, "more": True},
        {"view": view(), "length": 3, "more": True},
        {"view": view(), "length": 4, "position": 4},
        {"source": {"handle": 1}},
        {"source": {"handle": 2}},
        {"source": {"handle": 3}},
    ],
)
def test_a_copy_that_reaches_outside_its_source_or_does_not_fit_is_refused(raw, wrong):
    pipe = raw.join("tcp")
    for handle, (dtype, length) in enumerate((("int16", 4), ("uint16", 4), ("int16", 3)), 1):
        tensor = {"dtype": dtype, "shape": [length], "data": bytes(2 * length)}
        pipe.ask(create_tensor={"handle": handle, "tensor": tensor})
    write = {"tensor": {"handle": 1}, "data": b"\7\7", "length": 8}
    assert pipe.ask(write_tensor=write | wrong).error.kind in (pb.Error.INVALID_ARGUMENT, pb.Error.OPERATOR)
    assert pipe.ask(read_tensor={"tensor": {"handle": 1}}).chunk.data == bytes(8)
    assert pipe.ask(write_tensor=write | {"view": view()}).HasField("done")
