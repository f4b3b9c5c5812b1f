"""A run's results, and the file that keeps them."""

import json
import os
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from opfarm import InvalidArgument

FORMAT, FORMAT_VERSION = "opfarm-conform", 1
AGREED, DEPARTED, DISAGREED = "agreement", "known departure", "new disagreement"
ACCEPTED, UNSUPPORTED = "accepted beyond the contract", "not supported by this chip"
OUTCOMES = (AGREED, DEPARTED, ACCEPTED, UNSUPPORTED, DISAGREED)


@dataclass(frozen=True)
class Result:
    outcome: str
    answer: str  # A status, or a digest of the output.
    detail: str = ""
    program: str = ""


@dataclass(frozen=True)
class Record:
    opfarm_version: str
    seed: int
    backend: str
    soc: str
    chip: str | None
    cann_version: str | None
    cases: dict[str, Result]

    def counts(self) -> Counter[str]:
        return Counter(result.outcome for result in self.cases.values())


def changes(before: Record, now: Record) -> dict[str, str]:
    """By case, of those that both ran. Answers are compared only where the inputs were the same."""
    same_inputs = (before.seed, before.soc, before.opfarm_version) == (now.seed, now.soc, now.opfarm_version)
    changed = {}
    for name, new in now.cases.items():
        old = before.cases.get(name, new)
        if old.outcome != new.outcome:
            changed[name] = f"{old.outcome} -> {new.outcome}"
        elif same_inputs and old.answer != new.answer:
            changed[name] = f"still a {new.outcome}, but {old.answer} -> {new.answer}"
    return changed


def read(path: Path) -> Record:
    try:
        return _parsed(json.loads(path.read_bytes()))
    except OSError as error:
        raise InvalidArgument(f"cannot read the baseline {path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InvalidArgument(f"the baseline {path} is not JSON, or is cut short: {error}") from None
    except ValueError as error:
        raise InvalidArgument(f"cannot use the baseline {path}: {error}") from None


def _parsed(data: Any) -> Record:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError("it was not written by `opfarm conform --json`")
    if (version := _field(data, "format_version", int)) != FORMAT_VERSION:
        advice = "; upgrade opfarm" if version > FORMAT_VERSION else ""
        raise ValueError(f"it has format version {version}, and this opfarm reads {FORMAT_VERSION}{advice}")
    cases = {}
    for name, case in _field(data, "cases", dict).items():
        if not isinstance(case, dict) or case.get("outcome") not in OUTCOMES:
            raise ValueError(f"the case {name:.80} has no valid outcome")
        cases[name] = Result(case["outcome"], _field(case, "answer", str))
    if not cases:
        raise ValueError("it holds no cases")
    return Record(
        _field(data, "opfarm_version", str),
        _field(data, "seed", int),
        _field(data, "backend", str),
        _field(data, "soc", str),
        _field(data, "chip", str, type(None)),
        _field(data, "cann_version", str, type(None)),
        cases,
    )


def _field(data: dict[str, Any], name: str, *kinds: type) -> Any:
    if name not in data or type(data[name]) not in kinds:
        raise ValueError(f'"{name}" is missing, or is not of type {kinds[0].__name__}')
    return data[name]


def check_writable(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            raise InvalidArgument(f"cannot write {path}: it is not a regular file")
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
    except OSError as error:
        raise InvalidArgument(f"cannot write {path}: {error.strerror}") from None


def write(record: Record, path: Path) -> None:
    """The file is replaced whole or not at all."""
    data = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(record)}
    data["cases"] = {name: {k: v for k, v in case.items() if v} for name, case in data["cases"].items()}
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".opfarm-conform-{os.getpid()}")
    try:
        draft.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")
        draft.replace(final)
    except OSError as error:
        raise InvalidArgument(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
