"""One run of `opfarm conform`, from its options to its verdict."""

import contextlib
import os
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

import opfarm
from opfarm._conform import records, report
from opfarm._conform.judging import Judge
from opfarm._conform.records import AGREED, DISAGREED, Record
from opfarm._text import plain


def run(
    target: str | None, soc: str | None, backend: str | None, json: Path | None, baseline: Path | None, seed: int | None
) -> bool:
    """Whether the device passed. Bad input raises InvalidArgument, and trouble any other Error."""
    before = records.read(baseline) if baseline else None
    if json:
        records.check_writable(json)
    if seed is None:
        seed = before.seed if before else 0
    with opfarm.connect(target, soc=soc, backend=backend) as session:
        device = session.device
        record = Record(opfarm.__version__, seed, device.backend, device.soc, device.chip, device.cann_version, {})
        _say(f"Testing {report.device(record)}", f"Device {device.index}, opfarm {opfarm.__version__}, seed {seed}")
        target = target or os.environ.get("OPFARM_TARGET")
        try:
            _run_cases(session, record)
        finally:
            _say(*report.findings(record, f"OPFARM_TARGET={target}" if target else f"OPFARM_BACKEND={device.backend}"))
    if before:
        _say(*report.comparison(before, record))
    _say("", report.summary(record))
    passed = not record.counts()[DISAGREED]
    # The known families are held to their refusals. An unknown chip that refuses everything has shown nothing.
    computed = any(case.outcome == AGREED and case.answer.startswith("output") for case in record.cases.values())
    if passed and not (computed or (record.soc and record.cases)):
        raise opfarm.Error("the device computed no case, so it has not passed")
    if json:
        if not passed and baseline and json.exists() and baseline.exists() and json.samefile(baseline):
            json = json.with_name(f"{json.name}.new")
            _say(f"The baseline is kept, and this run is recorded in {json}")
        records.write(record, json)
    _say(report.verdict(record))
    return passed


def _run_cases(session: opfarm.Session, record: Record) -> None:
    cases = Judge(session).cases(record.seed)
    # Off a terminal it is never started, since even a disabled one prints an empty line in Rich 13.
    progress = Progress(console=Console(stderr=True), transient=True)
    bar = progress.add_task("Cases", total=len(cases))
    with progress if sys.stderr.isatty() else contextlib.nullcontext():
        for name in cases:
            try:
                record.cases[name] = cases[name]()
            except opfarm.Error as error:
                # Whatever its class, it is no fault of the user's input.
                where = f"no verdict: {type(error).__name__} in {name}, after {len(record.cases)} of {len(cases)} cases"
                raise opfarm.Error(f"{where}: {error.message}", error.status) from None
            progress.advance(bar)


def _say(*lines: str) -> None:
    encoding = sys.stdout.encoding or "ascii"
    for line in lines:
        print(plain(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)
