"""One device in this process, and the sessions open on it."""

import secrets
import threading

from opfarm_proto.errors import QuotaExceeded, SessionLost
from opfarm_server import limits
from opfarm_server.backends.interface import Backend
from opfarm_server.session.memory import Budget
from opfarm_server.session.requests import Session

_CLOSING_SECONDS = 5


class Device:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.description = backend.device
        self._budget = Budget(backend.device.memory)
        self._sessions: dict[str, Session] = {}
        self._lock = threading.Lock()

    def open_session(self) -> str:
        with self._lock:
            if len(self._sessions) >= limits.SESSIONS:
                raise QuotaExceeded(f"the device already has {limits.SESSIONS} sessions, which is its limit")
            session_id = secrets.token_hex(16)
            self._sessions[session_id] = Session(self._backend, self._budget)
        return session_id

    def session(self, session_id: str) -> Session:
        if session := self._sessions.get(session_id):
            return session
        raise SessionLost("no such session: it lasts only while its Pool.OpenSession call is open")

    def end_session(self, session_id: str) -> None:
        if session := self._sessions.get(session_id):
            session.end()
            session.drain(None)
            self._sessions.pop(session_id, None)

    def close(self) -> None:
        sessions = list(self._sessions.values())
        for session in sessions:
            session.end()
        if all(session.drain(_CLOSING_SECONDS) for session in sessions):
            self._backend.close()
