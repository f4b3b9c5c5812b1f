"""The three ways to make a call: wait for its answer, get a Future, or go on without one."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from opfarm._calls import Call, Future
from opfarm._link import Link, Turn
from opfarm._refusals import first_cause
from opfarm_proto.errors import WaitTimeout

T = TypeVar("T")
Compose = Callable[[Turn], None]


def ask(link: Link, compose: Compose, timeout: float | None = None, everything: bool = False) -> tuple[Call, Turn]:
    """Wait for the answer. A call that waits on `everything` raises the refusals of other threads too."""
    call = Call()
    turn = link.send(compose, call)
    try:
        if not call.wait(timeout):
            raise WaitTimeout(f"the work has not finished after {timeout} s")
        thread = threading.current_thread()
        if refusals := link.refusals.before(turn.id, thread, None if everything else turn.named):
            link.refusals.tell(refusals, thread)
            raise first_cause(refusals)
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
    thread = threading.current_thread()

    def resolve(call: Call) -> None:
        # An earlier refusal may have left this call's inputs stale. It counts as raised once someone has looked.
        if refusals := link.refusals.before(call.id, thread, call.named):
            future.fail(first_cause(refusals), partial(link.refusals.tell, refusals, thread))
        elif call.error:
            future.fail(call.error)
        else:
            try:
                future.succeed(result(call))
            except Exception as error:
                future.fail(error)

    link.send(compose, Call(resolve))
    return future
