"""How one pair came out, and the exit code of them all."""

from collections.abc import Sequence
from typing import NamedTuple

from opfarm_proto.comparison.report import Report

PASSED, EMPTY, FAILED, ERROR = "passed", "empty", "failed", "error"
_CODES = {PASSED: 0, EMPTY: 0, FAILED: 1, ERROR: 2}


class Outcome(NamedTuple):
    """`actual` and `golden` are a path, or PATH:TENSOR. A side that is missing is empty."""

    actual: str
    golden: str
    status: str
    reason: str
    report: Report | None = None
    figures: str = ""  # As HTML.

    @property
    def name(self) -> str:
        return self.actual or self.golden

    @property
    def code(self) -> int:
        return _CODES[self.status]


class BadFile(Exception):
    """A pair cannot be judged. The message names the file and the cause."""

    status = ERROR


class WrongSize(BadFile):
    """A raw file has too few or too many bytes, which is what a broken operator leaves behind."""

    status = FAILED


def exit_code(outcomes: Sequence[Outcome]) -> int:
    return max(outcome.code for outcome in outcomes)


def worst_first(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: -outcome.code)


def counts(outcomes: Sequence[Outcome]) -> dict[str, int]:
    return {status: sum(outcome.status == status for outcome in outcomes) for status in _CODES}


def summary(outcomes: Sequence[Outcome]) -> str:
    words = {ERROR: "could not be compared"}
    parts = [f"{count:,} {words.get(status, status)}" for status, count in counts(outcomes).items() if count]
    return f"{('PASSED', 'FAILED', 'BAD INPUT')[exit_code(outcomes)]}: {', '.join(parts)}"
