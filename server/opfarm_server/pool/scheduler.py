"""Who gets which device next. A pure function of the devices and the waiters."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Want(NamedTuple):
    """A waiter. Ids rise in order of arrival, where `arrival` does not tell. An empty `soc` or `backend` takes any."""

    id: int
    priority: int = 0
    exclusive: bool = False
    devices: int = 1
    soc: str = ""
    backend: str = ""
    memory: int = 0
    labels: frozenset[tuple[str, str]] = frozenset()
    avoid: frozenset[str] = frozenset()  # Hosts.
    arrival: int = 0

    @property
    def rank(self) -> tuple[int, int, int]:
        return -self.priority, self.arrival, self.id


class Offer(NamedTuple):
    """A device that is in service. `places` is how many more sessions it could take now."""

    id: int
    soc: str
    backend: str
    memory: int
    holders: int
    places: int
    labels: frozenset[tuple[str, str]] = frozenset()
    host: str = ""

    def after(self, want: Want) -> "Offer":
        """This device once the waiter has it."""
        return self._replace(holders=self.holders + 1, places=0 if want.exclusive else max(self.places - 1, 0))


def suits(offer: Offer, want: Want) -> bool:
    return (
        want.soc in ("", offer.soc)
        and want.backend in ("", offer.backend)
        and want.memory <= offer.memory
        and want.labels <= offer.labels
        and offer.host not in want.avoid
    )


def schedule(offers: Sequence[Offer], wants: Iterable[Want]) -> dict[int, tuple[int, ...]]:
    """The devices to grant now, by waiter.

    A waiter that cannot be served keeps every device that suits it from all who come after. So nobody is overtaken,
    and shared sessions drain away from under an exclusive waiter. The exception is one that wants more devices than
    are in service: it keeps none, or a drained card would stop the whole pool.
    """
    grants = {}
    # Only a device with a place can be granted, so only those need to be kept. In a busy pool they are few.
    unkept = {offer.id: offer for offer in offers if offer.places}
    for want in sorted(wants, key=lambda want: want.rank) if unkept else ():
        suitable = [offer for offer in unkept.values() if suits(offer, want)]
        usable = [offer for offer in suitable if not (want.exclusive and offer.holders)]
        if len(usable) >= want.devices:
            chosen = heapq.nsmallest(want.devices, usable, key=lambda offer: (offer.holders, offer.id))
            grants[want.id] = tuple(offer.id for offer in chosen)
            for offer in chosen:
                unkept[offer.id] = offer.after(want)
                if not unkept[offer.id].places:
                    del unkept[offer.id]
        elif suitable and (want.devices == 1 or sum(suits(offer, want) for offer in offers) >= want.devices):
            for offer in suitable:
                del unkept[offer.id]
        if not unkept:
            break
    return grants
