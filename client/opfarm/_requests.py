"""The three ways to make a call: wait for its answer, get a Future, or go on without one."""

import sys
import threading
from collections.abc import Callable, Collection
from functools import partial
from typing import TypeVar

from opfarm._calls import Call, Future
from opfarm._link import Link, Turn
from opfarm._refusals import first_cause
from opfarm_proto.errors import Error, SessionLost, WaitTimeout

T = TypeVar("T")
Compose = Callable[[Turn], None]


def ask(link: Link, compose: Compose, timeout: float | None = None, everything: bool = False) -> tuple[Call, Turn]:
    """Wait for the answer. A call that waits on `everything` raises other threads' and Futures' errors too."""
    call = Call()
    turn = link.send(compose, call)
    try:
        if not call.wait(timeout):
            raise WaitTimeout(f"the work has not finished after {timeout} s")
        _raise_earlier(link, turn.id, None if everything else turn.named)
        if call.error:
            raise link.raising(call.error.again())
    except BaseException:
        for handle in turn.made:
            link.release(handle)
        raise
    return call, turn


def post(link: Link, compose: Compose) -> Turn:
    """Go on at once. A refusal is raised by a later call that waits."""
    return link.send(compose, None)


def submit(link: Link, compose: Compose, result: Callable[[Call], T]) -> Future[T]:
    future: Future[T] = Future()
    link.send(compose, Call(partial(_resolve, link, future, threading.current_thread(), result)))
    return future


def raise_what_was_lost(link: Link) -> None:
    """For a session that has gone: the first error that no call has raised."""
    _raise_earlier(link, sys.maxsize, None)
    if link.loss_matters:
        link.check()


def _raise_earlier(link: Link, call_id: int, named: Collection[int] | None) -> None:
    thread = threading.current_thread()
    if refusals := link.refusals.before(call_id, thread, named):
        link.refusals.tell(refusals, thread)
        raise link.raising(first_cause([refusal.error for refusal in refusals]))
    if errors := link.refusals.unseen.before(call_id, thread, named):
        link.refusals.unseen.tell(errors, thread)
        raise link.raising(first_cause(errors.values()))


def _resolve(link: Link, future: Future[T], thread: threading.Thread, result: Callable[[Call], T], call: Call) -> None:
    """An earlier call's error may have left this one's inputs stale, and is then what its Future shows."""
    refusals, unseen = link.refusals, link.refusals.unseen
    # The end of a session fails all its calls, and is told once for them all.
    if call.error and not (link.lost or isinstance(call.error, SessionLost)):
        unseen.add(call, call.error, future, thread)
    if earlier := refusals.before(call.id, thread, call.named):
        future.fail(first_cause([each.error for each in earlier]), partial(_see_refusals, link, call, thread))
    elif call.error:
        future.fail(call.error, partial(_see_own, link, call))
    elif call.arrays and (errors := unseen.before(call.id, thread, call.named)):
        future.fail(first_cause(errors.values()), partial(_see_unseen, link, call))
    else:
        try:
            future.succeed(result(call))
        except Exception as error:
            if isinstance(error, Error):
                unseen.add(call, error, future, thread)
            future.fail(error, partial(_see_own, link, call))


# Someone has looked at a failed Future. It keeps no list of the errors before it, which may be long.


def _see_own(link: Link, call: Call) -> None:
    if call.error:
        link.raising(call.error)
    link.refusals.unseen.tell((call.id,), threading.current_thread())


def _see_refusals(link: Link, call: Call, thread: threading.Thread) -> None:
    link.refusals.tell(link.refusals.before(call.id, thread, call.named), thread)
    _see_own(link, call)


def _see_unseen(link: Link, call: Call) -> None:
    unseen, thread = link.refusals.unseen, threading.current_thread()
    unseen.tell(unseen.before(call.id, thread, call.named), thread)
