"""The reports for other programs: JSON, JUnit XML and CSV."""

import csv
import io
import json
import math
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from opfarm._compare_files.outcomes import EMPTY, ERROR, FAILED, Outcome, counts, exit_code
from opfarm._text import plain
from opfarm_proto.comparison.report import Element, Report

_CSV_TEXT = ("actual", "golden", "status", "reason")
_CSV_FIGURES = (
    *("rule", "rtol", "atol", "actual_dtype", "golden_dtype", "actual_shape", "golden_shape", "elements", "mismatches"),
    *("worst_absolute", "worst_relative", "worst_ulp", "cosine", "mere", "mare"),
    *("actual_nans", "golden_nans", "actual_infinities", "golden_infinities"),
    *("within_0_1_percent", "within_0_5_percent", "least_atol", "least_rtol"),
)
_JUNIT_TAGS = {FAILED: "failure", ERROR: "error", EMPTY: "skipped"}


def as_json(outcomes: Sequence[Outcome]) -> str:
    pairs = [
        {"actual": o.actual or None, "golden": o.golden or None, "status": o.status, "reason": o.reason}
        | {"report": _jsonable(o.report)}
        for o in outcomes
    ]
    code = exit_code(outcomes)
    return json.dumps({"passed": not code, "exit_code": code, "counts": counts(outcomes), "pairs": pairs}) + "\n"


def as_junit(outcomes: Sequence[Outcome]) -> str:
    found = counts(outcomes)
    totals = {"tests": len(outcomes), "failures": found[FAILED], "errors": found[ERROR], "skipped": found[EMPTY]}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {k: str(v) for k, v in totals.items()}, name="opfarm compare")
    for outcome in outcomes:
        case = ElementTree.SubElement(suite, "testcase", classname="opfarm.compare", name=plain(outcome.name))
        if tag := _JUNIT_TAGS.get(outcome.status):
            detail = ElementTree.SubElement(case, tag, message=plain(outcome.reason))
            detail.text = plain(outcome.reason) if outcome.report is None else str(outcome.report)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def as_csv(outcomes: Sequence[Outcome]) -> str:
    text = io.StringIO()
    # Quoted, a name stays one cell where the spreadsheet splits at semicolons too.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow((*_CSV_TEXT, *_CSV_FIGURES))
    for outcome in outcomes:
        figures = (getattr(outcome.report, name, None) for name in _CSV_FIGURES)
        writer.writerow(map(_cell, (*(getattr(outcome, name) for name in _CSV_TEXT), *figures)))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        text = plain(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text  # Or it would be a formula.
    return value.error if isinstance(value, Element) else list(value) if isinstance(value, tuple) else value


def _jsonable(value: Any) -> Any:
    """JSON has no NaN, infinity or complex number."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Report | Element):
        return {name: _jsonable(field) for name, field in vars(value).items()}
    if isinstance(value, complex):
        value = value.real, value.imag
    return [_jsonable(item) for item in value] if isinstance(value, tuple) else value
