"""Servers that have the same custom operators: the stand-in from headers, and the CPU from references."""

import os
import shutil
from pathlib import Path

import pytest

from pool.farm import Farm
from standin import StandIn, package

ALLOWED = "aclnnEcho*,aclnnS*,aclnnMultiples, aclnnReverse,aclnnNeg,aclnnAdd,aclnnPeek*,aclnnCallback,aclnnOdd*"
REFERENCES = {
    "aclnnEchoKinds": "probe_references:echo_kinds",
    "aclnnScaleShift": "probe_references:scale_shift",
    "aclnnSumAndDifference": "probe_references:sum_and_difference",
    "aclnnMultiples": "probe_references:multiples",
    "aclnnReverse": "probe_references:reverse",
    "aclnnNeg": "probe_references:neg",
    "aclnnSegfault": "probe_references:segfault",
    "aclnnMul": "leaves_a_mark:reference",
    "aclnnEqTensor": "probe_references:raises",
    "aclnnOddNames": "probe_references:awkward_names",
    "aclnnOddRaises": "probe_references:raises",
    "aclnnOddExits": "probe_references:exits",
    "aclnnOddReturns": "probe_references:returns",
    "aclnnOddHangs": "probe_references:hangs",
    "aclnnOddAnnotation": "probe_references:unknown_annotation",
    "aclnnOddImport": "no_such_module:reference",
    "aclnnOddTwice": "probe_references:reverse",
}


def _register(folder, name, references):
    info = folder / f"{name.replace('-', '_')}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    lines = ["[opfarm.references]", *(f"{operator} = {function}" for operator, function in references.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


@pytest.fixture(scope="session")
def register():
    """Leaves in a folder what installing a package with these references would."""
    return _register


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    shutil.copy(Path(__file__).with_name("probe_references.py"), folder)
    (folder / "leaves_a_mark.py").write_text(
        "import os\nopen(f'{__file__}.{os.getpid()}.mark', 'w').close()\ndef reference(self, other, out): ...\n"
    )
    _register(folder, "probes", REFERENCES)
    _register(folder, "rival", {"aclnnOddTwice": "probe_references:reverse"})
    return folder


@pytest.fixture(scope="session")
def _cpu_farm(plugins):
    with Farm("0", "--allow-operators", ALLOWED, env={"PYTHONPATH": str(plugins)}) as farm:
        yield farm


@pytest.fixture(scope="session")
def _card_farm(tmp_path_factory, plugins):
    """The references are installed here too, and must never be used."""
    cann = StandIn(tmp_path_factory.mktemp("custom"), delay_ms=1, packages=[package("probes")])
    variables = {"OPFARM_ALLOW_OPERATORS": ALLOWED, "PYTHONPATH": os.fspath(plugins)}
    with Farm("0", cann=cann, env=variables) as farm:
        yield farm


@pytest.fixture(scope="session")
def _kept():
    """One exclusive session on each farm serves many tests, since a card's worker is replaced after each."""
    sessions = {}
    yield sessions
    for session in sessions.values():
        session.__exit__(None, Exception(), None)


@pytest.fixture
def farms(request):
    used = []

    def farm(kind):
        found = request.getfixturevalue(f"_{kind}_farm")
        used.append((found, len(found.log), len(found.cann.violations()) if found.cann else 0))
        return found

    yield farm
    for each, logged, violations in used:
        assert "Traceback" not in each.log[logged:]
        assert not each.cann or each.cann.violations()[violations:] == []


@pytest.fixture(params=["cpu", "card"])
def kind(request):
    return request.param


@pytest.fixture
def farm(farms, kind, _kept):
    """A farm whose device is free."""
    if session := _kept.pop(kind, None):
        session.__exit__(None, Exception(), None)
    return farms(kind)


@pytest.fixture
def session(farms, kind, _kept):
    """An exclusive session, in which no work may fail."""
    farm = farms(kind)
    if kind not in _kept:
        _kept[kind] = farm.connect(exclusive=True)
    return _kept[kind]
