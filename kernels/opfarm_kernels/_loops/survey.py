"""The loop that tallies a piece of an output against its golden, reading each from memory once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from opfarm_kernels._loops.compiler import Loop, jitable, primitive
from opfarm_kernels._loops.errors import errors_of
from opfarm_kernels._loops.memory import call, prefetch, record_reader, reinterpret, set_word, word
from opfarm_kernels._loops.pairs import Pairs, pairs, setup_at
from opfarm_kernels._records import CACHE_LINE
from opfarm_kernels._survey_records import BINS, BLOCK, FIRST_MISMATCHES, STAGE_BYTES, Tally

_tally_at = record_reader(Tally)
_FIRST = Tally.first.offset


def build(a_dtype: str, g_dtype: str) -> Loop:
    """(setup, tally, a, g, start, count), where `start` is the piece's place in the tensor. The tally starts at 0."""
    pair = pairs(a_dtype, g_dtype)
    errors, sums, non_finite = errors_of(pair), _sums(pair, "complex" in a_dtype), _non_finite(pair)
    limits_of, measure, exceeds, clashes = pair.limits, pair.measure, pair.exceeds, pair.clashes

    def piece(setup_address: int, tally_address: int, a_piece: int, g_piece: int, start: int, count: int) -> int:
        setup, tally = setup_at(setup_address), _tally_at(tally_address)
        limits, ratios = limits_of(setup), setup.stage + 2 * STAGE_BYTES
        tally.absolute = tally.relative = tally.ulp = -1.0
        all_finite = True
        for done in range(0, count, BLOCK):
            n = min(BLOCK, count - done)
            a_given, g_given = a_piece + done * setup.a_size, g_piece + done * setup.g_size
            a = _widened(setup.a_cast, setup.stage, a_given, n)
            g = _widened(setup.g_cast, setup.stage + STAGE_BYTES, g_given, n)
            _fetch_ahead(a_given, setup.a_size)
            # Most blocks are all finite, and the last one is a good guide.
            if all_finite and errors(setup, tally, a, g, done, n, ratios, n, True):
                _fetch_ahead(g_given, setup.g_size)
                sums(setup, tally, a, g, n, ratios, True)
            else:
                finites = non_finite(limits, tally, a, g, n)
                _fetch_ahead(g_given, setup.g_size)
                all_finite = finites == n
                if finites:
                    errors(setup, tally, a, g, done, n, ratios, finites, False)
                    sums(setup, tally, a, g, n, ratios, False)
            if tally.listed < min(tally.mismatches, FIRST_MISMATCHES):
                for i in range(n):
                    error, size, _ = measure(a, g, i, False)
                    if tally.listed < FIRST_MISMATCHES and exceeds(limits, error, size) | clashes(limits, a, g, i):
                        set_word(tally_address + _FIRST, tally.listed, done + i)
                        tally.listed += 1
            if setup.draw:
                call(setup.draw, (setup_address, a, g, start + done, n))
        tally.ulp *= setup.ulps_in_binade / 2
        return 0

    return piece


def draw(a_dtype: str, g_dtype: str) -> Loop:
    """(setup, a, g, start, count): adds a block to the histogram and the map."""
    _, _, limits_of, _, measure, _, exceeds, clashes = pairs(a_dtype, g_dtype)

    def block(setup_address: int, a: int, g: int, start: int, count: int) -> int:
        setup = setup_at(setup_address)
        limits, histogram, done = limits_of(setup), setup.histogram, 0
        while done < count:
            row, column = divmod(start + done, setup.columns)
            across, within = divmod(column, setup.cell_width)
            run = min(count - done, setup.cell_width - within, setup.columns - column)
            mismatches = largest = 0
            for i in range(done, done + run):
                error, size, finite = measure(a, g, i, False)
                bad = 1 if exceeds(limits, error, size) | clashes(limits, a, g, i) else 0
                bits = reinterpret(np.int64, np.float64(error))
                place = bad * BINS + (min(max(bits >> 52, min(bits, 1)), BINS - 2) if finite else BINS - 1)
                set_word(histogram, place, word(histogram, place) + 1)
                mismatches, largest = mismatches + bad, max(largest, bits)
            cell = setup.cells + 24 * (row // setup.cell_height * setup.cells_across + across)
            set_word(cell, 0, word(cell, 0) + run)
            set_word(cell, 1, word(cell, 1) + mismatches)
            set_word(cell, 2, max(word(cell, 2), largest))
            done += run
        return 0

    return block


@jitable
def _widened(cast: int, stage: int, line: int, count: int) -> int:
    if not cast:
        return line
    call(cast, (stage, line, count))
    return stage


@jitable
def _fetch_ahead(block: int, itemsize: int) -> None:
    """The block after the next. Each side is asked for at a different time, so that memory stays busy."""
    for offset in range(2 * BLOCK * itemsize, 3 * BLOCK * itemsize, CACHE_LINE):
        prefetch(block + offset)


@primitive
def _plus(_: Any, total: Any, term: Any) -> Any:
    """A sum that may be kept in several lanes. The compiled code fixes their order, and alignment plays no part."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.fadd(*values, flags=("reassoc",))

    return types.float64(types.float64, types.float64), emit


@primitive
def _plus_product(_: Any, total: Any, x: Any, y: Any) -> Any:
    """The same, in one instruction where there is one. No verdict depends on these sums."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        flags = ("reassoc", "contract")
        return builder.fadd(values[0], builder.fmul(values[1], values[2], flags=flags), flags=flags)

    return types.float64(types.float64, types.float64, types.float64), emit


@primitive
def _reload(_: Any, scalar: Any, address: Any, index: Any) -> Any:
    """`load`, but of what this same loop has stored."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = builder.inttoptr(values[1], context.get_value_type(signature.return_type).as_pointer())
        return builder.load(builder.gep(array, [values[2]]))

    return scalar.instance_type(scalar, types.int64, types.int64), emit


def _sums(pair: Pairs, is_complex: bool) -> Callable[..., Any]:
    """In a loop of their own, since float64 would halve the lanes of float32's maxima."""
    real, values = pair.real, pair.values
    scaled, zero = real is np.float64, real(0)

    @jitable
    def term(value: Any, finite: Any, scale: float) -> Any:
        wide = np.float64(value if finite else zero)
        return wide * scale if scaled else wide

    @jitable
    def sums(setup: Any, tally: Any, a: int, g: int, count: int, terms: int, all_finite: bool) -> None:
        a_scale, g_scale = setup.a_scale, setup.g_scale
        ratios = products = a_squares = g_squares = 0.0
        for i in range(count):
            a0, a1, g0, g1, finite = values(a, g, i)
            ratios = _plus(ratios, np.float64(_reload(real, terms, i)))
            for x, y in ((a0, g0), (a1, g1)):
                x_term, y_term = term(x, finite | all_finite, a_scale), term(y, finite | all_finite, g_scale)
                products = _plus_product(products, x_term, y_term)
                a_squares = _plus_product(a_squares, x_term, x_term)
                g_squares = _plus_product(g_squares, y_term, y_term)
                if not is_complex:
                    break
        tally.ratios += ratios
        tally.products += products
        tally.a_squares += a_squares
        tally.g_squares += g_squares

    return sums


def _non_finite(pair: Pairs) -> Callable[..., Any]:
    whole, values, clashes, infinity = pair.whole, pair.values, pair.clashes, pair.real(np.inf)

    @jitable
    def kind(x: Any, y: Any) -> Any:
        is_nan = (x != x) | (y != y)
        return is_nan, (not is_nan) & ((abs(x) == infinity) | (abs(y) == infinity))

    @jitable
    def non_finite(limits: Any, tally: Any, a: int, g: int, count: int) -> Any:
        """Counts all that involves a NaN or an infinity, and returns the number of other pairs."""
        finites = mismatches = a_nans = g_nans = a_infinities = g_infinities = whole(0)
        for i in range(count):
            a0, a1, g0, g1, finite = values(a, g, i)
            finites = whole(finites + finite)
            (a_nan, a_infinite), (g_nan, g_infinite) = kind(a0, a1), kind(g0, g1)
            mismatches = whole(mismatches + clashes(limits, a, g, i))
            a_nans, a_infinities = whole(a_nans + a_nan), whole(a_infinities + a_infinite)
            g_nans, g_infinities = whole(g_nans + g_nan), whole(g_infinities + g_infinite)
        tally.mismatches += mismatches
        tally.non_finite_pairs += count - finites
        tally.non_finite_mismatches += mismatches
        tally.actual_nans += a_nans
        tally.golden_nans += g_nans
        tally.actual_infinities += a_infinities
        tally.golden_infinities += g_infinities
        return np.int64(finites)

    return non_finite
