"""Broadcasts and views, across the boundaries of vectors, tiles and threads."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

import opfarm_kernels as kernels
import oracle

ONE_OF_EACH_SIZE = ["int8", "float16", "float32", "int64", "complex128"]
seeded = settings(derandomize=True, deadline=None, max_examples=120, database=None)


def noise(shape, dtype, seed=0):
    return np.asarray(np.random.default_rng(seed).integers(0, 2, shape, np.uint8)).astype(dtype)


@st.composite
def shapes(draw):
    shape = []
    for _ in range(draw(st.integers(0, 8))):
        sizes = [1, 2, 3, 8, 16, 17, 65, 130, 513, 1025, 9000]
        shape.append(draw(st.sampled_from([size for size in sizes if size * math.prod(shape) <= 80_000])))
    return tuple(draw(st.permutations(shape)))


@st.composite
def views(draw, shape, dtype):
    """A view of `shape` whose axes are permuted, stepped and padded, perhaps unaligned, with its whole buffer."""
    order = range(len(shape))[::-1] if draw(st.booleans()) else draw(st.permutations(range(len(shape))))
    strides, span = [0] * len(shape), draw(st.sampled_from([1, 1, 1, 2, 3]))
    for axis in order:
        strides[axis] = span
        span = span * shape[axis] + draw(st.sampled_from([0, 0, 0, 1]))
    itemsize, offset = np.dtype(dtype).itemsize, draw(st.sampled_from([0, 1, 16]))
    buffer = np.full(offset + span * itemsize + 64, 0x55, np.uint8)
    view = np.ndarray(shape, dtype, buffer, offset, [stride * itemsize for stride in strides])
    view[...] = noise(shape, dtype, draw(st.integers(0, 1000)))
    return view, buffer


@st.composite
def inputs(draw, shape, dtype):
    if draw(st.booleans()):
        shape = tuple(draw(st.sampled_from([size, 1])) for size in shape[draw(st.integers(0, len(shape))) :])
    view, _ = draw(views(shape, dtype))
    view.flags.writeable = False
    return view


def assert_writes_only(out, buffer, expected, call):
    before = buffer.copy()
    call()
    np.ndarray(out.shape, out.dtype, before, out.ctypes.data - buffer.ctypes.data, out.strides)[...] = expected
    assert oracle.same_bits(buffer, before)


@seeded
@given(st.data(), shapes(), st.sampled_from(ONE_OF_EACH_SIZE), st.booleans(), st.sampled_from(["bool", "int64", None]))
def test_eq_on_any_views(data, shape, dtype, mixed, out_dtype):
    a, b = data.draw(inputs(shape, "int8" if mixed else dtype)), data.draw(inputs(shape, dtype))
    out, buffer = data.draw(views(shape, out_dtype or dtype))
    assert_writes_only(out, buffer, oracle.equal(a, b, dtype), lambda: kernels.compare("eq", a, b, out, b.dtype))


@seeded
@given(st.data(), shapes(), st.sampled_from(ONE_OF_EACH_SIZE), st.booleans())
def test_eq_in_place_on_any_views(data, shape, dtype, mixed):
    (a, buffer), b = data.draw(views(shape, "int8" if mixed else dtype)), data.draw(inputs(shape, dtype))
    assert_writes_only(a, buffer, oracle.equal(a, b, dtype), lambda: kernels.compare("eq", a, b, a, b.dtype))


@settings(seeded, max_examples=40)
@given(st.data(), shapes(), st.sampled_from(["lt", "ge"]), st.sampled_from(["int8", "float32"]))
def test_an_ordering_keeps_its_operands_apart_in_place_on_any_views(data, shape, relation, dtype):
    (a, buffer), b = data.draw(views(shape, dtype)), data.draw(inputs(shape, "float32"))
    expected = oracle.compare(relation, a, b, b.dtype)
    assert_writes_only(a, buffer, expected, lambda: kernels.compare(relation, a, b, a, b.dtype))


@seeded
@given(st.data(), shapes(), st.sampled_from(["float16", "float32"]))
def test_isclose_keeps_its_operands_apart_on_any_views(data, shape, dtype):
    a, b = data.draw(inputs(shape, dtype)), data.draw(inputs(shape, dtype))
    out, buffer = data.draw(views(shape, "bool"))
    expected = oracle.isclose(a, b, 1, 0, False)  # 0 is close to 1, but 1 is not close to 0
    assert_writes_only(out, buffer, expected, lambda: kernels.isclose(a, b, 1, 0, False, out))


@seeded
@given(st.data(), shapes(), st.sampled_from(["float16", "float32"]))
def test_same_bits_sees_one_difference_in_any_views(data, shape, dtype):
    (a, _), (b, _) = data.draw(views(shape, dtype)), data.draw(views(shape, dtype))
    b[...] = a
    assert kernels.same_bits(a, b)
    b[tuple(data.draw(st.sampled_from([0, size // 2, size - 1])) for size in shape)] = 2
    assert not kernels.same_bits(a, b)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
@pytest.mark.parametrize("shape", [(1027, 1031), (300_001, 3), (3, 300_001), (20_001, 50), (9, 100_003)])
def test_threads_cover_every_tile_once(shape, dtype):
    a, b = noise(shape, dtype, 1), noise(shape, dtype, 2)
    for other in (b, np.asfortranarray(b), b[0], b[:, :1], b[0, 0, ...]):
        for order in "CF":
            in_place = a.copy(order)  # a tile done twice would be wrong
            kernels.compare("eq", in_place, other, in_place, a.dtype)
            assert np.array_equal(in_place, a == other)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
@pytest.mark.parametrize("shape", [(1027, 531), (9001, 3), (3, 9001)])
@pytest.mark.parametrize(("order", "other_order"), ["CF", "FC"])
def test_an_output_in_another_order_is_filled(shape, dtype, order, other_order):
    a, b = noise(shape, dtype, 1).copy(order), noise(shape, dtype, 2).copy(order)
    out = np.full(shape, 7, dtype, other_order)
    kernels.compare("eq", a, b, out, a.dtype)
    assert np.array_equal(out, a == b)


def test_same_bits_looks_at_both_sides_of_every_boundary():
    a = np.zeros((1 << 20) + 3, np.float32)
    b = a.copy()
    for index in {edge + side for edge in range(0, a.size, 1 << 14) for side in (-1, 0)}:
        b[index] = -0.0
        assert not kernels.same_bits(a, b), index
        b[index] = 0.0
    assert kernels.same_bits(a, b)


def test_sliding_windows_are_inputs_like_any_other():
    windows = np.lib.stride_tricks.sliding_window_view(noise(900, "float32"), 300)
    out = np.empty(windows.shape, bool)
    kernels.compare("eq", windows, windows[0], out, windows.dtype)
    assert np.array_equal(out, windows == windows[0])


def test_empty_arrays_are_the_same_and_write_nothing():
    buffer, empty = np.zeros(8, bool), np.zeros((0, 8), np.float32)
    kernels.compare("eq", empty, np.zeros(8, np.float32), as_strided(buffer, (0, 8), (8, 1)), empty.dtype)
    assert not buffer.any()
    assert kernels.same_bits(empty, empty)


def test_the_last_of_more_than_2_to_the_32_elements_is_reached():
    side = (1 << 16) + 1
    a, b = np.zeros(2 * side - 1, np.int8), np.zeros(2 * side - 1, np.int8)
    windows = [as_strided(each, (side, side), (1, 1)) for each in (a, b)]
    assert kernels.same_bits(*windows)
    b[-1] = 1
    assert not kernels.same_bits(*windows)


def test_no_temporary_grows_with_the_tensors():
    a, b, out = np.zeros((3000, 3000), np.int8), np.zeros((3000, 3000), np.float32), np.empty((3000, 3000), bool)
    kernels.compare("eq", a[:999, :999].T, b[:999, :999], out[:999, :999], b.dtype)  # compiles
    tracemalloc.start()
    try:
        kernels.compare("eq", a.T, b, out, b.dtype)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < out.nbytes
    assert out.all()


@pytest.mark.parametrize(
    ("shape", "dtype"), [((2051, 1531), "int8"), ((1029, 1100), "float32"), ((700, 2050), "int64")]
)
def test_a_transposed_operand_large_enough_for_tiles_of_whole_rows(shape, dtype):
    dice = np.random.default_rng(0)
    a, b = dice.integers(3, size=shape).astype(dtype), dice.integers(3, size=shape[::-1]).astype(dtype).T
    expected, out = np.equal(a, b), np.zeros(shape, bool)
    kernels.compare("eq", a, b, out, a.dtype)
    kernels.compare("eq", a, b, a, a.dtype)
    assert np.array_equal(out, expected)
    assert np.array_equal(a, expected)
