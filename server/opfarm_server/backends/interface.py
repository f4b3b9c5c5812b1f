"""What a session needs of a device.

The host cannot address a device's memory, and nothing that is queued has happened until `notify` says so. The
session keeps memory allocated until then. It calls a stream, and the plans launched on it, from one thread at a time.
"""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from opfarm_proto.errors import Error
from opfarm_proto.v1.pool_pb2 import Device
from opfarm_server.operators.declaration import Call
from opfarm_server.operators.menu import Library
from opfarm_server.tensors import Array, View

# Every allocation starts on a multiple of this many bytes, and so must a workspace.
ALIGNMENT = 64

Finished = Callable[[Error | None], None]


class Plan(Protocol):
    """The result of phase 1."""

    @property
    def workspace_size(self) -> int: ...

    def close(self) -> None:
        """No launch follows. Those already queued still run."""


class Event(Protocol):
    @property
    def milliseconds(self) -> float | None:
        """For a timed event that a later `notify` has reported: when it was reached, on its stream's own clock.

        None if the device could not tell.
        """

    def close(self) -> None:
        """No wait follows. Those already queued still hold."""


class Stream(Protocol):
    """A queue of work that runs in order. No method waits for the work that is already there."""

    def write(self, view: View, data: bytes | memoryview) -> None:
        """Copy at most one chunk, in row-major order, to a view that no other stream's work names by then.

        `data` may change once this has returned.
        """

    def launch(self, plan: Any, workspace: View | None) -> None:
        """Phase 2, with a workspace of the plan's size or more. An output may overlap the inputs."""

    def record(self, timed: bool = False) -> Event: ...

    def wait(self, event: Any) -> None: ...

    def notify(self, finished: Finished) -> None:
        """Call back, from any thread, once all that is queued has finished.

        The argument is the first failure of the work queued since the last `notify`. Callbacks come in order, and
        never ahead of those for work that this stream waited for.
        """

    def cancel(self) -> None:
        """Nobody wants the results: drop what can be dropped. Callbacks still come. Any thread may call this."""

    def close(self) -> None:
        """Nothing more will be queued."""


class Backend(Protocol):
    @property
    def device(self) -> Device: ...

    @property
    def library(self) -> Library: ...

    @property
    def tainted(self) -> bool:
        """An operator has run that could have written anywhere in this process, or on its device."""

    def forget(self) -> None:
        """No session is open, and the next may call any operator: it must find nothing of the earlier ones."""

    def allocate(self, nbytes: int, zero_on: Any | None) -> Any:
        """At least one byte of memory. Its contents are undefined, unless a stream is given to zero it on."""

    def free(self, memory: Any) -> None: ...

    def borrow(self, view: View) -> Array:
        """At most 2^20 elements of a view whose writers have finished, only to be read: in place if that can be."""

    def stream(self, own: bool) -> Stream:
        """`own` is a hint that this is one of a session's own streams, whose work is mostly awaited at once."""

    def plan(self, call: Call, repeatable: bool) -> Plan:
        """Phase 1. The back end has the last word on missing arguments, dtypes and shapes."""

    def check(self) -> None:
        """Raise if the device has failed or hung, and has to be opened afresh. It never waits."""

    def close(self) -> None:
        """Every session has ended."""


@runtime_checkable
class HostBackend(Protocol):
    """A back end for which any bytes of this process can be a buffer's memory."""

    def plan(self, call: Call, repeatable: bool) -> Plan: ...

    def run_here(self, plan: Any) -> None:
        """Run a plan that needs no workspace to its end, on this thread."""
