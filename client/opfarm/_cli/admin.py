"""`opfarm drain` and `opfarm evict`."""

import contextlib
import time
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from opfarm._channel import Route
from opfarm._cli.options import Ca, Target
from opfarm._cli.status import call_pool
from opfarm_proto import wire
from opfarm_proto.errors import WaitTimeout
from opfarm_proto.machine import owner_secret_file
from opfarm_proto.units import parse_numbers
from opfarm_proto.v1 import pool_pb2 as pb

_PAUSE_SECONDS = 0.2


def drain(
    target: Target = None,
    devices: Annotated[str | None, Option(help="Such as 2 or 0-3. By default all.", show_default=False)] = None,
    undo: Annotated[bool, Option("--undo", help="Put them back in service, and lift a quarantine.")] = False,
    wait: Annotated[float, Option(min=0, metavar="SECONDS", help="Wait this long for their holders to finish.")] = 0,
    ca: Ca = None,
) -> None:
    """Take devices out of service. Jobs that hold them run on, and no new one is given them."""
    route, chosen = _as_admin(target, ca), [] if devices is None else parse_numbers(devices, "devices")
    status = call_pool(route, "Drain", pb.DrainRequest(devices=chosen, undo=undo))
    chosen = chosen or [each.device.index for each in status.devices]
    names = f"device{'s' * (len(chosen) > 1)} {', '.join(map(str, chosen))}"
    if undo:
        print(f"Back in service: {names}.")
        return
    deadline = time.monotonic() + wait
    while (held := sum(not set(lease.devices).isdisjoint(chosen) for lease in status.holders)) and wait:
        if time.monotonic() > deadline:
            raise WaitTimeout(f"drained {names}, but {held} leases are still held after {wait:g} s")
        time.sleep(_PAUSE_SECONDS)
        status = call_pool(route, "GetStatus", pb.GetStatusRequest())
    print(f"Drained {names}. Leases still held: {held}.")


def evict(
    lease: Annotated[int, Argument(min=1, max=2**63, help="Its number, from `opfarm status`.", show_default=False)],
    target: Target = None,
    ca: Ca = None,
) -> None:
    """End a lease, held or waiting."""
    call_pool(_as_admin(target, ca), "EndLease", pb.EndLeaseRequest(lease=lease))
    print(f"Ended lease {lease}.")


def _as_admin(target: str | None, ca: str | None) -> Route:
    route = Route.to(target, ca=ca)
    if not route.token and wire.is_local(route.address):
        with contextlib.suppress(OSError):  # Then the server says who may.
            return replace(route, token=owner_secret_file(route.address).read_text())
    return route
