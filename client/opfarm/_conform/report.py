"""What `opfarm conform` prints."""

from collections import Counter
from collections.abc import Iterator

from opfarm._conform.judging import ASSUMED_FAMILY
from opfarm._conform.records import ACCEPTED, DEPARTED, DISAGREED, OUTCOMES, UNSUPPORTED, Record, changes

_PROGRAMS_SHOWN, _LINES_SHOWN = 5, 20


def device(record: Record) -> str:
    if record.backend == "cpu":
        return f"the CPU back end with the rules of {record.soc} (no chip, no CANN)"
    family = f"family {record.soc}" if record.soc else f"unknown family, held to the rules of {ASSUMED_FAMILY}"
    return f"the {record.backend} back end, chip {record.chip} ({family}), CANN {record.cann_version}"


def findings(record: Record, rerun: str) -> Iterator[str]:
    """`rerun` is the variable that sends a program to the same device."""
    departures = Counter(result.detail for result in record.cases.values() if result.outcome == DEPARTED)
    if departures:
        yield from ("", "Known departures, and the cases that show each:")
        yield from (f"  {text}: {count}" for text, count in departures.items())
    for outcome in (ACCEPTED, UNSUPPORTED):
        if names := [name for name, result in record.cases.items() if result.outcome == outcome]:
            yield from ("", f"{outcome.capitalize()}, which is allowed:", *_some(names))
    wrong = [(name, result) for name, result in record.cases.items() if result.outcome == DISAGREED]
    for name, result in wrong[:_PROGRAMS_SHOWN]:
        yield from ("", f"New disagreement in {name}: {result.detail}", f"To reproduce it, run this with {rerun}:")
        yield from ("", *result.program.splitlines())
    if rest := wrong[_PROGRAMS_SHOWN:]:
        yield from ("", "More new disagreements (--json records a program for each):")
        yield from _some([f"{name}: {result.detail}" for name, result in rest])


def comparison(before: Record, now: Record) -> Iterator[str]:
    yield from ("", f"Baseline: {device(before)}, opfarm {before.opfarm_version}, seed {before.seed}")
    changed, shared = changes(before, now), len(before.cases.keys() & now.cases.keys())
    yield f"Changed since then: {len(changed)} of the {shared} cases in both runs"
    yield from (f"  {name}: {change}" for name, change in changed.items())
    for where, one, other in (("this run", now, before), ("the baseline", before, now)):
        if names := [name for name in one.cases if name not in other.cases]:
            yield from (f"Only in {where}:", *_some(names))


def summary(record: Record) -> str:
    counts = record.counts()
    shown = [outcome for outcome in OUTCOMES if counts[outcome] or outcome in (DEPARTED, DISAGREED)]
    return f"{len(record.cases)} cases. " + ", ".join(f"{outcome}: {counts[outcome]}" for outcome in shown)


def verdict(record: Record) -> str:
    word = "FAILED" if record.counts()[DISAGREED] else "Passed"
    return f"{word} on {device(record)}." + (" No card was tested." if record.backend == "cpu" else "")


def _some(lines: list[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_LINES_SHOWN])
    if len(lines) > _LINES_SHOWN:
        yield f"  and {len(lines) - _LINES_SHOWN} more"
