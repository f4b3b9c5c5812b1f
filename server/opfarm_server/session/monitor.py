"""The lock on a session's state, which its requests share with its back end's callbacks."""

import threading
from collections.abc import Callable

from opfarm_proto.errors import Error


class Monitor(threading.Condition):
    ended: Error | None = None  # Why.
    on_wait: Callable[[], None] | None = None  # That of the request in hand.

    def check_open(self) -> None:
        if self.ended:
            raise self.ended.again()

    def until(self, ready: Callable[[], object]) -> None:
        """Wait, with the lock held, for as long as the session lasts."""
        while not ready():
            self.check_open()
            if self.on_wait:
                self.on_wait()
            self.wait()
