"""What a shared library links and exports, read from its file, so that it need not be loaded."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits and little-endian, as every host of CANN's is.
# Each gives only the fields that are used.
_FILE = struct.Struct("<40xQ12xH")  # Where the sections are, and their number.
_SECTION = struct.Struct("<4xI16xQQI20x")  # Type, offset, size, and the section with its strings.
_DYNAMIC, _DYNAMIC_ENTRY = 6, struct.Struct("<qQ")  # Tag and value.
_SYMBOLS, _SYMBOL = 11, struct.Struct("<I2xH16x")  # Name, and the section that defines it or 0.
_NEEDED = 1


class Linkage(NamedTuple):
    needs: frozenset[str] = frozenset()
    exports: frozenset[str] = frozenset()


def read(path: Path) -> Linkage:
    """Raises OSError, also for a file that is no such library or is cut short."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[: len(_MAGIC)] == _MAGIC:
                return _linkage(data)
    except (ValueError, LookupError, struct.error):
        pass
    raise OSError(f"{path} is damaged, or is no 64-bit shared library")


def _linkage(data: mmap.mmap) -> Linkage:
    start, count = _FILE.unpack_from(data)
    sections = [_SECTION.unpack_from(data, start + index * _SECTION.size) for index in range(count)]
    by_type = {section[0]: section for section in sections}

    def entries(kind: int, entry: struct.Struct) -> Iterator[tuple[Any, ...]]:
        _, offset, size, _ = by_type[kind]
        return entry.iter_unpack(data[offset : offset + size])

    def text(kind: int, place: int) -> str:
        place += sections[by_type[kind][3]][1]
        return data[place : data.find(b"\0", place)].decode(errors="replace")

    return Linkage(
        frozenset(text(_DYNAMIC, value) for tag, value in entries(_DYNAMIC, _DYNAMIC_ENTRY) if tag == _NEEDED),
        frozenset(text(_SYMBOLS, name) for name, section in entries(_SYMBOLS, _SYMBOL) if section),
    )
