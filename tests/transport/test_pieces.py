"""Calls that travel in pieces, or as stored elements and a view, give what NumPy gives."""

import math
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import contract
import opfarm
import oracle
from opfarm._calls import Call
from opfarm._link import Turn
from opfarm_server.session.transfers import Transfers
from servers import PATIENCE, launch, until
from transport.operands import operand
from transport.sizes import shrink

DTYPES = ("float32", "float32", "float16", "float64", "int8", "int32", "int64", "bool")
KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
def parts(monkeypatch):
    """The numbers of the pieces that have come back, in the order of their coming."""
    seen, take = [], Call.take
    monkeypatch.setattr(Call, "take", lambda call, reply, data: (seen.append(reply.part), take(call, reply, data)))
    return seen


def check_a_call(session, rng):
    full = rng.choice([1, 2, 3, 5, 7], rng.integers(1, 6)).tolist()
    full[rng.integers(len(full))] = int(rng.integers(2, max(3, 900 // math.prod(full))))
    lower = full[rng.choice([0, 0, 0, 1, 2, len(full)]) :]
    shapes = [tuple(n if rng.random() < 0.9 else 1 for n in shape) for shape in (full, lower)]
    method = rng.choice(["isclose", "eq", "ne", "lt", "ge"])
    dtypes = [rng.choice(DTYPES)] * 2 if method == "isclose" else rng.choice(DTYPES, 2)
    places = [(False, False), (False, False), (False, True), (True, False)][rng.integers(4)]
    operands = [operand(session, rng, *each) for each in zip(dtypes, shapes, places, strict=True)]
    (a, x), (b, y) = operands[:: rng.choice([1, -1])]
    if method == "isclose":
        got, expected = session.isclose(a, b, 0.5, 0.25), oracle.isclose(x, y, 0.5, 0.25, False)
    else:
        common = contract.dtype(contract.promoted(session.device.soc, x, y))
        got, expected = getattr(session, method)(a, b), oracle.compare(method, x, y, common)
    assert oracle.same_bits(got, expected)


def check_calls(session, monkeypatch, examples):
    @settings(max_examples=examples)
    @given(st.integers(0, 2**32), st.sampled_from([(192, 64, 16), (768, 256, 64), (1536, 100, 1000)]))
    def check(seed, sizes):
        shrink(monkeypatch, **dict(zip(("MESSAGE_BYTES", "CHUNK_BYTES", "LARGE"), sizes, strict=True)))
        check_a_call(session, np.random.default_rng(seed))

    check()
    assert session.usage() == opfarm.Usage(0, 0, 0)


@pytest.mark.parametrize("examples", [150, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("soc", ["a2", "950"])
def test_a_call_in_pieces_gives_the_mask_of_the_whole(cpu_family, monkeypatch, parts, soc, examples):
    check_calls(cpu_family(soc), monkeypatch, examples)
    assert parts.count(1) > examples // 4


def test_a_card_gets_arrays_of_any_layout_whole(standin_server, monkeypatch, parts):
    with standin_server.connect() as session:
        check_calls(session, monkeypatch, 60)
    assert set(parts) == {0}


@pytest.mark.parametrize("on_device", [False, True])
def test_an_operand_of_rank_0_is_narrowed_on_the_950_in_every_piece(cpu_family, parts, on_device):
    session, tenths = cpu_family("950"), np.full((3, MIB), 0.1, "float16")
    for shape, equal in (((), True), ((1,), False)):
        tenth = np.full(shape, 0.1)
        assert (session.eq(tenths, session.upload(tenth) if on_device else tenth) == equal).all()
    assert max(parts) > 0


@pytest.mark.parametrize(
    ("dtype", "count"),
    [
        ("bool", 2 * KIB),  # From here, bools go as bits.
        ("uint8", 24 * KIB - 40),  # Two of them fill a packet.
        ("uint8", 32 * KIB),  # From here, an attachment leads its message.
        ("uint8", 48 * KIB - 20),  # Its mask fills a packet.
        ("bool", MIB),  # A chunk of the mask.
        ("float32", 3 * MIB // 8),  # Two of them fill a message.
        ("float32", 3 * MIB // 4),  # One does.
    ],
)
def test_sizes_on_either_side_of_each_threshold_come_out_right(carried, dtype, count):
    rng = np.random.default_rng(count)
    left, right = rng.integers(0, 2, (2, count + 64), "uint8").astype(dtype)
    for size in range(count - 48, count + 48) if 2 * KIB < count < 64 * KIB else (count - 1, count, count + 1):
        a, b = left[:size], right[:size]
        golden, expected = carried.upload(b), contract.mask(a == b)
        assert oracle.same_bits(golden.numpy(), b)
        assert oracle.same_bits(carried.eq(a, b), expected)
        assert oracle.same_bits(carried.eq(a, golden), expected)


def test_pieces_that_overtake_one_that_waited_for_its_golden_land_in_their_places(
    transport, rigged, monkeypatch, parts
):
    a, b = np.random.default_rng(0).integers(0, 2, (2, 1000), "int8")
    flush, read, reading = Turn.flush, Transfers.read, threading.Event()

    def let_the_golden_finish(turn):
        flush(turn)
        if not reading.is_set():
            session.usage()  # The first piece is now queued behind the golden.
            rigged.backend.gate.set()
            assert reading.wait(PATIENCE)

    def read_once_overtaken(*arguments):
        reading.set()
        until(lambda: parts)
        return read(*arguments)

    with rigged.connect() as session:
        golden = session.upload(b)
        rigged.backend.hold_next()
        launch(session, session.stream(), "aclnnInplaceEqTensor", golden, 0)
        shrink(monkeypatch, MESSAGE_BYTES=300, CHUNK_BYTES=100)
        monkeypatch.setattr(Turn, "flush", let_the_golden_finish)
        monkeypatch.setattr(Transfers, "read", read_once_overtaken)
        assert np.array_equal(session.eq(a, golden), a == (b == 0))
    assert parts != sorted(parts)


def test_a_golden_whose_kernel_failed_gives_no_mask(transport, rigged):
    with rigged.connect() as session:
        golden = session.upload(a := np.ones(3 * MIB, "int8"))
        rigged.backend.fail_next("broken")
        session.eq_(golden, 1)
        with pytest.raises(opfarm.DeviceFault, match="broken"):
            session.eq(a, golden)


def test_a_large_call_is_refused_as_a_small_one_is(carried):
    large = np.ones((2, MIB), "float32")
    for call, error in (
        (lambda: carried.eq(large, large[:, 1:]), opfarm.OperatorError),
        (lambda: carried.isclose(large, large.astype("int32")), opfarm.OperatorError),
        (lambda: carried.eq(large.reshape((1,) * 7 + large.shape), 1), opfarm.OperatorError),
        (lambda: carried.isclose(large, large, large), opfarm.OperatorError),
        (lambda: carried.eq(large, carried.empty(large.shape, "float32")), opfarm.UnwrittenTensor),
    ):
        with pytest.raises(error):
            call()
        assert carried.eq(large, 1).all()


def test_the_refusal_of_a_first_piece_stops_the_rest(carried, monkeypatch):
    flushes, flush = [], Turn.flush
    monkeypatch.setattr(Turn, "flush", lambda turn: (flush(turn), flushes.append(until(lambda: turn.is_refused))))
    with pytest.raises(opfarm.OperatorError, match="same dtype"):
        carried.isclose(np.ones(4 * MIB, "float32"), np.ones(4 * MIB, "int32"))
    assert len(flushes) == 1
