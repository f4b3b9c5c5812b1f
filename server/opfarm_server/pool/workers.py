"""A device as its supervisor steers it: in a process of its own, or for a single CPU device in this one."""

import os
import secrets
import threading
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Protocol

import grpc

from opfarm_proto import wire
from opfarm_proto.child import Child
from opfarm_proto.errors import DeviceFault, Error, Unavailable
from opfarm_proto.v1 import pool_pb2, worker_pb2, worker_pb2_grpc
from opfarm_proto.v1.runtime_pb2 import Synchronized
from opfarm_server import limits
from opfarm_server.backends.interface import Backend
from opfarm_server.device import Device
from opfarm_server.operators.menu import Policy
from opfarm_server.settings import Settings

_MODULE = "opfarm_server.worker"


class Worker(Protocol):
    """The first three methods are Device's, and raise if the worker is in trouble."""

    description: pool_pb2.Device
    pid: int
    endpoint: str
    endpoint_check: str

    def open_session(self, session_id: str, memory: int, exclusive: bool) -> None: ...

    def end_session(self, session_id: str, reason: Error | None) -> bool: ...

    def check(self) -> dict[str, int]: ...

    def stop(self, gently: bool) -> None:
        """Returns when the device has been let go of."""


class LocalWorker(Device):
    endpoint = endpoint_check = ""

    def __init__(self, backend: Backend, self_test: bool, policy: Policy) -> None:
        super().__init__(backend, self_test, policy)
        self.pid = os.getpid()

    def stop(self, gently: bool) -> None:
        self.close()


class RemoteWorker:
    """The thread that makes one must outlive it."""

    def __init__(self, settings: Settings, index: int, on_death: Callable[[], None]) -> None:
        self.endpoint_check = f"opfarm.worker.{secrets.token_hex(8)}"
        given = {"settings": asdict(settings), "index": index, "check": self.endpoint_check}
        self._child, answer = start_child(_MODULE, f"the worker of device {index}", given)
        self.pid = self._child.process.pid
        self.description = pool_pb2.Device.FromString(bytes.fromhex(answer["device"]))
        address = answer["address"]
        self.endpoint: str = address if address.startswith("unix:") else f":{address.rpartition(':')[2]}"
        self.channel = wire.open_channel(answer["inner"], credentials=None)
        self._stub = worker_pb2_grpc.WorkerStub(self.channel)  # type: ignore[no-untyped-call]
        self._metadata = wire.bearer(settings.secret)
        self._dead = threading.Event()
        threading.Thread(target=self._await_death, args=(on_death,), name="opfarm-reaper", daemon=True).start()

    def open_session(self, session_id: str, memory: int, exclusive: bool) -> None:
        request = worker_pb2.WorkerOpenRequest(session_id=session_id, memory=memory, exclusive=exclusive)
        self._call(self._stub.Open, request)

    def end_session(self, session_id: str, reason: Error | None) -> bool:
        request = worker_pb2.WorkerEndRequest(session_id=session_id, reason=wire.to_message(reason) if reason else None)
        # An operator may be stuck in its first phase. If the whole worker is, the heartbeat will tell.
        return bool(self._call(self._stub.End, request, if_silent=Synchronized(finished=False)).finished)

    def check(self) -> dict[str, int]:
        return dict(self._call(self._stub.Check, worker_pb2.WorkerCheckRequest()).memory)

    def stop(self, gently: bool) -> None:
        self._child.stop(gently)
        self.channel.close()

    def _await_death(self, on_death: Callable[[], None]) -> None:
        self._child.process.wait()
        self._dead.set()
        on_death()

    def _call(self, method: Callable[..., Any], request: object, if_silent: object = None) -> Any:
        """A supervisor that was itself paused wakes to a late call, a dropped connection, or one after the other.

        So the worker is blamed only for the same trouble twice, and two tries share its time to answer.
        """
        seconds = limits.HEARTBEAT_SECONDS / (2 if if_silent is None else 1)
        excused: set[bool] = set()
        while True:
            try:
                return method(request, metadata=self._metadata, timeout=seconds)
            except ValueError:  # The channel has been closed.
                raise DeviceFault("its worker was stopped") from None
            except grpc.RpcError as failure:
                if error := wire.from_call(failure):
                    raise error from None
                silent = failure.code() == grpc.StatusCode.DEADLINE_EXCEEDED
            if silent and if_silent is not None:
                return if_silent
            # A process's sockets close a moment before its end is known.
            if not silent and self._dead.wait(1):
                raise DeviceFault(f"its worker {self._child.fate()}")
            if silent in excused:
                trouble = f"did not answer for {limits.HEARTBEAT_SECONDS} s" if silent else "dropped its connection"
                raise DeviceFault(f"its worker {trouble}")
            excused.add(silent)


def count_cards() -> int:
    child, answer = start_child(_MODULE, "the process that counts the cards", {"count": True})
    child.stop()
    return int(answer["count"])


def start_child(module: str, name: str, given: dict[str, Any]) -> tuple[Child, Any]:
    child = Child(module, name, given)
    timer = threading.Timer(limits.WORKER_START_SECONDS, child.process.kill)
    timer.daemon = True
    timer.start()
    try:
        return child, child.answer()
    except BaseException:
        late = timer.finished.is_set()
        child.stop(gently=False)
        if late:
            raise Unavailable(f"{name} was not ready after {limits.WORKER_START_SECONDS} s") from None
        raise
    finally:
        timer.cancel()
