"""`opfarm status`."""

import contextlib
import json
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any

import grpc
from google.protobuf.message import Message
from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text
from typer import Option

from opfarm._channel import Route
from opfarm._cli.options import Ca, Target
from opfarm_proto import wire
from opfarm_proto.errors import Unavailable
from opfarm_proto.holders import printable
from opfarm_proto.units import format_size
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.pool_pb2_grpc import PoolStub

_CALL_SECONDS = 10
_REFRESH_SECONDS = 1


def status(
    target: Target = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON: with --watch, one line each time.")] = False,
    watch: Annotated[bool, Option("--watch", help="Refresh every second, until Ctrl-C.")] = False,
    ca: Ca = None,
) -> None:
    """Show the devices, who holds them, and who waits."""
    routes, console = Route.to(target, ca=ca), Console()
    state = call_pool(routes, "GetStatus", pb.GetStatusRequest())
    live = Live(console=console, auto_refresh=False) if watch and console.is_terminal and not as_json else None
    with contextlib.suppress(KeyboardInterrupt), live or contextlib.nullcontext():
        while True:
            if as_json:
                print(json.dumps(_plain(state), indent=None if watch else 2), flush=True)
            elif live:
                live.update(_page(state), refresh=True)
            else:
                console.print(_page(state))
            if not watch:
                return
            time.sleep(_REFRESH_SECONDS)
            state = call_pool(routes, "GetStatus", pb.GetStatusRequest())


def call_pool(routes: Sequence[Route], method: str, request: Message, timeout: float = _CALL_SECONDS) -> Any:
    """The answer of the first host that gives one."""
    troubles = []
    for route in routes:
        with route.open() as channel:
            try:
                stub = PoolStub(channel)  # type: ignore[no-untyped-call]
                return getattr(stub, method)(request, metadata=route.metadata, timeout=timeout)
            except grpc.RpcError as failure:
                if wire.from_call(failure):
                    raise route.unreachable(failure) from None
                troubles.append(str(route.unreachable(failure)))
    raise Unavailable("; ".join(troubles))


def _plain(value: Any) -> Any:
    """Unlike protobuf's own JSON, this has every field, and numbers as numbers."""
    if isinstance(value, Message):
        return {field.name: _plain(getattr(value, field.name)) for field in value.DESCRIPTOR.fields}
    if isinstance(value, Mapping):
        return dict(value)
    return value if isinstance(value, str | int | float) else [_plain(item) for item in value]


def _page(state: pb.Status) -> RenderableType:
    def place(host: str, indices: Iterable[int]) -> str:
        return f"{host} {','.join(map(str, indices))}".strip()

    labels = {each.device.host: dict(each.device.labels) for each in state.devices}
    hosts = [
        (
            host.address,
            host.trouble or ("serving" if host.serving else "not serving") + ", leader" * host.leader,
            host.server_version,
            ",".join(
                f"{name}={value}" for name, value in sorted(labels.get(host.address, {}).items()) if name != "host"
            ),
        )
        for host in state.hosts
    ]
    holding = Counter((lease.host, index) for lease in state.holders for index in lease.devices)
    devices = [
        (
            place(each.device.host, [each.device.index]),
            f"{each.device.chip}, CANN {each.device.cann_version}" if each.device.chip else f"CPU as {each.device.soc}",
            each.state + ", drained" * each.drained,
            f"{format_size(each.memory_used)} of {format_size(each.device.memory)}",
            holding[each.device.host, each.device.index],
            f"{each.faults}: {each.last_fault}" if each.faults else "",
        )
        for each in state.devices
    ]
    holders = [
        (lease.id, place(lease.host, lease.devices), *_lease(lease), format_size(lease.memory_used))
        for lease in state.holders
    ]
    queue = [(lease.id, place, *_lease(lease), lease.priority) for place, lease in enumerate(state.queue, 1)]
    heading = f"The pool (opfarm {state.server_version}) is {'serving' if state.serving else 'not serving'}"
    return Group(
        Text(printable(heading + (f"; {state.etcd_trouble}" if state.etcd_trouble else "")), "bold"),
        *([table_of(("Host", "State", "Version", "Labels"), hosts)] if hosts else []),
        table_of(("Device", "Chip", "State", "Memory", "Holders", "Faults"), devices),
        table_of(("Lease", "Devices", "Kind", "Holder", "Job", "Held", "Memory"), holders)
        if holders
        else "No holders.",
        table_of(("Lease", "Place", "Kind", "Waiter", "Job", "Waited", "Priority"), queue) if queue else "No waiters.",
    )


def _lease(lease: pb.Status.Lease) -> tuple[object, ...]:
    holder = lease.holder
    who = f"{holder.user}@{holder.host}" + (f", token {holder.token}" if holder.token else "")
    return lease.kind + ", ending" * (lease.state == "ending"), who, holder.job, timedelta(seconds=int(lease.seconds))


def table_of(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> RenderableType:
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    return table
