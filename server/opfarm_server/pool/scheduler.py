"""Who gets which device next. A pure function of the devices and the waiters."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Want(NamedTuple):
    """A waiter. Ids rise in order of arrival. An empty `soc` or `backend` takes any."""

    id: int
    priority: int = 0
    exclusive: bool = False
    devices: int = 1
    soc: str = ""
    backend: str = ""
    memory: int = 0

    @property
    def rank(self) -> tuple[int, int]:
        return -self.priority, self.id


class Offer(NamedTuple):
    """A device that is in service. `places` is how many more sessions it could take now."""

    id: int
    soc: str
    backend: str
    memory: int
    holders: int
    places: int


def suits(offer: Offer, want: Want) -> bool:
    return want.soc in ("", offer.soc) and want.backend in ("", offer.backend) and want.memory <= offer.memory


def schedule(offers: Sequence[Offer], wants: Iterable[Want]) -> dict[int, tuple[int, ...]]:
    """The devices to grant now, by waiter.

    A waiter that cannot be served keeps every device that suits it from all who come after. So nobody is overtaken,
    and shared sessions drain away from under an exclusive waiter. The exception is one that wants more devices than
    are in service: it keeps none, or a drained card would stop the whole pool.
    """
    grants = {}
    open_offers = {offer.id: offer for offer in offers}
    for want in sorted(wants, key=lambda want: want.rank):
        if not any(offer.places for offer in open_offers.values()):
            break
        suitable = [offer for offer in offers if suits(offer, want)]
        if len(suitable) < want.devices:
            continue
        unkept = [open_offers[offer.id] for offer in suitable if offer.id in open_offers]
        usable = [offer for offer in unkept if offer.places and not (want.exclusive and offer.holders)]
        if len(usable) < want.devices:
            for offer in unkept:
                del open_offers[offer.id]
            continue
        chosen = sorted(usable, key=lambda offer: (offer.holders, offer.id))[: want.devices]
        grants[want.id] = tuple(offer.id for offer in chosen)
        for offer in chosen:
            places = 0 if want.exclusive else offer.places - 1
            open_offers[offer.id] = offer._replace(holders=offer.holders + 1, places=places)
    return grants
