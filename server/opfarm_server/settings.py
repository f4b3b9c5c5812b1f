"""From what a user asked for to a back end and an address."""

import logging
import re

from opfarm_kernels.host import memory_limit
from opfarm_proto import wire
from opfarm_proto.errors import Error, ImpossibleRequest, InvalidArgument
from opfarm_server import chips
from opfarm_server.backends.ascend.backend import AscendBackend
from opfarm_server.backends.ascend.install import sign_of_a_card
from opfarm_server.backends.cpu import CpuBackend
from opfarm_server.backends.interface import Backend

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}

logger = logging.getLogger(__name__)


def open_backend(backend: str, soc: str | None, memory: str | None) -> Backend:
    """`auto` takes the CPU only where nothing suggests a card. Otherwise it is CANN or an error."""
    if backend not in ("auto", "cpu", "ascend"):
        raise InvalidArgument(f"unknown back end {backend!r}; the back ends are cpu and ascend")
    family, capacity = soc and chips.family(soc), None if memory is None else parse_size(memory)
    sign = sign_of_a_card() if backend == "auto" else None
    if backend != "ascend" and not sign:
        if backend == "auto":
            logger.warning("there is no sign of an Ascend device here, so operators will run on the CPU")
        return CpuBackend(family or chips.DEFAULT_FAMILY, capacity or memory_limit() // 2)
    try:
        card = AscendBackend(0, capacity)
    except Error as error:
        raise error.again(f"{sign}, so the CPU is used only with --backend cpu; but " if sign else "") from None
    if family and family != card.device.soc:
        card.close()
        raise ImpossibleRequest(f"the chip family {family!r} was asked for, but the card is an {card.device.chip}")
    return card


def parse_size(text: str) -> int:
    """Bytes. As in Docker, K, M, G and T are powers of 1024 however they are spelt."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?", text.strip().lower())
    size = int(float(match[1]) * 1024 ** _UNITS[match[2] or ""]) if match else 0
    if not 0 < size < 2**63:
        raise InvalidArgument(f"{text!r} is not an amount of memory; give bytes, or a size such as 512MiB or 8GiB")
    return size


def check_listen(address: str, insecure: bool) -> None:
    match = re.fullmatch(r"(\[[^\]]+\]|[^:\s]+):(\d{1,5})", address)
    if not match or int(match[2]) > 65535 or match[1] == "unix":
        raise InvalidArgument(f"{address!r} is not an address to listen on; give HOST:PORT, such as 127.0.0.1:50051")
    if not insecure and not wire.is_local(address):
        raise InvalidArgument(
            f"{address} is not loopback, so anyone who can reach it could use the device; pass --insecure to allow that"
        )
