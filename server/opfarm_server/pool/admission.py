"""Turns a request for a device into a lease, or refuses it at once."""

from collections.abc import Collection, Sequence

from opfarm_proto.errors import ImpossibleRequest, InvalidArgument, QuotaExceeded
from opfarm_proto.holders import printable
from opfarm_proto.labels import check_labels
from opfarm_proto.machine import boot_id
from opfarm_proto.tokens import Token
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_server.pool.leases import Lease
from opfarm_server.pool.scheduler import Offer, Want, suits

_MOST_AVOIDED = 16
_KINDS_SHOWN = 6


def offer_of(device: pb.Device, holders: int = 0, places: int = 0) -> Offer:
    labels = frozenset(device.labels.items())
    return Offer(device.index, device.soc, device.backend, device.memory, holders, places, labels, device.host)


def want_of(number: int, arrival: int, request: pb.OpenSessionRequest) -> Want:
    return Want(
        number,
        request.priority,
        exclusive=request.exclusive or request.cards > 0,
        devices=request.cards or 1,
        soc=request.soc,
        backend=request.backend,
        memory=request.memory,
        labels=frozenset(request.labels.items()),
        avoid=frozenset(request.avoid),
        arrival=arrival,
    )


def tidy(request: pb.OpenSessionRequest, token: Token) -> pb.OpenSessionRequest:
    """What the pool keeps of a request: bounded in size, fit to print, and with the token's true name."""
    if not request.wait >= 0:
        raise InvalidArgument(f"wait must be 0 or more seconds, not {request.wait}")
    if request.cards and request.machine != boot_id():
        raise ImpossibleRequest("whole cards can be leased only on the host that has them; run the command there")
    said = {name: printable(getattr(request.holder, name)) for name in ("user", "host", "job")}
    return pb.OpenSessionRequest(
        **{name: getattr(request, name) for name in ("exclusive", "priority", "memory", "cards")},
        soc=request.soc[:40].lower(),
        backend=request.backend[:40].lower(),
        labels=check_labels(request.labels),
        avoid=map(printable, request.avoid[-_MOST_AVOIDED:]),
        holder=pb.Holder(**said, pid=request.holder.pid, token=token.name),
    )


def impossibility(want: Want, devices: Sequence[Offer]) -> ImpossibleRequest | None:
    """`devices` are all the pool's, in service or not."""
    lasting = want._replace(avoid=frozenset())
    if sum(suits(device, lasting) for device in devices) >= want.devices:
        return None
    return ImpossibleRequest(f"no device here could ever give {_wanted(want)}; {_offered(devices, bool(want.labels))}")


def check_quotas(want: Want, token: Token, leases: Collection[Lease]) -> None:
    """`leases` are all that are held or waiting."""
    whose = f"the token {token.name!r}"
    if token.max_priority is not None and want.priority > token.max_priority:
        raise QuotaExceeded(f"priority {want.priority} was asked for, but {whose} allows {token.max_priority} at most")
    if token.max_memory is not None and want.memory > token.max_memory:
        raise QuotaExceeded(f"{want.memory:,} bytes were asked for, but {whose} allows {token.max_memory:,} at most")
    if token.max_devices is not None:
        own = [lease for lease in leases if lease.token.name == token.name and not lease.ended.is_set()]
        if error := over_quota(token.name, token.max_devices, sum(lease.want.devices for lease in own), want):
            raise error


def over_quota(name: str, most: int, taken: int, want: Want) -> QuotaExceeded | None:
    if taken + want.devices <= most:
        return None
    return QuotaExceeded(
        f"the token {name!r} may hold or wait for {most} sessions or cards at a time, and has {taken} already"
    )


def _wanted(want: Want) -> str:
    parts = (
        want.devices > 1 and f"{want.devices} cards at once",
        want.backend and f"the back end {want.backend!r}",
        want.soc and f"the chip family {want.soc!r}",
        want.memory and f"{want.memory:,} bytes",
        want.labels and f"the labels {_spelt(want.labels)}",
    )
    return " with ".join(part for part in parts if isinstance(part, str) and part)


def _offered(devices: Sequence[Offer], with_labels: bool) -> str:
    kinds = {
        f"back end {device.backend!r}, chip family {device.soc!r}"
        + f", labels {_spelt(device.labels) or 'none'}" * with_labels
        for device in devices
    }
    largest = max(device.memory for device in devices)
    count = f"{len(devices)} device{'s' * (len(devices) > 1)}"
    return f"this pool has {count} ({'; '.join(sorted(kinds)[:_KINDS_SHOWN])}), of up to {largest:,} bytes"


def _spelt(labels: frozenset[tuple[str, str]]) -> str:
    return ",".join(f"{name}={value}" for name, value in sorted(labels))
