"""Gives each test its sessions, and keeps one test's trouble from the next.

A process never waits in the pool's queue while it holds a lease: an exclusive waiter ahead of it might be waiting for
that very lease. So a second session is taken only if it is free at once. Otherwise the module's session is given up,
and pytest sets it up again, with every fixture that depends on it, for the next test that wants it.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from opfarm._pytest_plugin.needs import MODULE_SESSION, SOC, Needs, needs_of
from opfarm._pytest_plugin.options import Options
from opfarm_proto.errors import Error, PoolTimeout, QuotaExceeded

if TYPE_CHECKING:
    from _pytest.fixtures import SubRequest

    from opfarm import Device, Session
    from opfarm._pytest_plugin.servers import Server

# What a test that has already failed left queued is not worth a long wait.
_LEFTOVER_SECONDS = 1.0
_PAIRING_ATTEMPTS = 100


@dataclass
class _Kept:
    """The module's session."""

    session: Session
    soc: str | None
    exclusive: bool
    spoiled: bool = False


class Runner:
    def __init__(self, options: Options) -> None:
        self.options = options
        self._all_exclusive = os.environ.get("OPFARM_EXCLUSIVE", "").strip().lower() in ("1", "true", "yes", "on")
        self._servers: dict[str, Server] = {}
        self._families: dict[str | None, str] = {}  # What was last granted, by what was asked for.
        self._item: pytest.Item
        self._kept: _Kept | None = None
        self._fresh: Session | None = None
        self._blameless = True  # This test has not failed so far, and does not expect faults.

    def server(self, soc: str) -> Server:
        from opfarm._pytest_plugin.servers import Server

        return self._servers.setdefault(soc, Server(self.options, soc))

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    # The fixtures

    @contextmanager
    def test_session(self) -> Iterator[Session]:
        needs, kept = self._needs, self._kept
        if kept and needs.module_session and kept.exclusive:
            kept.spoiled = True  # The device admits no second session, and this test's tensors must not stay.
            yield kept.session
            return
        with _plainly():
            if kept and not self._fresh and not self._take_second() and not needs.module_session:
                self._tear_down_kept()
            self._fresh = session = self._fresh or self._open()
        self._record(session.device)
        try:
            yield session
        finally:
            self._fresh = None
            self._finish(session)

    @contextmanager
    def module_session(self) -> Iterator[Session]:
        needs = self._needs
        with _plainly():
            session = self._open_pair() if needs.test_session and not needs.exclusive else self._open()
        self._kept = kept = _Kept(session, needs.soc, needs.exclusive)
        self._record(session.device)
        try:
            yield session
        finally:
            self._kept = None
            self._finish(session, settle=not kept.spoiled)

    # The hooks

    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any], request: SubRequest) -> None:
        # A user's override of the fixture is set up later, and is torn down with the one that it wraps.
        if fixturedef.argname == MODULE_SESSION and not self._kept:
            self._tear_down_kept = partial(fixturedef.finish, request)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """It runs after pytest's skip markers, and before any fixture."""
        self._item, self._blameless = item, True
        if self._kept and self._kept.spoiled:
            self._tear_down_kept()
        if SOC not in getattr(item, "fixturenames", ()):
            return
        needs = self._needs
        if (kept := self._kept) and not self._can_keep(kept, needs):
            kept.spoiled = True
            self._tear_down_kept()
        with _plainly():
            if needs.families and (family := self._family()) not in needs.families:
                pytest.skip(
                    f"it is for {', '.join(needs.families)}, and the device is {family or 'of no known family'}"
                )
            if (
                self._kept
                and needs.test_session
                and needs.module_session
                and not (needs.exclusive or self._take_second())
            ):
                self._tear_down_kept()
        if self._kept and needs.module_session:
            self._record(self._kept.session.device)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        __tracebackhide__ = True
        self._blameless = False  # It stays so if the test raises, even Ctrl-C, which gets no report.
        yield
        self._blameless = True
        if self._fresh or self._kept:
            self._blameless = not self._needs.faults
            if self._fresh:
                self._settle(self._fresh)
            self._settle_kept()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        __tracebackhide__ = True
        try:
            yield
        finally:
            if spare := self._fresh:  # It was taken for a test whose set-up then failed.
                self._fresh = None
                with suppress(Error):
                    spare.close()
            self._settle_kept()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and call.excinfo.errisinstance(NoSession) and hasattr(report, "wasxfail"):
            report.outcome = "failed"  # The test never ran, so this is not the failure that it expects.
            del report.wasxfail
        self._blameless = self._blameless and report.passed
        return report

    # Leases

    @property
    def _needs(self) -> Needs:
        needs = needs_of(self._item, self.options.families)
        return needs._replace(exclusive=needs.exclusive or self._all_exclusive)

    def _open(self, wait: float | None = None) -> Session:
        needs = self._needs
        if needs.soc is None:
            pytest.fail("to run on several families, a test must be a function that names its fixtures", pytrace=False)
        # A pool may have several families, and a limited test needs the one that it was not skipped for.
        family = self._families.get(needs.soc) if needs.families and self.options.target is not None else None
        session = self.server(family or needs.soc).open(needs.exclusive, wait)
        self._families[needs.soc] = session.device.soc
        return session

    def _take_second(self) -> bool:
        with suppress(PoolTimeout, QuotaExceeded):
            self._fresh = self._open(wait=0)
        return self._fresh is not None

    def _open_pair(self) -> Session:
        """The module's session, with the test's beside it. Each new attempt queues behind whoever spoilt the last."""
        for _ in range(_PAIRING_ATTEMPTS):
            session = self._open()
            try:
                with suppress(QuotaExceeded):  # The test's own fixture will raise it, for this test alone.
                    self._fresh = self._fresh or self._open(wait=0)
                return session
            except BaseException as error:
                session.close()
                if not isinstance(error, PoolTimeout):
                    raise
        raise PoolTimeout("this test needs two sessions at once, and the pool never had room for the second")

    def _can_keep(self, kept: _Kept, needs: Needs) -> bool:
        if kept.soc != needs.soc or (needs.module_session and kept.exclusive != needs.exclusive):
            return False
        try:
            kept.session.synchronize(_LEFTOVER_SECONDS)  # Its lease may have ended between tests.
        except Error:
            return False
        return True

    def _family(self) -> str:
        if self._kept:
            self._families[self._kept.soc] = self._kept.session.device.soc
        elif self._needs.soc not in self._families:
            self._open().close()
        return self._families[self._needs.soc]

    def _record(self, device: Device) -> None:
        for name, value in properties(device).items():
            if (name, value) not in self._item.user_properties:
                self._item.user_properties.append((name, value))

    # Queued work

    def _settle(self, session: Session) -> bool:
        """Whether the session is sound once its queued work is done. If not, a test that has yet to fail now does."""
        __tracebackhide__ = True
        try:
            session.synchronize(None if self._blameless else _LEFTOVER_SECONDS)
            return True
        except Error as error:
            if not self._blameless or error.message == "the session was closed":
                return False
            self._blameless = False
            raise error.again("work that this test queued failed: ") from None

    def _settle_kept(self) -> None:
        __tracebackhide__ = True
        if (kept := self._kept) and self._needs.module_session:
            spoiled, kept.spoiled = kept.spoiled, True
            kept.spoiled = not self._settle(kept.session) or spoiled

    def _finish(self, session: Session, settle: bool = True) -> None:
        __tracebackhide__ = True
        try:
            if settle and self._blameless:
                self._settle(session)
        finally:
            with suppress(Error):
                session.close()


def properties(device: Device) -> dict[str, str]:
    return {
        "opfarm_backend": device.backend,
        "opfarm_soc": device.soc,
        "opfarm_chip": device.chip or "none",
        "opfarm_cann_version": device.cann_version or "none",
    }


@contextmanager
def _plainly() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise NoSession(f"opfarm: {type(error).__name__}: {error}", pytrace=False) from None


class NoSession(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """Shown as its message alone, without a traceback through the plugin."""

    __module__ = "builtins"  # So that pytest's summary gives its bare name.
