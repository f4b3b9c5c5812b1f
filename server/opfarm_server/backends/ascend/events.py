"""CANN's events. Each is recorded once, and destroyed as soon as neither queued work nor a clock needs it."""

from __future__ import annotations

import contextlib
import ctypes
import threading

from opfarm_proto.errors import Error, QuotaExceeded
from opfarm_server.backends.ascend.binding import Cann


class Clock:
    """A stream's time, as the sum of the gaps between its events. So it keeps only the last, since they are scarce."""

    def __init__(self, cann: Cann) -> None:
        self._cann = cann
        self._last: AscendEvent | None = None
        self._milliseconds = 0.0

    def read(self, event: AscendEvent) -> float:
        """The time of a recorded event that the stream has been synchronised past."""
        if self._last:
            gap = ctypes.c_float()
            self._cann.aclrtEventElapsedTime(ctypes.byref(gap), self._last.native, event.native)
            self._milliseconds += gap.value
        self.close()
        event.hold()
        self._last = event
        return self._milliseconds

    def close(self) -> None:
        last, self._last = self._last, None
        if last:
            last.let_go()


class AscendEvent:
    def __init__(self, cann: Cann, clock: Clock | None) -> None:
        self._cann = cann
        self._clock = clock
        self.milliseconds: float | None = None
        self.native: int | None = None
        self._lock = threading.Lock()
        self._holds = 1  # Its record, and each wait that has not finished.
        self._waitable = threading.Event()
        # Its stream has been synchronised past it, and has reported. A device fault shows in no other way.
        self.passed = threading.Event()

    def record(self, stream: int) -> None:
        """If the card has run out of events, waiters wait on the host until this has passed."""
        with contextlib.suppress(QuotaExceeded):
            self.native = self._cann.make(self._cann.aclrtCreateEvent)
            self._cann.aclrtRecordEvent(self.native, stream)
            self._waitable.set()

    def hold(self) -> bool:
        """False if it has passed, so that there is nothing to wait for."""
        with self._lock:
            wanted = not self.passed.is_set()
            self._holds += wanted
            return wanted

    def wait_on(self, stream: int) -> None:
        """CANN lets a wait through if the record has not been queued yet, so that is awaited here first."""
        self._waitable.wait()
        if not self.passed.is_set():
            try:
                self._cann.aclrtStreamWaitEvent(stream, self.native)
            except Error as error:
                self.passed.wait()  # The stream's later work must not run early.
                if not isinstance(error, QuotaExceeded):
                    raise

    def mark_passed(self) -> None:
        if self._clock and self._waitable.is_set():
            with contextlib.suppress(Error):  # It then has no time, and says so to whoever asks.
                self.milliseconds = self._clock.read(self)
        with self._lock:
            self.passed.set()
        self._waitable.set()
        self.let_go()

    def let_go(self) -> None:
        with self._lock:
            self._holds -= 1
            unused = not self._holds
        if unused and self.native:
            self._cann.aclrtDestroyEvent(self.native)

    def close(self) -> None:
        """CANN's event does not depend on this one's handle."""
