"""The fixtures, and the hooks that set the plugin up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from opfarm._pytest_plugin import options
from opfarm._pytest_plugin.needs import MARKER_HELP, SOC
from opfarm._pytest_plugin.report import Report
from opfarm._pytest_plugin.running import Runner

if TYPE_CHECKING:
    from opfarm import Session

_RUNNER = pytest.StashKey[Runner]()


def pytest_addoption(parser: pytest.Parser) -> None:
    options.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", MARKER_HELP)
    config.stash[_RUNNER] = runner = Runner(options.read(config))
    config.add_cleanup(runner.close)
    config.pluginmanager.register(runner, "opfarm-runner")
    if not hasattr(config, "workerinput"):  # What an xdist worker prints is not shown.
        config.pluginmanager.register(Report(config, runner), "opfarm-report")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    families = metafunc.config.stash[_RUNNER].options.families
    if SOC in metafunc.fixturenames and len(families) > 1:
        metafunc.parametrize(SOC, families, indirect=True, scope="module")


@pytest.fixture(scope="module")
def _opfarm_soc(request: pytest.FixtureRequest) -> None:
    """Its parameter makes pytest set up the module's session, and all that depends on it, again for each family."""


@pytest.fixture
def opfarm_session(pytestconfig: pytest.Config, _opfarm_soc: None) -> Iterator[Session]:
    """A fresh opfarm session for this test."""
    with pytestconfig.stash[_RUNNER].test_session() as session:
        yield session


@pytest.fixture(scope="module")
def opfarm_module_session(pytestconfig: pytest.Config, _opfarm_soc: None) -> Iterator[Session]:
    """An opfarm session that keeps its tensors and its lease from one test of a module to the next."""
    with pytestconfig.stash[_RUNNER].module_session() as session:
        yield session
