"""`opfarm drain` and `opfarm evict`."""

import time
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from opfarm._channel import Route
from opfarm._cli.options import Ca, Target
from opfarm._cli.status import call_pool
from opfarm_proto.errors import InvalidArgument, WaitTimeout
from opfarm_proto.holders import printable
from opfarm_proto.machine import owner_secret
from opfarm_proto.units import parse_numbers
from opfarm_proto.v1 import pool_pb2 as pb

_PAUSE_SECONDS = 0.2


def drain(
    target: Target = None,
    devices: Annotated[str | None, Option(help="Such as 2 or 0-3. By default all.", show_default=False)] = None,
    host: Annotated[str | None, Option(metavar="HOST:PORT", help="Another host of the pool than the target.")] = None,
    everywhere: Annotated[bool, Option("--all", help="Every host of the pool.")] = False,
    undo: Annotated[bool, Option("--undo", help="Put them back in service, and lift a quarantine.")] = False,
    wait: Annotated[float, Option(min=0, metavar="SECONDS", help="Wait this long for their holders to finish.")] = 0,
    ca: Ca = None,
) -> None:
    """Take devices out of service. Jobs that hold them run on, and no new one is given them."""
    routes, chosen = _as_admin(target, ca), [] if devices is None else parse_numbers(devices, "devices")
    if host == "" or (host and everywhere) or (len(routes) > 1 and not (host or everywhere)):
        raise InvalidArgument("say which host is meant: name one as the target, or pass either --host or --all")
    status = call_pool(routes, "Drain", pb.DrainRequest(devices=chosen, undo=undo, host=host, all=everywhere))
    hosts = sorted({each.device.host for each in status.devices})
    chosen = chosen or sorted({each.device.index for each in status.devices})
    names = f"device{'s' * (len(chosen) > 1)} {', '.join(map(str, chosen))}"
    names += f" of {printable(', '.join(hosts))}" * any(hosts)
    if undo:
        print(f"Back in service: {names}.")
        return
    deadline = time.monotonic() + wait
    while (
        held := sum(each.host in hosts and not set(each.devices).isdisjoint(chosen) for each in status.holders)
    ) and wait:
        if time.monotonic() > deadline:
            raise WaitTimeout(f"drained {names}, but {held} leases are still held after {wait:g} s")
        time.sleep(_PAUSE_SECONDS)
        fresh = call_pool(routes, "GetStatus", pb.GetStatusRequest())
        if {each.device.host for each in fresh.devices}.issuperset(hosts):  # A silent host's jobs may be running.
            status = fresh
    print(f"Drained {names}. Leases still held: {held}.")


def evict(
    lease: Annotated[int, Argument(min=1, max=2**63, help="Its number, from `opfarm status`.", show_default=False)],
    target: Target = None,
    ca: Ca = None,
) -> None:
    """End a lease, held or waiting."""
    call_pool(_as_admin(target, ca), "EndLease", pb.EndLeaseRequest(lease=lease))
    print(f"Ended lease {lease}.")


def _as_admin(target: str | None, ca: str | None) -> list[Route]:
    # Where there is no secret to be read, the server says who may.
    return [replace(route, token=route.token or owner_secret(route.address)) for route in Route.to(target, ca=ca)]
