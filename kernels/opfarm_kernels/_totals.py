"""Adds up the tallies of a survey's pieces. Every step is exact, so their order makes no difference."""

import math
from typing import Any

from numpy.typing import NDArray

from opfarm_kernels._survey_records import COUNTS, FIRST_MISMATCHES, MAXIMA, WORST, Tally

# Sums are integers with this many bits after the point, which hold any float64 at any of the scales in use.
_POINT = 2400

Element = tuple[int, Any, Any]  # The place in row-major order, the actual value and the golden.


class Totals:
    def __init__(self) -> None:
        self._elements = 0
        self._counts = dict.fromkeys(COUNTS, 0)
        self._maxima = dict.fromkeys(MAXIMA, 0.0)
        self._worst: dict[str, tuple[float, Element]] = {}
        self._first: list[Element] = []
        self._ratios = self._products = self._a_squares = self._g_squares = 0
        self._ratios_overflowed = False

    def add(self, tally: Tally, start: int, a: NDArray[Any], g: NDArray[Any], a_shift: int, g_shift: int) -> None:
        """The shifts are the powers of two by which each side was scaled for the sums."""
        self._elements += len(a)
        for name in COUNTS:
            self._counts[name] += getattr(tally, name)
        for name in MAXIMA:
            self._maxima[name] = max(self._maxima[name], getattr(tally, name))
        for name in WORST if tally.absolute >= 0 else ():
            error, at, known = getattr(tally, name), getattr(tally, f"{name}_at"), self._worst.get(name)
            if not known or error > known[0] or (error == known[0] and start < known[1][0]):
                self._worst[name] = error, (start + at, a.item(at), g.item(at))
        if tally.listed and (len(self._first) < FIRST_MISMATCHES or start < self._first[-1][0]):
            found = [(start + at, a.item(at), g.item(at)) for at in tally.first[: tally.listed]]
            self._first = sorted(self._first + found)[:FIRST_MISMATCHES]
        if math.isinf(tally.ratios):
            self._ratios_overflowed = True
        else:
            self._ratios += _fixed(tally.ratios, 0)
        self._products += _fixed(tally.products, a_shift + g_shift)
        self._a_squares += _fixed(tally.a_squares, 2 * a_shift)
        self._g_squares += _fixed(tally.g_squares, 2 * g_shift)

    def findings(self) -> dict[str, Any]:
        finite = self._elements - self._counts["non_finite_pairs"]
        norms = math.isqrt(self._a_squares * self._g_squares)
        return {
            **self._counts,
            **self._maxima,
            **{name: self._worst.get(name) for name in WORST},
            "first_mismatches": self._first,
            "mere": math.inf if self._ratios_overflowed else self._ratios / (max(finite, 1) << _POINT),
            "cosine": max(-1.0, min(self._products / norms, 1.0)) if norms else None,
        }


def _fixed(value: float, shift: int) -> int:
    numerator, denominator = value.as_integer_ratio()
    return numerator << (_POINT - shift + 1 - denominator.bit_length())
