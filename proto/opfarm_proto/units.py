"""Sizes and ranges, as users write them."""

import re

from opfarm_proto.errors import InvalidArgument

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_LONGEST_RANGE = 1024


def parse_size(text: str) -> int:
    """Bytes. As in Docker, K, M, G and T are powers of 1024 however they are spelt."""
    match = re.fullmatch(r"(\d{1,19}(?:\.\d+)?) *(?:([kmgt])i?)?b?", text.strip().lower())
    size = int(float(match[1]) * 1024 ** _POWERS[match[2] or ""]) if match else 0
    if not 0 < size < 2**63:
        raise InvalidArgument(f"{text!r} is not an amount of memory; give bytes, or a size such as 512MiB or 8GiB")
    return size


def format_size(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 4)
    return f"{nbytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def parse_numbers(text: str, what: str) -> list[int]:
    """The numbers in a list such as 0-3,6, in rising order."""
    numbers: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r" *(\d{1,5})(?: *- *(\d{1,5}))? *", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(span) <= _LONGEST_RANGE:
            raise InvalidArgument(f"{text!r} is not a list of {what}; give numbers and ranges, such as 0-3,6")
        numbers.update(span)
    return sorted(numbers)
