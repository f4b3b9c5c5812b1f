"""The Pool.OpenSession call: the wait for a device, and then the hold on it."""

import logging
import math
import shutil
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, cast

import grpc

from opfarm import _channel
from opfarm._channel import Route, setting
from opfarm._waiting import interruptibly
from opfarm_proto import __version__
from opfarm_proto.errors import Error, InvalidArgument, SessionLost, Unavailable
from opfarm_proto.holders import describe_holder, this_process
from opfarm_proto.labels import check_labels, parse_labels
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.pool_pb2_grpc import PoolStub

DEFAULT_WAIT = 600

logger = logging.getLogger("opfarm")


def request_for(
    soc: str | None,
    backend: str | None,
    priority: int | None,
    wait: float | None,
    labels: Mapping[str, str] | str | None,
) -> pb.OpenSessionRequest:
    """Each argument falls back on its OPFARM_* variable."""
    backend = (setting("backend", backend) or "").lower()
    return pb.OpenSessionRequest(
        client_version=__version__,
        holder=this_process(),
        redirects=True,
        labels=check_labels(labels) if isinstance(labels, Mapping) else parse_labels(setting("labels", labels) or ""),
        soc=setting("soc", soc),
        backend="" if backend == "auto" else backend,  # `opfarm serve` reads the same variable.
        priority=_number("priority", priority, int, 0, -(2**31), 2**31 - 1),
        wait=_number("wait", wait, float, DEFAULT_WAIT, 0, math.inf),
    )


def _number(name: str, given: object, kind: Callable[[str], Any], default: float, least: float, most: float) -> Any:
    text = setting(name, given) or str(default)
    try:
        if least <= kind(text) <= most:
            return kind(text)
    except ValueError:
        pass
    raise InvalidArgument(
        f"{name} must be {'a whole' if kind is int else 'a'} number from {least} to {most}, not {text!r}"
    )


class Lease:
    def __init__(self, route: Route, channel: grpc.Channel, request: pb.OpenSessionRequest, name: str) -> None:
        self._route = route
        self.name = name
        self.stub = PoolStub(channel)  # type: ignore[no-untyped-call]
        self._updates = self.stub.OpenSession(request, metadata=route.metadata)
        self._shown = ""
        self._expected: float | None = time.monotonic()  # Since when it has owed an update.
        self.receipt = ""
        self.ended = threading.Event()
        self.reason: Error = SessionLost("the server ended the session")

    def await_turn(self, patience: float) -> pb.Grant | pb.Redirect:
        """`patience` is for a server that ought to speak: at first, and one that gives receipts."""

        def check() -> None:
            if self._expected and time.monotonic() - self._expected > patience:
                raise Unavailable(f"the server at {self._route.address} has said nothing for {patience:g} s")

        try:
            return interruptibly(self._read_until_turn, check)
        finally:
            if self._shown:
                _show("")

    def watch(self, on_end: Callable[[Error], None]) -> None:
        def read() -> None:
            try:
                for _ in self._updates:
                    pass
            except grpc.RpcError as failure:
                self.reason = _channel.lost(self.name, failure)
            self.ended.set()
            on_end(self.reason)

        threading.Thread(target=read, name="opfarm-lease", daemon=True).start()

    def close(self) -> None:
        self._updates.cancel()

    def _read_until_turn(self) -> pb.Grant | pb.Redirect:
        try:
            for update in self._updates:
                if update.HasField("grant"):
                    return cast(pb.Grant, update.grant)
                if update.HasField("redirect"):
                    return cast(pb.Redirect, update.redirect)
                if update.HasField("queued"):
                    self.receipt = update.queued.receipt
                    self._expected = time.monotonic() if self.receipt else None
                    self._tell(update.queued)
        except grpc.RpcError as failure:
            raise self._route.unreachable(failure) from None
        raise Unavailable(f"the server at {self._route.address} granted no device")

    def _tell(self, queued: pb.Queued) -> None:
        ahead = ", ".join(map(describe_holder, reversed(queued.ahead)))
        text = f"waiting for a device: place {queued.place} in the queue{ahead and f', behind {ahead}'}"
        if queued.place and text != self._shown:
            self._shown = text
            logger.info("%s", text)
            _show(f"opfarm: {text}")


def _show(line: str) -> None:
    """Rewrite the terminal's last line."""
    if not (sys.stderr and sys.stderr.isatty()):
        return
    width = shutil.get_terminal_size().columns - 1
    print(f"\r{line[:width]:{width}}\r", end="", file=sys.stderr, flush=True)
