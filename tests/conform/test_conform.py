"""`opfarm conform`, against real servers on the CPU and on the stand-in for CANN."""

import collections
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import contract
from opfarm._cli import main
from opfarm._conform import cases
from opfarm._conform.judging import Judge
from opfarm._conform.probes import DEPARTURES
from servers import on_a_standin


@pytest.fixture
def conform(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["opfarm", "conform", *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it.
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def record(tmp_path):
    return tmp_path / "record.json"


@pytest.fixture
def quick(cpu_servers, monkeypatch):
    """A 310b, on which a run is cut down to the refusals of IsClose."""
    every = Judge.cases

    def few(judge, seed):
        return {name: case for name, case in every(judge, seed).items() if judge._soc != "310b" or "IsClose" in name}

    monkeypatch.setattr(Judge, "cases", few)
    return cpu_servers("310b").address


def with_outcome(record, outcome):
    return {name: case for name, case in json.loads(record.read_text())["cases"].items() if case["outcome"] == outcome}


def run_program(program, server):
    environment = os.environ | {"OPFARM_TARGET": server.address}
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "soc", [pytest.param(soc, marks=[pytest.mark.slow] * (soc != "a2")) for soc in contract.FAMILIES]
)
def test_every_cpu_family_agrees_in_every_case(conform, cpu_servers, record, soc):
    result = conform(cpu_servers(soc).address, "--json", record)
    assert result.code == 0, result.out + result.err
    lines = result.out.splitlines()
    assert f"CPU back end with the rules of {soc}" in lines[0]
    assert lines[-1].endswith("No card was tested.")
    assert {case["outcome"] for case in json.loads(record.read_text())["cases"].values()} == {"agreement"}
    assert result.err == ""


def test_the_other_relations_try_every_pair_of_dtypes_between_them_and_each_every_kind_of_case():
    ran = collections.defaultdict(set)
    for name, _ in cases.ordinary("a2", 0):
        operator, _, case = name.partition("/")
        ran[operator].add(case)
    others = [f"aclnn{form}{name}" for name in contract.RELATIONS if name != "EqTensor" for form in ("", "Inplace")]
    left_out = ran["aclnnInplaceEqTensor"].difference(*(ran[operator] for operator in others))
    assert not [case for case in left_out if case.startswith("dtypes/")]
    for operator in others:
        assert {case.split("/")[0] for case in ran[operator]} >= {"rank", "broadcast", "size", "view", "overlap"}
        assert {f"dtypes/{name}-{name}" for name in contract.ALL} <= ran[operator]


@pytest.mark.slow
def test_the_standin_passes_and_an_unknown_chip_may_accept_more(conform, tmp_path, record):
    with on_a_standin(tmp_path / "cann", soc_name="Ascend[b]\x1b[2J", delay_ms=1) as (_, server):
        result = conform(server.address, "--json", record)
    assert result.code == 0, result.out + result.err
    assert r"chip Ascend[b]\x1b[2J (unknown family" in result.out.splitlines()[0]
    assert "\x1b" not in result.out
    assert "aclnnEqTensor/dtypes/uint16-uint16" in with_outcome(record, "accepted beyond the contract")
    assert not with_outcome(record, "known departure")


@pytest.mark.parametrize(
    ("chip", "shown"),
    [
        ("Ascend910B3", {"float64-tolerance"}),
        ("Ascend950PR", {"finite-other", "no-rank-0-rule", "unsigned-with-complex"}),
    ],
)
@pytest.mark.slow
def test_known_departures_are_reported_and_pass(conform, tmp_path, record, chip, shown):
    with on_a_standin(tmp_path / "cann", soc_name=chip, departures=True, difference_fails_stream=True) as (_, server):
        result = conform(server.address, "--json", record)
    assert result.code == 0, result.out + result.err
    found = {name.split("/")[2] for name in with_outcome(record, "known departure")}
    everywhere = {"int32-as-float32", "float32-tolerances", "out-status", "bool-bytes"}
    assert found == shown | everywhere | {"ne-float64-tolerance", "empty-unchecked"}
    assert "aclnnEqual/probe/bool-bytes/1" in with_outcome(record, "known departure")
    assert all(DEPARTURES[name].text in result.out for name in found)


@pytest.mark.parametrize(
    ("backend", "soc", "version", "concerned"),
    [
        ("ascend", "950", "9.0.1", True),
        ("ascend", "950", "9.1.0", False),
        ("ascend", "950", "unknown", False),
        ("ascend", "a2", "9.0.1", False),
        ("ascend", "", "9.0.1", False),
        ("cpu", "950", "9.0.1", False),
    ],
)
def test_a_departure_excuses_only_its_own_chips_and_versions(backend, soc, version, concerned):
    device = SimpleNamespace(backend=backend, soc=soc, cann_version=version)
    assert DEPARTURES["no-rank-0-rule"].concerns(device) is concerned


def test_a_wrong_dtype_fails_with_a_program_and_keeps_the_baseline(conform, tmp_path, record, quick, cpu_server):
    conform(quick, "--json", record)
    baseline = record.read_bytes()
    with on_a_standin(tmp_path / "cann", soc_name="Ascend310P3", wrong_dtype="int32") as (_, server):
        result = conform(server.address, "--json", record, "--baseline", record)
        assert result.code == 1, result.out + result.err
        wrong = with_outcome(tmp_path / "record.json.new", "new disagreement")
        program = wrong["aclnnIsClose/size/int32-70001"]["program"]
        assert "AssertionError" in run_program(program, server).stderr
    assert program in result.out
    assert len(program) < 700
    ordering = {f"aclnn{form}{name}Tensor" for name in ("Le", "Gt", "Ge") for form in ("", "Inplace")}
    assert {name.split("/")[0] for name in wrong} == {"aclnnIsClose", "aclnnEqual", *ordering}
    assert all("int32" in case["program"] for case in wrong.values())
    assert run_program(program.replace('soc="310p"', ""), cpu_server).returncode == 0
    assert "aclnnIsClose/dtypes/int32-int32: agreement -> new disagreement" in result.out
    assert result.out.splitlines()[-1].startswith("FAILED")
    assert record.read_bytes() == baseline


def test_a_device_fault_is_trouble_and_records_nothing(conform, record):
    with on_a_standin(record.parent / "cann") as (cann, server):
        cann.fail_kernel(507015, skip=3)
        result = conform(server.address, "--json", record)
    assert result.code == 3
    assert "507015" in result.err
    assert "Passed" not in result.out
    assert not record.exists()


def test_a_baseline_shows_what_changed_and_lends_its_seed(conform, quick, record):
    conform(quick, "--json", record, "--seed", 7)
    data = json.loads(record.read_text())
    assert (data["format_version"], data["seed"], data["chip"], data["cann_version"]) == (1, 7, None, None)
    data["cases"]["aclnnIsClose/missing/self"]["outcome"] = "new disagreement"
    data["cases"]["aclnnIsClose/missing/other"]["answer"] = "status 5"
    data["cases"]["gone\x1b[0m"] = data["cases"].pop("aclnnIsClose/missing/out")
    record.write_bytes(json.dumps(data, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    result = conform(quick, "--baseline", record)
    assert result.code == 0
    assert "seed 7" in result.out.splitlines()[1]
    assert "Changed since then: 2 of" in result.out
    assert "missing/self: new disagreement -> agreement" in result.out
    assert "status 5 -> status 161001" in result.out
    assert "Only in this run:\n  aclnnIsClose/missing/out\nOnly in the baseline:\n  gone\\x1b[0m\n" in result.out


HEAD = '{"format": "opfarm-conform", "format_version": '


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "cannot read"),
        ("", "cut short"),
        (HEAD, "cut short"),
        ("[1]", "not written by"),
        (HEAD + "2}", "upgrade opfarm"),
        (HEAD + '1, "cases": {}}', "no cases"),
        (HEAD + '1, "cases": {"a": {"outcome": []}}}', "no valid outcome"),
        (HEAD + '1, "cases": {"a": {"outcome": "agreement", "answer": ""}}}', '"opfarm_version" is missing'),
    ],
)
def test_a_bad_baseline_is_refused_before_the_run(conform, quick, record, content, reason):
    if content is not None:
        record.write_text(content)
    result = conform(quick, "--baseline", record)
    assert (result.code, result.out) == (2, "")
    assert reason in result.err


def test_a_record_that_cannot_be_written_is_refused_before_the_run(conform, quick, tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "record.json"):
        result = conform(quick, "--json", path)
        assert (result.code, result.out) == (2, "")


def test_asking_for_a_card_never_tests_a_cpu(conform, quick):
    result = conform(quick, "--backend", "ascend")
    assert (result.code, result.out) == (3, "")


@pytest.mark.usefixtures("quick")
def test_without_a_target_a_private_server_is_tested(conform):
    result = conform("--soc", "310b")
    assert result.code == 0
    assert "rules of 310b" in result.out
