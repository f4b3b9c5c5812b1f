"""One run of `opfarm compare`, from its paths to its exit code."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from opfarm._compare_files import exports, page, terminal
from opfarm._compare_files.folders import listing
from opfarm._compare_files.formats import FORMATS, suffix_of
from opfarm._compare_files.judging import Judge
from opfarm._compare_files.outcomes import EMPTY, ERROR, Outcome, exit_code
from opfarm_proto.errors import InvalidArgument

_WRITERS: dict[str, Callable[[Sequence[Outcome]], str]] = {
    "json": exports.as_json,
    "junit": exports.as_junit,
    "csv": exports.as_csv,
    "html": page.as_html,
}


def clear(reports: Mapping[str, Path]) -> None:
    """Empty the reports first, so that a bad path shows at once, and no run leaves an earlier pass in place."""
    if len({os.path.realpath(path) for path in reports.values()}) < len(reports):
        raise InvalidArgument("two reports cannot go to one file")
    for kind, path in reports.items():
        if suffix_of(os.path.realpath(path)) in FORMATS:
            raise InvalidArgument(f"--{kind} names the report to write, and {path} is named like a file of tensors")
    for path in reports.values():
        _write(path, "")


def run(actual: str, golden: str | None, judge: Judge, reports: Mapping[str, Path]) -> int:
    pairs, unpaired, ignored = listing(actual, golden)
    outcomes = _judge_all(pairs, judge) + unpaired
    # A pair that fails on its size or shape has been judged, though none of its elements has.
    if not any(each.actual and each.golden and each.status != EMPTY for each in outcomes):
        where = actual if golden is None else f"{actual} and {golden}"
        outcomes.append(Outcome(actual, golden or "", ERROR, f"no element was compared in {where}"))
    for kind, path in reports.items():
        _write(path, _WRITERS[kind](outcomes))
    written = {os.path.abspath(path) for path in reports.values()}
    terminal.show(outcomes, [path for path in ignored if os.path.abspath(path) not in written])
    return exit_code(outcomes)


def _judge_all(pairs: Sequence[tuple[str, str]], judge: Judge) -> list[Outcome]:
    console, outcomes, done = Console(stderr=True), list[Outcome](), 0
    weights = [_weight(actual) for actual, _ in pairs]
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Comparing", total=sum(weights))

        def advance(weight: int, share: float) -> None:
            progress.advance(task, weight * share)

        for (actual, golden), weight in zip(pairs, weights, strict=True):
            outcomes += judge.files(actual, golden, partial(advance, weight))
            done += weight
            progress.update(task, completed=done)
    return outcomes


def _weight(path: str) -> int:
    """Opening a file takes about as long as comparing a mebibyte of it."""
    return (1 << 20) + (os.path.getsize(path) if os.path.isfile(path) else 0)


def _write(path: Path, text: str) -> None:
    try:
        path.write_bytes(text.encode())
    except OSError as error:
        raise InvalidArgument(f"cannot write {path}: {error.strerror}") from None
