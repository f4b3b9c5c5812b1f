"""What `opfarm compare` prints and writes."""

import base64
import csv
import html
import re
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

NAMES = ["=1+1", "<script>alert(1)<script>", "[bold red]x", "\x1b[2Jline\nbreak\ufffe", '"]]>&', "张量"]


def test_names_stay_text_everywhere(compare):
    np.savez("=a.npz", **dict.fromkeys(NAMES, np.float32([1, np.nan])))
    np.savez("@b.npz", **dict.fromkeys(NAMES, np.float32([2, np.inf])))
    result = compare("=a.npz", "@b.npz", "--csv", "r.csv", "--junit", "r.xml", "--html", "r.html")
    shown = [f"=a.npz:{name}" for name in NAMES]
    assert [pair["actual"] for pair in result.pairs] == shown
    shown[3] = r"=a.npz:\x1b[2Jline\nbreak\ufffe"

    assert all(result.text.count(name) == 2 for name in shown)  # In the table, and before the reason.
    assert [case.get("name") for case in ElementTree.parse("r.xml").iter("testcase")] == shown
    rows = list(csv.reader(Path("r.csv").read_text("utf-8").splitlines()))
    assert [row[0] for row in rows[1:]] == [f"'{name}" for name in shown]
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    page = Path("r.html").read_text("utf-8")
    assert "<script" not in page
    assert all(html.escape(name) in page for name in shown)


def test_junit_and_csv_hold_each_outcome(compare):
    for number, actual in enumerate(([1.0, 2.0], [1.0, 2.5], ["text"])):
        np.save(f"output_{number}.npy", actual)
        np.save(f"golden_{number}.npy", [1.0, 2.0])
    assert compare(".", "--junit", "r.xml", "--csv", "r.csv").code == 2
    (suite,) = ElementTree.parse("r.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"]]
    rows = csv.DictReader(Path("r.csv").read_text().splitlines())
    assert [(r["status"], r["worst_absolute"]) for r in rows] == [("passed", "0.0"), ("failed", "0.5"), ("error", "")]


def test_the_page_shows_a_bad_row_and_a_wrong_last_tile(compare):
    golden = np.ones((960, 768), "f4")
    actual = golden.copy()
    actual[333], actual[-20:, -8:], actual[0, 0] = 2, 0.75, np.nan
    np.save("a.npy", actual), np.save("b.npy", golden)
    compare("a.npy", "b.npy", "--html", "r.html")
    page = Path("r.html").read_text("utf-8")
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)', page))

    png = base64.b64decode(re.search(r"base64,([^\"]*)", page)[1])
    width, height = struct.unpack(">II", png[16:24])
    lines = np.frombuffer(zlib.decompress(png[png.index(b"IDAT") + 4 :]), "u1").reshape(height, -1)
    coloured = (lines[:, 1:].reshape(height, width, 3) != 255).any(axis=2)
    assert np.array_equal(coloured, (actual != golden).reshape(height, 960 // height, width, -1).any(axis=(1, 3)))
    assert re.findall(r"<title>([^<]*: [^<]*)", page) == [
        f"no error: {960 * 768 - 929:,} match",
        "from 0.25: 160 mismatch",
        "from 1: 768 mismatch",
        "not finite: 1 mismatch",
    ]


@pytest.mark.parametrize("path", ["b.npy", "missing/r.html"])
def test_a_report_that_cannot_or_must_not_be_written_is_refused(compare, path):
    np.save("a.npy", [1.0]), np.save("b.npy", [1.0])
    result = compare("a.npy", "b.npy", "--html", path)
    assert result.code == 2
    assert path in result.text
    assert np.load("b.npy") == [1.0]


def test_a_run_that_stops_early_leaves_no_earlier_pass_behind(compare):
    np.save("a.npy", [1.0]), np.save("b.npy", [1.0])
    assert compare("a.npy", "b.npy").pairs
    assert not compare("a.npy", "gone.npy").pairs
