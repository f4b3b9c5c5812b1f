"""Names, at the head of pytest's report, each kind of device that the tests really get."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import pytest

from opfarm._pytest_plugin.needs import SOC
from opfarm._pytest_plugin.running import Runner, properties
from opfarm_proto.errors import Error


class Report:
    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._config = config
        self._runner = runner
        self._named: set[str] = set()

    def pytest_report_collectionfinish(self, items: Sequence[pytest.Item]) -> list[str]:
        """The header's last lines, and the first moment at which it is known whether any test wants a device."""
        idle = self._config.option.collectonly or self._config.getoption("setupplan", False)
        lines = []
        if not idle and any(SOC in getattr(item, "fixturenames", ()) for item in items):
            for soc in self._runner.options.families or [""]:
                # A busy pool is named later, and any other trouble is reported by the tests that meet it.
                with suppress(Error), self._runner.server(soc).open(exclusive=False, wait=0) as session:
                    lines += self._news(properties(session.device))
        return lines

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Under xdist this process collects nothing, and learns of devices only from the reports."""
        found = dict(pair for pair in report.user_properties if str(pair[0]).startswith("opfarm_"))
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and "opfarm_cann_version" in found:
            for line in self._news(found):
                terminal.write_line(line)

    def _news(self, found: Mapping[str, object]) -> list[str]:
        line = (
            "opfarm: back end {opfarm_backend}, family {opfarm_soc}, chip {opfarm_chip}, CANN {opfarm_cann_version}"
        ).format_map(found)
        if line in self._named:
            return []
        self._named.add(line)
        return [f"{line}, on {self._runner.options.place}"]
