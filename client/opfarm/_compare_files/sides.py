"""Settles each side's dtype and shape, where its file does not."""

import math
from typing import NamedTuple

from opfarm._compare_files import names
from opfarm._compare_files.formats import Stored, stem_of
from opfarm._compare_files.outcomes import BadFile, WrongSize
from opfarm_proto import dtypes
from opfarm_proto.layout import Shape


class Side(NamedTuple):
    role: str
    path: str
    stored: Stored

    @property
    def name(self) -> str:
        return stem_of(self.path) if self.stored.name is None else self.stored.name

    @property
    def label(self) -> str:
        return self.path if self.stored.name is None else f"{self.path}:{self.stored.name}"


def dtype_of(side: Side, told: str | None) -> str:
    """Never the other side's, since a golden is often wider than its output."""
    if side.stored.dtype:
        return side.stored.dtype
    candidates = [told] if told else names.dtypes_in(side.name)
    if len(candidates) != 1:
        cause = f"its name has {' and '.join(candidates)}" if candidates else "neither it nor its name gives one"
        raise BadFile(f"{side.label}: unknown dtype: {cause}; pass --dtype or --{side.role}-dtype")
    dtype, shape = candidates[0], side.stored.shape
    if shape is not None and math.prod(shape) * dtypes.by_name(dtype).itemsize != side.stored.nbytes:
        width = side.stored.nbytes // math.prod(shape)
        raise BadFile(f"{side.label}: unknown dtype: its elements have {width} bytes, so it is not {dtype}")
    return dtype


def shapes_of(sides: tuple[Side, Side], both_dtypes: tuple[str, str], told: Shape | None) -> tuple[Shape, Shape]:
    """With no shape from anywhere, both are flat, and the golden says how long."""
    own = [_first(side.stored.shape, told, names.shape_in(side.name)) for side in sides]
    itemsizes = [dtypes.by_name(dtype).itemsize for dtype in both_dtypes]
    flat = (sides[1].stored.nbytes // itemsizes[1],)
    shapes = [_first(own[i], own[1 - i], flat) or () for i in (0, 1)]
    for i in (1, 0):
        side, held, needed = sides[i], sides[i].stored.nbytes, math.prod(shapes[i]) * itemsizes[i]
        if side.stored.shape is not None:
            continue
        if not held:
            raise WrongSize(f"{side.label} is empty")
        if held % itemsizes[i] and own == [None, None]:
            raise WrongSize(f"{side.label} has {held:,} bytes, which is no whole number of {both_dtypes[i]} elements")
        if held != needed:
            problem = f"{side.label} is too {'short' if held < needed else 'long'}: it has {held:,} bytes"
            source = f", the shape of {sides[1 - i].label}," if own[i] is None else ""
            raise WrongSize(f"{problem}, and {both_dtypes[i]} {list(shapes[i])}{source} takes {needed:,}")
    return shapes[0], shapes[1]


def _first(*shapes: Shape | None) -> Shape | None:
    return next((shape for shape in shapes if shape is not None), None)
