"""One caller's claim on devices, from its place in the queue to its end."""

from __future__ import annotations

import queue
import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import psutil

from opfarm_proto.errors import Error
from opfarm_proto.tokens import Token
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_server.pool.scheduler import Want

if TYPE_CHECKING:
    from opfarm_server.pool.slots import Slot


@dataclass(eq=False)
class Lease:
    """Its pool's lock guards it."""

    want: Want
    request: pb.OpenSessionRequest
    token: Token
    claimed: bool = True  # False while a waiter from another host is on its way to it.
    session_id: str = field(default_factory=lambda: secrets.token_hex(16))
    since: float = field(default_factory=time.monotonic)
    slots: tuple[Slot, ...] = ()
    # For its caller. An error or None is the last.
    updates: queue.SimpleQueue[pb.SessionUpdate | Error | None] = field(default_factory=queue.SimpleQueue)
    queued: pb.Queued | None = None  # Its place and those ahead of it, as last worked out.
    ended: threading.Event = field(default_factory=threading.Event)
    reason: Error | None = None  # None where the caller itself ended it.
    processes: set[psutil.Process] = field(default_factory=set)

    @property
    def holder(self) -> pb.Holder:
        return self.request.holder

    @property
    def kind(self) -> Literal["shared", "exclusive", "cards"]:
        return "cards" if self.request.cards else "exclusive" if self.want.exclusive else "shared"

    @property
    def state(self) -> str:
        return "ending" if self.ended.is_set() else "held" if self.slots else "waiting"

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.since

    def describe(self, host: str) -> pb.Status.Lease:
        return pb.Status.Lease(
            id=self.want.id,
            host=host,
            arrival=self.want.arrival,
            holder=self.holder,
            kind=self.kind,
            state=self.state,
            priority=self.want.priority,
            devices=[slot.index for slot in self.slots],
            seconds=self.seconds,
            memory_used=sum(slot.memory.get(self.session_id, 0) for slot in self.slots),
        )
