"""`opfarm lease`: whole cards for a program that opens them itself."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import Annotated

import grpc
import psutil
import typer
from typer import Argument, Option

from opfarm import _keeper
from opfarm._channel import Route
from opfarm._cli.options import TARGET_HELP, Ca
from opfarm._lease import Lease, request_for
from opfarm._queueing import acquire
from opfarm_proto.errors import InvalidArgument
from opfarm_proto.machine import boot_id
from opfarm_proto.v1 import pool_pb2 as pb

_HEARTBEAT_SECONDS = 0.25
_REPORT_SECONDS = 5


def lease(
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", show_default=False)],
    cards: Annotated[int, Option(min=1, max=1024, help="How many cards, all at once.")] = 1,
    target: Annotated[str | None, Option(help=TARGET_HELP)] = None,
    soc: Annotated[str | None, Option(help="The chip family that they must have.")] = None,
    backend: Annotated[str | None, Option(help="The back end that they must have.")] = None,
    priority: Annotated[int | None, Option(help="Higher goes first. By default 0.")] = None,
    wait: Annotated[float | None, Option(metavar="SECONDS", help="How long to queue. By default 600.")] = None,
    ca: Ca = None,
) -> None:
    """Run a command on this host with cards of the pool, and exit with its exit code."""
    if sys.platform != "linux":
        raise InvalidArgument("`opfarm lease` works only on Linux, as CANN does")
    routes, request = Route.to(target, ca=ca), request_for(soc, backend, priority, wait, None)
    request.cards, request.machine = cards, boot_id()
    with contextlib.ExitStack() as undo:
        route, _, held, grant = acquire(undo, routes, request, None)
        held.watch(lambda reason: None)
        if grant.device.backend == "cpu":
            print("opfarm: this pool's devices are virtual ones on the CPU, not cards", file=sys.stderr)
        code = _run(command, route, held, grant)
    raise typer.Exit(code)


def _run(command: list[str], route: Route, held: Lease, grant: pb.Grant) -> int:
    _keeper.adopt_orphans()  # Should the keeper be killed, its processes are ours to end.
    theirs, ours = os.pipe()
    os.set_inheritable(theirs, True)
    environment = os.environ | {"ASCEND_RT_VISIBLE_DEVICES": grant.visible_devices}
    keeper = subprocess.Popen(
        [sys.executable, _keeper.__file__, str(theirs), *command], env=environment, close_fds=False
    )
    os.close(theirs)
    try:
        with open(ours, "wb", buffering=0) as pipe:

            def send(byte: int, *_: object) -> None:
                # Ctrl-C at the terminal has reached the command already.
                if not (byte == signal.SIGINT and _is_in_foreground()):
                    with contextlib.suppress(BrokenPipeError, ValueError):
                        pipe.write(bytes([byte]))

            reported = _report(route, held, grant, set())
            send(0)
            for name in ("SIGINT", "SIGTERM", "SIGHUP"):
                if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
                    signal.signal(getattr(signal, name), send)
            while not held.ended.is_set():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return _keeper.exit_code(keeper.wait(_HEARTBEAT_SECONDS))
                send(0)
                reported = _report(route, held, grant, reported)
        keeper.wait()
        raise held.reason.again("the command was stopped, because ")
    finally:
        _keeper.end_descendants(linger=0)


def _report(route: Route, held: Lease, grant: pb.Grant, reported: set[psutil.Process]) -> set[psutil.Process]:
    """Tell the server which processes may have the cards open, if that has changed. Returns what it has been told."""
    processes = set(psutil.Process().children(recursive=True))
    if processes <= reported:
        return reported
    request = pb.ReportProcessesRequest(session_id=grant.session_id)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            request.processes.add(pid=process.pid, started=process.create_time())
    try:
        held.stub.ReportProcesses(request, metadata=route.metadata, timeout=_REPORT_SECONDS)
    except grpc.RpcError as failure:
        if not reported:
            raise route.unreachable(failure) from None
        return reported
    return processes


def _is_in_foreground() -> bool:
    if sys.platform == "linux":
        with contextlib.suppress(OSError), open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
