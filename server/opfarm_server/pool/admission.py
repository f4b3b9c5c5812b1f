"""Turns a request for a device into a lease, or refuses it at once."""

from collections.abc import Collection, Sequence

from opfarm_proto.errors import ImpossibleRequest, InvalidArgument, QuotaExceeded
from opfarm_proto.holders import printable
from opfarm_proto.machine import boot_id
from opfarm_proto.tokens import Token
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_server.pool.leases import Lease
from opfarm_server.pool.scheduler import Offer, Want, suits


def admit(
    number: int, request: pb.OpenSessionRequest, token: Token, devices: Sequence[Offer], leases: Collection[Lease]
) -> Lease:
    """`devices` are all the pool's, in service or not, and `leases` all that are held or waiting."""
    if not request.wait >= 0:
        raise InvalidArgument(f"wait must be 0 or more seconds, not {request.wait}")
    want = Want(
        number,
        request.priority,
        exclusive=request.exclusive or request.cards > 0,
        devices=request.cards or 1,
        soc=request.soc[:40].lower(),
        backend=request.backend[:40].lower(),
        memory=request.memory,
    )
    if request.cards and request.machine != boot_id():
        raise ImpossibleRequest("whole cards can be leased only on the host that has them; run the command there")
    if sum(suits(device, want) for device in devices) < want.devices:
        raise ImpossibleRequest(f"no device here could ever give {_wanted(want)}; {_offered(devices)}")
    _check_quotas(want, token, leases)
    said = {name: printable(getattr(request.holder, name)) for name in ("user", "host", "job")}
    holder = pb.Holder(**said, pid=request.holder.pid, token=token.name)
    return Lease(want, "cards" if request.cards else "exclusive" if want.exclusive else "shared", holder, token)


def _check_quotas(want: Want, token: Token, leases: Collection[Lease]) -> None:
    whose = f"the token {token.name!r}"
    if token.max_priority is not None and want.priority > token.max_priority:
        raise QuotaExceeded(f"priority {want.priority} was asked for, but {whose} allows {token.max_priority} at most")
    if token.max_memory is not None and want.memory > token.max_memory:
        raise QuotaExceeded(f"{want.memory:,} bytes were asked for, but {whose} allows {token.max_memory:,} at most")
    if token.max_devices is not None:
        own = [lease for lease in leases if lease.token.name == token.name and not lease.ended.is_set()]
        if (taken := sum(lease.want.devices for lease in own)) + want.devices > token.max_devices:
            raise QuotaExceeded(
                f"{whose} may hold or wait for {token.max_devices} sessions or cards at a time, and has {taken} already"
            )


def _wanted(want: Want) -> str:
    parts = (
        want.devices > 1 and f"{want.devices} cards at once",
        want.backend and f"the back end {want.backend!r}",
        want.soc and f"the chip family {want.soc!r}",
        want.memory and f"{want.memory:,} bytes",
    )
    return " with ".join(part for part in parts if isinstance(part, str) and part)


def _offered(devices: Sequence[Offer]) -> str:
    kinds = sorted({f"back end {device.backend!r}, chip family {device.soc!r}" for device in devices})
    return f"this pool has {len(devices)} ({'; '.join(kinds)}), of up to {max(d.memory for d in devices):,} bytes"
