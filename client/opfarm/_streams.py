"""Streams and events, and waiting for their work."""

from __future__ import annotations

import numbers

from opfarm._handles import Claim, Resource, handle_of
from opfarm._link import Link, Turn
from opfarm._requests import ask, post
from opfarm_proto.errors import InvalidArgument, WaitTimeout
from opfarm_proto.v1 import runtime_pb2 as pb

# How long past its timeout a synchronise waits to hear whether the work had in fact finished.
_POLL_SECONDS = 1.0


def synchronize(link: Link, handle: int, timeout: float | None) -> None:
    def wait(poll: bool, seconds: float | None) -> bool:
        def compose(turn: Turn) -> None:
            turn.request().synchronize.CopyFrom(pb.SynchronizeRequest(handle=handle, poll=poll))
            turn.named.append(handle)

        try:
            return bool(ask(link, compose, seconds, everything=not handle)[0].answer.finished)
        except WaitTimeout:
            return False

    if timeout is not None and not (isinstance(timeout, numbers.Real) and float(timeout) >= 0):
        raise InvalidArgument(f"a timeout must be 0 or more seconds, not {timeout!r}")
    if not (timeout != 0 and wait(False, timeout)) and not wait(True, _POLL_SECONDS):
        raise WaitTimeout(f"the work has not finished after {timeout} s; it goes on")


class Event(Resource):
    """A point in a stream's work."""

    def synchronize(self, timeout: float | None = None) -> None:
        """Wait for the work that was queued before the event was recorded."""
        synchronize(self._link, self._held().handle, timeout)

    def elapsed_time(self, end: Event) -> float:
        """The device's milliseconds from this event to a later one of the same stream. It waits for that one."""
        link = self._link

        def compose(turn: Turn) -> None:
            request = turn.request().elapsed_time
            request.start, request.end = self._held().handle, handle_of(end, Event, link)
            turn.named += (request.start, request.end)

        return float(ask(link, compose)[0].answer.milliseconds)


class Stream(Resource):
    """A queue of work that runs in order."""

    def synchronize(self, timeout: float | None = None) -> None:
        """Wait for all the work queued so far, and raise its first failure. Past the timeout, raise WaitTimeout."""
        synchronize(self._link, self._held().handle, timeout)

    def record(self) -> Event:
        """An event that completes when the work queued so far has finished."""
        claim = self._held()

        def compose(turn: Turn) -> None:
            request = turn.request().record_event
            request.handle, request.stream = turn.new_handle(), claim.handle
            turn.named.append(claim.handle)
            turn.written.append(request.handle)

        return Event(Claim(claim.session, claim.link, post(claim.link, compose).made[0]))

    def wait(self, event: Event) -> None:
        """Make later work on this stream wait for the event. The call itself does not wait."""
        claim = self._held()

        def compose(turn: Turn) -> None:
            request = turn.request().wait_event
            request.stream, request.event = claim.handle, handle_of(event, Event, claim.link)
            turn.touch((request.stream, request.event))

        post(claim.link, compose)
