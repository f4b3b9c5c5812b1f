"""Which back end a host gets. A CPU never stands in for a card unless that was asked for."""

import logging

from opfarm_proto import chips
from opfarm_proto.errors import ImpossibleRequest, InvalidArgument
from opfarm_proto.units import parse_size
from opfarm_server.backends.ascend.backend import AscendBackend
from opfarm_server.backends.ascend.binding import Cann
from opfarm_server.backends.ascend.install import find, sign_of_a_card
from opfarm_server.backends.ascend.library import HeaderLibrary
from opfarm_server.backends.cpu import CpuBackend
from opfarm_server.backends.deadlines import Deadlines
from opfarm_server.backends.interface import Backend
from opfarm_server.backends.references import Load, References
from opfarm_server.operators.menu import Library
from opfarm_server.settings import Settings

logger = logging.getLogger(__name__)


def choose(backend: str) -> tuple[str, str]:
    """The back end, and if it was chosen for the user, words to put before any failure to open it."""
    if backend not in ("auto", "cpu", "ascend"):
        raise InvalidArgument(f"unknown back end {backend!r}; the back ends are cpu and ascend")
    if backend != "auto":
        return backend, ""
    if sign := sign_of_a_card():
        return "ascend", f"{sign}, so the CPU is used only with --backend cpu; but "
    logger.warning("there is no sign of an Ascend device here, so operators will run on the CPU")
    return "cpu", ""


def open_library(settings: Settings, load_reference: Load) -> Library:
    """The back end's library alone, for which no device is opened."""
    return References(Deadlines(0), load_reference) if settings.backend == "cpu" else HeaderLibrary(Cann(find()))


def open_backend(settings: Settings, index: int) -> Backend:
    family = settings.soc and chips.family(settings.soc)
    memory = parse_size(settings.memory) if settings.memory else 0
    if settings.backend == "cpu":
        return CpuBackend(family or chips.DEFAULT_FAMILY, memory, index, settings.op_timeout)
    card = AscendBackend(index, memory, settings.op_timeout, wipes=settings.policy.among_strangers)
    if family and family != card.device.soc:
        card.close()
        raise ImpossibleRequest(f"the chip family {family!r} was asked for, but the card is an {card.device.chip}")
    return card
