"""The three ways to make a call: wait for its answer, get a Future, or go on without one."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from opfarm._calls import Call, Future
from opfarm._link import Link, Turn
from opfarm._refusals import first_cause
from opfarm_proto.errors import SessionLost, WaitTimeout

T = TypeVar("T")
Compose = Callable[[Turn], None]


def ask(link: Link, compose: Compose, timeout: float | None = None, everything: bool = False) -> tuple[Call, Turn]:
    """Wait for the answer. A call that waits on `everything` raises other threads' and Futures' errors too."""
    call = Call()
    turn = link.send(compose, call)
    try:
        if not call.wait(timeout):
            raise WaitTimeout(f"the work has not finished after {timeout} s")
        thread, named = threading.current_thread(), None if everything else turn.named
        if refusals := link.refusals.before(turn.id, thread, named):
            link.refusals.tell(refusals, thread)
            raise first_cause([refusal.error for refusal in refusals])
        if errors := link.refusals.unseen.before(turn.id, named):
            link.refusals.unseen.see(errors)
            raise first_cause(errors.values())
        if call.error:
            raise call.error.again()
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
    thread, unseen = threading.current_thread(), link.refusals.unseen

    def resolve(call: Call) -> None:
        # An earlier refusal may have left this call's inputs stale. It counts as raised once someone has looked.
        if refusals := link.refusals.before(call.id, thread, call.named):
            error = first_cause([refusal.error for refusal in refusals])
            future.fail(error, partial(link.refusals.tell, refusals, thread))
        elif call.error:
            if not (link.lost or isinstance(call.error, SessionLost)):  # Every later call tells of that.
                unseen.add(call.id, call.error, call.written)
            future.fail(call.error, partial(unseen.see, (call.id,)))
        elif call.arrays and (errors := unseen.before(call.id, call.named)):
            future.fail(first_cause(errors.values()), partial(unseen.see, errors))
        else:
            try:
                future.succeed(result(call))
            except Exception as error:
                future.fail(error)

    link.send(compose, Call(resolve))
    return future
