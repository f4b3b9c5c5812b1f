"""The pytest plugin. Every pytest run loads it, so gRPC and NumPy are imported only once a test wants a session."""

import pytest

# Installing opfarm must not break a pytest that is too old for its hooks.
if int(pytest.__version__.partition(".")[0]) >= 8:
    pytest_plugins = ["opfarm._pytest_plugin.fixtures"]
else:

    def pytest_report_header() -> str:
        return "opfarm: its fixtures and options need pytest 8 or later"
