"""Compares the tensors of two files."""

import math
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import opfarm_kernels as kernels
from opfarm._arrays import Array
from opfarm._compare_files import names
from opfarm._compare_files.figures import Album
from opfarm._compare_files.folders import unpaired
from opfarm._compare_files.formats import FORMATS, suffix_of
from opfarm._compare_files.outcomes import EMPTY, ERROR, FAILED, PASSED, BadFile, Outcome
from opfarm._compare_files.readers import blaming
from opfarm._compare_files.sides import Side, dtype_of, shapes_of
from opfarm_proto import dtypes
from opfarm_proto.comparison import rules, verdict
from opfarm_proto.errors import InvalidArgument
from opfarm_proto.layout import Shape


@dataclass(frozen=True)
class Judge:
    options: rules.Options
    actual_dtype: str | None
    golden_dtype: str | None
    shape: Shape | None
    album: Album | None

    def files(self, actual: str, golden: str, advance: Callable[[float], None]) -> Iterator[Outcome]:
        """`advance` is given shares of the work on this pair as they are done, from any thread."""
        with ExitStack() as stack:
            sides, problems = [], []
            for role, path in (("actual", actual), ("golden", golden)):
                try:
                    sides.append(_tensors(role, path, stack))
                except BadFile as problem:
                    problems.append(str(problem))
            if not problems and _same_file(actual, golden):
                problems.append(f"{actual} and {golden} are the same file")
            if not problems and not any(sides):
                problems.append(f"neither {actual} nor {golden} holds a tensor")
            if problems:
                yield Outcome(actual, golden, ERROR, "; ".join(problems))
                return
            whole = sides[0], sides[1]
            total = sum(side.stored.nbytes for side in sides[0]) or 1
            for group in [whole] if names.is_pair(whole) else names.groups(*whole, lambda side: side.name):
                if names.is_pair(group):
                    yield self._pair(group[0][0], group[1][0], lambda nbytes: advance(nbytes / total))
                else:
                    yield from unpaired(*group, lambda side: side.label)

    def _pair(self, actual: Side, golden: Side, advance: Callable[[int], None]) -> Outcome:
        picture = None

        def survey() -> verdict.Findings:
            nonlocal picture
            picture = kernels.Picture(shapes[0]) if self.album and self.album.has_room else None
            itemsize = dtypes.by_name(both_dtypes[0]).itemsize
            with ExitStack() as stack:
                return kernels.survey(
                    math.prod(shapes[0]),
                    (dtypes.by_name(both_dtypes[0]), _reader(actual, stack)),
                    (dtypes.by_name(both_dtypes[1]), _reader(golden, stack)),
                    criteria,
                    on_piece=lambda elements: advance(elements * itemsize),
                    picture=picture,
                    in_order=actual.stored.in_order or golden.stored.in_order,
                )

        try:
            both_dtypes = dtype_of(actual, self.actual_dtype), dtype_of(golden, self.golden_dtype)
            criteria = rules.criteria(self.options, *both_dtypes)
            shapes = shapes_of((actual, golden), both_dtypes, self.shape)
            report = verdict.judge(criteria, *shapes, survey)
        except BadFile as problem:
            return Outcome(actual.label, golden.label, problem.status, str(problem))
        except InvalidArgument as refusal:
            return Outcome(actual.label, golden.label, ERROR, f"{actual.label}: {refusal}")
        status = PASSED if report else EMPTY if shapes[0] == shapes[1] and not report.elements else FAILED
        figures = self.album.add(picture, report.passed) if self.album and picture else ""
        return Outcome(actual.label, golden.label, status, report.reason, report, figures)


def _tensors(role: str, path: str, stack: ExitStack) -> list[Side]:
    with blaming(path):
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a regular file")
        if (suffix := suffix_of(path)) not in FORMATS:
            raise ValueError(f"unknown format; the formats are {', '.join(FORMATS)}")
        return [Side(role, path, stored) for stored in FORMATS[suffix](path, status.st_size, stack)]


def _same_file(actual: str, golden: str) -> bool:
    try:
        return os.path.samefile(actual, golden)
    except OSError:
        return False  # Reading it will say what became of it.


def _reader(side: Side, stack: ExitStack) -> kernels.Reader:
    with blaming(side.label):
        read = side.stored.open(stack)

    def blamed(start: int, spare: Array) -> Array:
        with blaming(side.label):
            return read(start, spare)

    return blamed
