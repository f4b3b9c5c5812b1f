"""What `opfarm compare` prints. Names go out as plain text, never as markup or control codes."""

import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from opfarm._compare_files import table
from opfarm._compare_files.outcomes import EMPTY, ERROR, FAILED, PASSED, Outcome, summary, worst_first
from opfarm._text import plain

_ROWS, _DETAILED, _IGNORED = 40, 3, 3
_STYLES = {PASSED: "green", EMPTY: "dim", FAILED: "bold red", ERROR: "bold yellow"}
_WIDTH_OF_A_LOG = 240


def show(outcomes: Sequence[Outcome], ignored: Sequence[str]) -> None:
    ordered = worst_first(outcomes)
    if len(ordered) > 1:
        Console(width=None if sys.stdout.isatty() else _WIDTH_OF_A_LOG).print(_table(ordered[:_ROWS]))
    if len(ordered) > _ROWS:
        print(f"... and {len(ordered) - _ROWS:,} more, which --csv, --json and --html list")
    detailed = 0
    for outcome in ordered if len(ordered) == 1 else filter(lambda outcome: outcome.code, ordered):
        if outcome.report is None:
            _print(f"{outcome.status}: {outcome.reason}")
            continue
        detailed += 1
        for line in f"{outcome.report if detailed <= _DETAILED else outcome.report.headline}".split("\n"):
            _print(line if line.startswith(" ") else f"{outcome.actual} against {outcome.golden}: {line}")
    if ignored:
        more = f" and {len(ignored) - _IGNORED:,} more" if len(ignored) > _IGNORED else ""
        _print(f"Not outputs or goldens, so left out: {', '.join(ignored[:_IGNORED])}{more}")
    print(summary(outcomes))


def _table(outcomes: Sequence[Outcome]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(table.HEADINGS):
        grid.add_column(heading, justify="right" if index > 1 else "left", overflow="fold", no_wrap=index != 1)
    for outcome in outcomes:
        status, *cells = table.row(outcome)
        grid.add_row(Text(status, _STYLES[status]), *(Text(_encodable(cell)) for cell in cells))
    return grid


def _print(line: str) -> None:
    print(_encodable(plain(line)))


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
