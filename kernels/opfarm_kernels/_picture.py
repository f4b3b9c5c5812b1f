"""How large a survey's errors are, and where they lie."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opfarm_kernels._survey_records import BINS, Setup

_MOST_CELLS = (96, 192)


class Picture:
    """Filled in by one survey. The tensor is seen as a matrix of its last axis; one with a single axis is wrapped."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        size, axes = math.prod(shape), [length for length in shape if length > 1]
        self.is_wrapped = len(axes) < 2
        self.columns = max(1, min(size, 1 << (size.bit_length() + 1) // 2)) if self.is_wrapped else axes[-1]
        self.rows = max(1, -(-size // self.columns))
        self.cell_height, self.cell_width = -(-self.rows // _MOST_CELLS[0]), -(-self.columns // _MOST_CELLS[1])
        self._grid = -(-self.rows // self.cell_height), -(-self.columns // self.cell_width)
        self._layers: list[tuple[NDArray[np.int64], NDArray[np.int64]]] = []

    def add_layer(self, setup: Setup) -> None:
        """Give one thread memory of its own to draw in."""
        histogram, cells = np.zeros((2, BINS), np.int64), np.zeros((*self._grid, 3), np.int64)
        self._layers.append((histogram, cells))
        setup.histogram, setup.cells, setup.cells_across = histogram.ctypes.data, cells.ctypes.data, self._grid[1]
        setup.columns, setup.cell_height, setup.cell_width = self.columns, self.cell_height, self.cell_width

    def histogram(self) -> NDArray[Any]:
        """Matches in row 0 and mismatches in row 1, by the biased float64 exponent of their absolute error.

        The first bin holds only errors of 0, and the last only pairs that are not finite.
        """
        return np.asarray(np.sum([histogram for histogram, _ in self._layers], axis=0))

    def cells(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """For each cell of the map: its elements, its mismatches and its largest absolute error."""
        layers = np.stack([cells for _, cells in self._layers])
        return layers[..., 0].sum(axis=0), layers[..., 1].sum(axis=0), layers[..., 2].max(axis=0).view(np.float64)
