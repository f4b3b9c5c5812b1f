"""From the hosts that a caller named to a grant: failing over between them, and following a redirect."""

import itertools
import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import grpc

from opfarm._channel import Route, address_of
from opfarm._lease import Lease
from opfarm_proto.errors import Error, PoolTimeout, Unavailable
from opfarm_proto.v1 import pool_pb2 as pb

# A host of a larger pool speaks to its waiters every second. With somewhere else to go, they wait no longer than this.
_SILENCE_SECONDS = 4.0


class Granted(NamedTuple):
    route: Route
    channel: grpc.Channel
    lease: Lease
    grant: pb.Grant


def acquire(undo: ExitStack, routes: Sequence[Route], request: pb.OpenSessionRequest, name: str | None) -> Granted:
    """`undo` gives the lease up. The waiter keeps its place in the queue through every new attempt."""
    deadline, missed = time.monotonic() + request.wait, ""
    failures: list[Unavailable] = []  # In a row, with no word from any host in between.
    let_down: set[str] = set()  # Hosts whose grant could not be claimed.
    patience = _SILENCE_SECONDS if len(routes) > 1 else math.inf
    turns = itertools.cycle(routes)
    route = next(turns)
    while True:
        request.wait = max(deadline - time.monotonic(), 0)
        receipt = request.receipt
        try:
            outcome = _ask(undo, route, request, name, patience)
        except PoolTimeout as error:
            raise PoolTimeout(error.message + missed) from None
        except Unavailable as error:
            failures = [error] if request.receipt != receipt else [*failures, error]
            if len(failures) == len(routes):
                raise error if len(routes) == 1 else Unavailable("; ".join(map(str, failures))) from None
            route = next(turns)
            continue
        if isinstance(outcome, Granted):
            return outcome
        try:
            return _claim(undo, route, outcome)
        except Error as error:
            if time.monotonic() > deadline + _SILENCE_SECONDS:
                raise error.again(f"a device was granted at {outcome.address}, but ") from None
            missed = f"; one was granted at {outcome.address}, but {error}"
            # A ticket may lapse once through no fault of its host's.
            if type(error) is Unavailable or outcome.address in let_down:
                request.avoid[:] = [*(host for host in request.avoid if host != outcome.address), outcome.address]
            let_down.add(outcome.address)


def _claim(undo: ExitStack, asked: Route, redirect: pb.Redirect) -> Granted:
    """The user's token goes only to hosts that the user named. The ticket serves in its place, for this one session."""
    route = replace(asked, address=address_of(redirect.address, tcp=True), token=redirect.ticket, tls=asked.uses_tls)
    outcome = _ask(undo, route, pb.OpenSessionRequest(ticket=redirect.ticket), None, _SILENCE_SECONDS)
    if not isinstance(outcome, Granted):
        raise Unavailable("it sent the caller on again")
    return outcome


def _ask(
    undo: ExitStack, route: Route, request: pb.OpenSessionRequest, name: str | None, patience: float
) -> Granted | pb.Redirect:
    with ExitStack() as attempt:
        channel = attempt.enter_context(route.open())
        lease = Lease(route, channel, request, name or route.address)
        attempt.callback(lease.close)
        try:
            outcome = lease.await_turn(patience)
        finally:
            request.receipt = lease.receipt or request.receipt
        if isinstance(outcome, pb.Redirect):
            return outcome
        undo.push(attempt.pop_all())
        return Granted(route, channel, lease, outcome)
