"""examples/custom_operator passes on both back ends, and its page shows it as it is."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pool.farm import Farm
from projects import Project
from standin import StandIn, build_package

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/custom_operator"


def passes(folder, *arguments, **variables):
    """Gives the back ends that it ran on. Only what is installed can be imported."""
    shutil.copy(EXAMPLE / "test_bias_leaky_relu.py", folder)
    run = Project(folder).run("-W", "error::UserWarning", *arguments, **variables)
    assert (run.code, list(run.outcomes.values())) == (0, ["passed"] * 2)
    return {each["opfarm_backend"] for each in run.properties.values()}


@pytest.fixture
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


def test_it_passes_on_the_cpu(tmp_path, site, register):
    shutil.copy(EXAMPLE / "my_references.py", site)
    register(site, "my-references", dict(re.findall(r'(aclnn\w+) = "(.*)"', (EXAMPLE / "pyproject.toml").read_text())))
    assert passes(tmp_path, PYTHONPATH=str(site)) == {"cpu"}


@pytest.mark.slow
def test_it_passes_once_pip_has_installed_it(tmp_path, site):
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, EXAMPLE], check=True)
    assert passes(tmp_path, PYTHONPATH=str(site)) == {"cpu"}


def test_it_passes_on_the_ascend_back_end(tmp_path, site):
    sources = (EXAMPLE / "aclnn_bias_leaky_relu.h", Path(__file__).with_name("bias_leaky_relu.cpp"))
    cann = StandIn(site, delay_ms=1, packages=[build_package("example", *sources)])
    with Farm("0", "--allow-operators", "aclnnBias*", cann=cann) as farm:
        assert passes(tmp_path, f"--opfarm-target={farm.address}", "--opfarm-backend=ascend") == {"ascend"}
    assert cann.violations() == []


def test_the_page_quotes_the_example():
    page = (ROOT / "docs/custom-operators.md").read_text(encoding="utf-8")
    quoted = re.findall(r"^```(?:c|py|toml)\n(.*?)^```", page, re.M | re.S)
    files = [file.read_text() for file in EXAMPLE.iterdir() if file.is_file()]
    assert quoted
    assert [block for block in quoted if not any(block in text for text in files)] == []
