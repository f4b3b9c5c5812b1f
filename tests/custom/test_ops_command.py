"""`opfarm ops`."""

import json

import pytest

from opfarm_server.pool import listing
from opfarm_server.settings import Settings
from pool.farm import opfarm_command


@pytest.mark.parametrize("kind", ["card"])
def test_it_lists_signatures_and_left_out_headers_while_the_card_is_held(session, farms):
    done = opfarm_command("ops", farms("card").address)
    lines = {" ".join(line.split()) for line in done.stdout.splitlines()}
    assert done.returncode == 0
    assert lines >= {
        "any session aclnnEqTensor(aclTensor* self, aclTensor* other, aclTensor* out)",
        "exclusive aclnnAdd(aclTensor* self, aclTensor* other, aclScalar* alpha, aclTensor* out)",
        "exclusive aclnnSegfault(bool whilePlanning, aclTensor* out) [from probes]",
        "not allowed aclnnMul(aclTensor* self, aclTensor* other, aclTensor* out)",
    }
    (left_out,) = (line for line in lines if line.startswith("left out"))
    assert left_out.startswith("left out aclnn_callback.h: aclnnCallback")
    assert "context" in left_out


def test_json_for_a_pattern(farms):
    listed = json.loads(opfarm_command("ops", farms("cpu").address, "aclnn[MEO]*", "--json").stdout)
    operators = {each["name"]: each for each in listed["operators"]}
    assert "aclnnReverse" not in operators
    assert operators["aclnnMultiples"] == {
        "name": "aclnnMultiples",
        "parameters": [
            {"name": "x", "kind": "tensor", "type": "aclTensor*"},
            {"name": "outs", "kind": "tensor_list", "type": "aclTensorList*"},
        ],
        "declared": False,
        "supported": True,
        "allowed": True,
        "package": "probes",
    }
    assert (operators["aclnnMul"]["allowed"], len(operators["aclnnMul"]["parameters"])) == (False, 3)
    reasons = {each["name"]: each["reason"] for each in listed["left_out"]}
    assert reasons.keys() == {"aclnnEqTensor", "aclnnOddAnnotation", "aclnnOddImport", "aclnnOddTwice"}
    assert "probes is ignored" in reasons["aclnnEqTensor"]


def test_with_no_target_it_lists_this_environment_and_shows_text_as_text(tmp_path, register):
    (tmp_path / "loud.py").write_text("raise RuntimeError('\\x1b[2J[red]loud[/red]')")
    register(tmp_path, "loud", {"aclnnIsLoud": "loud:reference"})
    done = opfarm_command("ops", "nnis", PYTHONPATH=str(tmp_path))
    assert [line.split("(")[0].split(":")[0].split()[-1] for line in done.stdout.splitlines()] == [
        "aclnnIsClose",
        "aclnnIsLoud",
    ]
    assert r"RuntimeError: \x1b[2J[red]loud[/red] (loud.py, line 1)" in done.stdout


@pytest.mark.parametrize(
    "code", ["import ctypes; ctypes.string_at(0)", pytest.param("while True: pass", marks=pytest.mark.slow)]
)
def test_a_plug_in_that_crashes_or_hangs_on_import_is_left_out_alone(tmp_path, register, monkeypatch, code):
    (tmp_path / "fatal.py").write_text(code)
    (tmp_path / "sound.py").write_text("def reference(out): ...")
    register(tmp_path, "mixed", {"aclnnA": "fatal:a", "aclnnB": "sound:reference", "aclnnC": "fatal:c"})
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(listing, "IMPORT_SECONDS", 3)
    listed = listing.Listing(Settings("127.0.0.1:0")).get("a2")
    assert {"aclnnB", "aclnnIsClose"} <= {each.name for each in listed.operators}
    assert [each.name for each in listed.left_out if "importing fatal ends" in each.reason] == ["aclnnA", "aclnnC"]
