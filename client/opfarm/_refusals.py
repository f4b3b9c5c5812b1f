"""Where the errors of calls that did not wait come to light."""

import threading
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from opfarm._unseen import Unseen
from opfarm_proto.errors import Error


class Unanswered(NamedTuple):
    """A call that nobody waits for. `named` and `written` hold handles."""

    id: int
    thread: threading.Thread
    named: Collection[int]
    written: Collection[int]
    has_future: bool


@dataclass(eq=False)
class Refusal:
    call: Unanswered
    error: Error
    stale: set[int]  # What the call should have written, and what was then computed from that.
    told: set[threading.Thread] = field(default_factory=set)

    def belongs_to(self, thread: threading.Thread) -> bool:
        return self.call.thread is thread or not self.call.thread.is_alive()


class Refusals:
    """A refusal is raised by its own thread's next call that waits.

    Until then, it is also raised once in each other thread that waits on its stale outputs.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.unanswered: deque[Unanswered] = deque()
        self._refusals: list[Refusal] = []
        self.unseen = Unseen()

    def settle(self, reply_id: int, error: Error | None) -> None:
        """A reply has come, and with it word that each earlier call that has had none was accepted."""
        while self.unanswered and self.unanswered[0].id <= reply_id:
            call = self.unanswered.popleft()
            refused = error if call.id == reply_id else None
            if self.unseen.failures and not refused:
                self.unseen.spread(call.named, call.written)
            with self._lock:
                if refused and not call.has_future:
                    self._refusals.append(Refusal(call, refused, set(call.written)))
                    continue
                for refusal in self._refusals:
                    if not refusal.stale.isdisjoint(call.named):
                        refusal.stale.update(call.written)

    def before(self, call_id: int, thread: threading.Thread, named: Collection[int] | None) -> list[Refusal]:
        """The refusals that a thread's call has to raise. With no handles named, it covers them all."""
        if not self._refusals:
            return []
        with self._lock:
            return [
                refusal
                for refusal in self._refusals
                if refusal.call.id < call_id
                and thread not in refusal.told
                and (refusal.belongs_to(thread) or named is None or not refusal.stale.isdisjoint(named))
            ]

    def tell(self, refusals: list[Refusal], thread: threading.Thread) -> None:
        with self._lock:
            for refusal in refusals:
                refusal.told.add(thread)
            self._refusals = [r for r in self._refusals if not (thread in r.told and r.belongs_to(thread))]


def first_cause(errors: Collection[Error]) -> Error:
    error, later = next(iter(errors)), len(errors) - 1
    note = f"; {later} more of the calls that did not wait failed after this one" if later else ""
    return error.again(note=note)
