"""The columns that the terminal and the page share."""

from opfarm._compare_files.outcomes import Outcome
from opfarm._text import plain

HEADINGS = ("Status", "Tensor", "Mismatches", "Worst abs", "Worst rel", "Cosine")


def row(outcome: Outcome) -> list[str]:
    cells, report = [outcome.status, plain(outcome.name)], outcome.report
    if report is None or not report.elements:
        return cells + [""] * (len(HEADINGS) - len(cells))
    worst = [f"{each.error:.3g}" if each else "" for each in (report.worst_absolute, report.worst_relative)]
    cosine = "" if report.cosine is None else f"{report.cosine:.6f}"
    return [*cells, f"{report.mismatches:,}/{report.elements:,}", *worst, cosine]
