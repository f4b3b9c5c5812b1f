"""The counts and worst errors of one block of a survey.

Errors are never negative, so their bits order as they do. Maxima are taken of those, which vectorises. A division costs
as much as all the rest together, so only a block that may set a record gets more than MERE's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from opfarm_kernels._loops.compiler import jitable
from opfarm_kernels._loops.memory import reinterpret, store
from opfarm_kernels._loops.pairs import Pairs, lesser


def errors_of(pair: Pairs) -> Callable[..., Any]:
    """For a block with `finites` finite pairs, at least one. It stores the terms of MERE at `ratios`.

    A trusting run is quicker. If it meets anything that is not finite, it returns False and leaves the tally as it was.
    """
    real, whole, limits_of, _, measure, ratio, exceeds, _ = pair
    zero, smallest_normal, exponent_bits = real(0), np.finfo(real).tiny, real(np.inf).view(whole)
    thousandth, five_thousandths = real(0.001), real(0.005)

    @jitable
    def bits(value: Any) -> Any:
        return reinterpret(whole, value)

    @jitable
    def number(pattern: Any) -> Any:
        return reinterpret(real, whole(pattern))

    @jitable
    def shortfall(total: Any, part: Any) -> Any:
        """What to add to `part` to reach `total` whichever way the sum rounds; negative if it is past it."""
        rest = total - part if total != part else zero
        return number(bits(rest) + whole(rest + part < total))

    @jitable
    def in_ulps(grid: Any, error: Any, size: Any) -> Any:
        """Short of a last factor, half the ULPs in a binade, which the end of the piece applies."""
        lowest, highest, half_ulp = grid
        binade = min(max(whole(whole(bits(size) + half_ulp) & exponent_bits), lowest), highest)
        return error * number(exponent_bits - binade)  # That is 2 / binade.

    @jitable
    def quotient(part: Any, size: Any) -> Any:
        return part / size if part > 0 else zero

    @jitable
    def records(tally: Any, rtol: Any, atol: Any, a: int, g: int, start: int, count: int) -> None:
        relative = least_atol = least_rtol = whole(0)
        for i in range(count):
            error, size, _ = measure(a, g, i, False)
            relative = max(relative, bits(quotient(error, size)))
            least_atol = max(least_atol, bits(shortfall(error, rtol * size)))
            rest = shortfall(error, atol)
            factor = quotient(rest, size)
            least_rtol = max(least_rtol, whole(bits(factor) + whole(factor * size < rest)))
        tally.least_atol = max(tally.least_atol, number(least_atol))
        tally.least_rtol = max(tally.least_rtol, number(least_rtol))
        if number(relative) > tally.relative:
            first = end = whole(count)
            for i in range(count):
                error, size, finite = measure(a, g, i, False)
                first = min(first, whole(i) if finite & (bits(quotient(error, size)) == relative) else end)
            tally.relative, tally.relative_at = number(relative), start + first

    @jitable
    def locate(tally: Any, grid: Any, absolute: Any, ulp: Any, a: int, g: int, start: int, count: int) -> None:
        absolute_at = ulp_at = end = whole(count)
        for i in range(count):
            error, size, finite = measure(a, g, i, False)
            absolute_at = min(absolute_at, whole(i) if finite & (error == absolute) else end)
            ulp_at = min(ulp_at, whole(i) if finite & (in_ulps(grid, error, size) == ulp) else end)
        if absolute > tally.absolute:
            tally.absolute, tally.absolute_at = absolute, start + absolute_at
        if ulp > tally.ulp:
            tally.ulp, tally.ulp_at = ulp, start + ulp_at

    @jitable
    def errors(
        setup: Any, tally: Any, a: int, g: int, start: int, count: int, ratios: int, finites: int, trusting: bool
    ) -> bool:
        limits, rtol, atol = limits_of(setup), real(setup.rtol), real(setup.atol)
        relative, least_atol, least_rtol = real(tally.relative), real(tally.least_atol), real(tally.least_rtol)
        grid = bits(real(setup.lowest_binade)), bits(real(setup.highest_binade)), whole(setup.half_ulp)
        absolute = ulp = mare = mismatches = coarse = coarser = suspects = whole(0)
        for i in range(count):
            error, size, _ = measure(a, g, i, trusting)
            term = ratio(error, size)
            store(ratios, i, term)
            absolute, mare = max(absolute, bits(error)), max(mare, bits(term))
            ulp = max(ulp, bits(in_ulps(grid, error, size)))
            mismatches = whole(mismatches + exceeds(limits, error, size))
            coarse = whole(coarse + (error > thousandth * size))
            coarser = whole(coarser + (error > five_thousandths * size))
            # Products show whether a quotient would set a record. Subnormal ones are too coarse, and count as 0.
            tolerated = lesser(atol + least_rtol * size, least_atol + rtol * size)
            bound = lesser(relative * size - smallest_normal, tolerated)
            suspects = whole(suspects + (error > (bound if bound > 0 else zero)))
        if trusting and absolute >= exponent_bits:
            return False
        tally.mismatches += mismatches
        tally.within_thousandth += finites - coarse
        tally.within_five_thousandths += finites - coarser
        tally.mare = max(tally.mare, number(mare))
        if suspects or relative < 0:
            records(tally, rtol, atol, a, g, start, count)
        if number(absolute) > tally.absolute or number(ulp) > tally.ulp:
            locate(tally, grid, number(absolute), number(ulp), a, g, start, count)
        return True

    return errors
