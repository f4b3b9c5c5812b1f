"""One device in this process, and the sessions open on it."""

import threading
import time

from opfarm_proto.errors import Error, SessionLost
from opfarm_server import self_test
from opfarm_server.backends.interface import Backend
from opfarm_server.operators.comparison import IS_CLOSE
from opfarm_server.operators.menu import Menu, Policy
from opfarm_server.session.memory import Budget
from opfarm_server.session.requests import Session

_DRAIN_SECONDS = 1.0
_CLOSING_SECONDS = 3.0


class Device:
    def __init__(self, backend: Backend, self_test: bool, policy: Policy) -> None:
        self._backend = backend
        self._policy = policy
        self.description = backend.device
        self._budget = Budget(backend.device.memory)
        self._sessions: dict[str, Session] = {}
        self._opening = threading.Lock()
        self._trouble: Error | None = None
        self._tests_running: dict[str, threading.Event] = {}  # By the session whose failure called for them.
        if self_test:
            self._test()
        if self._trouble:
            self.close()
            raise self._trouble

    def open_session(self, session_id: str, memory: int, exclusive: bool) -> None:
        """A supervisor that has missed the answer asks again, which must change nothing."""
        with self._opening:
            if self.holds(session_id):
                return
            if exclusive and self._policy.among_strangers:
                self._backend.forget()
            self._sessions[session_id] = self._session(self._budget, memory or self._budget.capacity, exclusive)

    def holds(self, session_id: str) -> bool:
        return session_id in self._sessions

    def session(self, session_id: str) -> Session:
        if session := self._sessions.get(session_id):
            return session
        raise SessionLost("no such session: it lasts only while its Pool.OpenSession call is open")

    def end_session(self, session_id: str, reason: Error | None) -> bool:
        """True once nothing of it is left and the device is fit for the next.

        False if its work is still running, or if only a new process can be trusted after what it ran.
        """
        if session := self._sessions.get(session_id):
            session.end(reason)
            if not session.drain(_DRAIN_SECONDS):
                return False
            del self._sessions[session_id]
            self._backend.check()
            if session.has_failed:
                self._test_after(session_id)
        # A supervisor that has tired of waiting asks again, and a test that hangs is work in flight.
        if (test := self._tests_running.get(session_id)) and not test.wait(_DRAIN_SECONDS):
            return False
        self.check()
        return not (self._backend.tainted and self._policy.among_strangers)

    def check(self) -> dict[str, int]:
        """Each session's memory. It raises if the device has to be restarted."""
        self._backend.check()
        if self._trouble:
            raise self._trouble.again()
        return {session_id: session.memory_used for session_id, session in list(self._sessions.items())}

    def close(self) -> None:
        sessions, reason = list(self._sessions.values()), None
        try:
            self.check()
        except Error as trouble:  # A call that waits may be answered before its lease has told the cause.
            reason = trouble
        for session in sessions:
            session.end(reason)
        deadline = time.monotonic() + _CLOSING_SECONDS
        if all(session.drain(deadline - time.monotonic()) for session in sessions):
            self._backend.close()

    def _session(self, budget: Budget, quota: int, exclusive: bool) -> Session:
        menu = Menu(self._backend.library, self.description.soc, self._policy, exclusive)
        return Session(self._backend, budget, quota, menu)

    def _test_after(self, session_id: str) -> None:
        self._tests_running[session_id] = threading.Event()
        try:
            self._test()
        finally:
            self._tests_running.pop(session_id).set()

    def _test(self) -> None:
        # With a budget of its own, so that a device that others have filled does not fail.
        session = self._session(Budget(self_test.MEMORY), self_test.MEMORY, exclusive=False)
        try:
            self_test.run(session, self.description.soc)
        except Error as error:
            package = self._backend.library.package(IS_CLOSE.name)
            whose = f", with the {IS_CLOSE.name} of the custom package {package}" if package else ""
            self._trouble = error.again(f"the self-test failed{whose}: ")
        session.end(None)
        session.drain(_DRAIN_SECONDS)
