"""What the kernels compute for each dtype, on contiguous lines long enough to reach the vector code."""

import functools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opfarm_kernels as kernels
import oracle

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"]
INF = float("inf")
TOLERANCES = [(0, 0), (1e-5, 1e-8), (0.5, 0), (0, 1), (1, 0), (3, 0.5), (INF, 0), (0, INF), (0, 2.0**63), (1e300, 0)]


def special_values(name):
    dtype = np.dtype(name)
    if name == "bool":
        return np.array([0, 1, 2, 128, 255], np.uint8).view(bool)
    if name in INTEGERS:
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        centres = [0, low, high, 256, 2048, 65520, 2**24, 2**24 + 2**16, 2**53, 2**60 + 2**36, 2**63]
        return np.array(sorted({n + d for n in centres for d in (-2, -1, 0, 1, 2) if low <= n + d <= high}), dtype)
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1.0, 1 + 2.0**-30, INF, np.nan]
        return np.array([complex(real, imaginary) for real in parts for imaginary in parts], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0, 1, 1.5, 2, 2049, 65519.99, 1 + 2.0**-8 + 2.0**-40, 1 + 2.0**-11 + 2.0**-40, INF, np.nan]
    sizes += [float(info.max), float(info.tiny), float(info.tiny) * float(info.eps), 1 + float(info.eps)]
    return oracle.cast(np.array(sizes + [-size for size in sizes]), dtype)


def all_pairs(first, second):
    """Repeated, so that each pair meets both the vector loop and its tail."""
    a, b = np.repeat(first, len(second)), np.tile(second, len(first))
    return np.resize(a, 2 * len(a) + 301), np.resize(b, 2 * len(a) + 301)


def relations(dtype):
    return ("eq", "ne") if "complex" in dtype else oracle.RELATIONS


def compare(relation, a, b, common, out_dtype=bool):
    out = np.full(np.broadcast_shapes(a.shape, b.shape), 7, np.uint8).astype(out_dtype)
    kernels.compare(relation, a, b, out, np.dtype(common))
    return out


equal = functools.partial(compare, "eq")


def assert_isclose_agrees(a, b, rtol, atol, equal_nan=False):
    out = np.full(a.shape, 7, np.uint8)
    kernels.isclose(a, b, rtol, atol, equal_nan, out.view(bool))
    np.testing.assert_array_equal(out, oracle.isclose(a, b, rtol, atol, equal_nan), f"{rtol=} {atol=}")


@pytest.mark.parametrize("dtype", DTYPES)
def test_relations_on_special_values(dtype):
    a, b = all_pairs(special_values(dtype), special_values(dtype))
    for relation in relations(dtype):
        assert oracle.same_bits(compare(relation, a, b, dtype), oracle.compare(relation, a, b, dtype)), relation


@pytest.mark.parametrize("dtype", DTYPES)
def test_relations_in_place_leave_ones_and_zeros(dtype):
    for relation in relations(dtype):
        a, b = all_pairs(special_values(dtype), special_values(dtype))
        expected = oracle.cast(oracle.compare(relation, a, b, dtype), dtype)
        kernels.compare(relation, a, b, a, a.dtype)
        assert oracle.same_bits(a, expected), relation


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS])
def test_all_equal_is_decided_by_any_one_pair(dtype):
    values = special_values(dtype)
    pairs = np.repeat(values, len(values)), np.tile(values, len(values))
    for index, (x, y, same) in enumerate(
        zip(*(side[:, None] for side in pairs), oracle.equal(*pairs, dtype), strict=True)
    ):
        a, b = np.zeros((2, 301), dtype)
        place = slice(index * 7 % 301, index * 7 % 301 + 1)
        a[place], b[place] = x, y
        assert kernels.all_equal(a, b, a.dtype) == same, (x, y)


@pytest.mark.parametrize("size", [5, 1 << 22])
def test_all_equal_casts_before_it_compares(size):
    a, b = np.full(size, -1, np.int8), np.full(size, -1, np.int16)
    assert kernels.all_equal(a, b, b.dtype)
    b[-1] = 255
    assert not kernels.all_equal(a, b, b.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_eq_stores_in_any_dtype(dtype):
    a, b = all_pairs(special_values("int8"), special_values("int8"))
    assert oracle.same_bits(equal(a, b, "int8", dtype), oracle.cast(a == b, dtype))


@pytest.mark.parametrize(
    ("source", "common"),
    [
        *[("bool", common) for common in ("int8", "float16", "bfloat16", "complex64")],
        *[("int8", "int16"), ("uint8", "int16"), ("int32", "int64"), ("int64", "int8"), ("int32", "uint8")],
        *[("int64", common) for common in (*FLOATS, "complex64")],
        *[("uint64", "float16"), ("uint64", "float32"), ("int64", "uint64"), ("int32", "bfloat16")],
        *[("float64", common) for common in ("float16", "bfloat16", "float32", "complex128")],
        *[("float16", "bfloat16"), ("bfloat16", "float16"), ("float16", "complex64"), ("bfloat16", "float64")],
        *[("complex64", "complex128"), ("complex128", "complex64")],
    ],
)
def test_inputs_are_cast_before_they_are_compared(source, common):
    values = special_values(source)
    a, b = all_pairs(values, oracle.cast(values, common))
    np.testing.assert_array_equal(equal(a, b, common), oracle.equal(a, b, common))
    np.testing.assert_array_equal(equal(b, values[-2, ...], common), oracle.equal(b, values[-2, ...], common))


@pytest.mark.parametrize(
    "dtypes",
    [
        ("float16", "float32", "float32", "float16"),
        ("int64", "float16", "float16", "bool"),
        ("bool", "int32", "bfloat16", "uint16"),
        ("int8", "int64", "int8", "bool"),
        ("bool", "float64", "complex64", "complex64"),
    ],
    ids="-".join,
)
def test_large_jobs_cast_as_small_ones_do(dtypes):
    first, second, common, out_dtype = dtypes
    a, b = all_pairs(special_values(first), special_values(second))
    out = equal(np.broadcast_to(a, ((1 << 22) // len(a) + 1, len(a))), b, common, out_dtype)
    assert (out == oracle.equal(a, b, common)).all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float_widens_exactly(dtype):
    a = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    wide = oracle.cast(a, np.float32)
    np.testing.assert_array_equal(equal(a, wide, np.float32), ~np.isnan(wide))
    assert_isclose_agrees(a, np.roll(a, 1), 2.0**-10, 0, equal_nan=True)


@pytest.mark.parametrize("source", ["float32", "float64"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrowing_rounds_on_and_beside_every_tie(source, dtype):
    steps = oracle.cast(np.arange(1 << 16, dtype=np.uint16).view(dtype), np.float64)
    with np.errstate(all="ignore"):
        ties = ((steps[:-1] + steps[1:]) / 2).astype(source)
        a = np.concatenate([ties, np.nextafter(ties, ties * 2), np.nextafter(ties, ties / 2)])
    np.testing.assert_array_equal(equal(a, oracle.cast(a, dtype), dtype), ~np.isnan(a))


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS])
def test_isclose_on_special_values(dtype):
    a, b = all_pairs(special_values(dtype), special_values(dtype))
    for rtol, atol in TOLERANCES:
        assert_isclose_agrees(a, b, rtol, atol, equal_nan=False)
        assert_isclose_agrees(a, b, rtol, atol, equal_nan=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_isclose_rounds_its_multiply_and_add_separately(dtype):
    real = np.dtype(dtype).type
    b = np.random.default_rng(0).uniform(1, 2, 4096).astype(dtype)
    on_the_bound = b - (real(0.3) + real(0.37) * b)
    for a in (on_the_bound, np.nextafter(on_the_bound, real(-1))):
        assert_isclose_agrees(a, b, 0.37, 0.3)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
@settings(derandomize=True, deadline=None, max_examples=6, database=None)
@given(rtol=st.sampled_from([0.015, 0.1, 1 / 3, 0.07, 2.0**-7]), atol=st.sampled_from([0, 1e-8, 1 - 1e-12]))
def test_large_arrays_of_narrow_integers_keep_the_float64_bound(dtype, rtol, atol):
    values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    b = np.tile(values, 2)
    allowed = np.round(atol + rtol * np.abs(b)).astype(int) + np.repeat([0, 1], len(values))
    a, b = (b - np.sign(b) * allowed).astype(dtype), b.astype(dtype)
    out = np.empty(((1 << 20) // len(b), len(b)), bool)
    kernels.isclose(a, b, rtol, atol, False, out)
    assert (out == oracle.isclose(a, b, rtol, atol, False)).all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_same_bits_tells_zeros_apart_but_not_identical_nans(dtype):
    a = oracle.cast(np.array([np.nan, 0.0]), dtype)
    assert kernels.same_bits(a, a.copy())
    assert not kernels.same_bits(a, oracle.cast(np.array([np.nan, -0.0]), dtype))
