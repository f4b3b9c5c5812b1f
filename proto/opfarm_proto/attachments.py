"""Tensor data beside a pipeline's requests and replies, where protobuf need not copy it.

Batch and Replies have the same two fields for this. A large attachment goes first in the encoded message, so that its
sender can write it from where it lies, and its receiver can use it where it lands.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from opfarm_proto.errors import InvalidArgument

# Bytes, or a flat array of them.
Data = bytes | memoryview | np.ndarray[Any, Any]

LARGE = 32 << 10
_MOST_BITS = 4 << 20
_FEWEST_BITS = 2 << 10  # Packing fewer takes longer than sending them.
_ATTACHMENT, _PADDING = 2 << 3 | 2, 3 << 3 | 2  # The fields' tags.
_ALIGNMENT = 64
_MOST_PEELED = 64
_MOST_IN_A_REQUEST = 8


def pack(array: np.ndarray[Any, Any], as_bits: bool) -> tuple[Data, int]:
    """An attachment, with the number of bools that it holds as bits. That is 0 for plain bytes.

    Unless it is of the type `bytes`, it may be the array's own memory.
    """
    as_bits = as_bits and array.size >= _FEWEST_BITS and array.dtype.kind == "b"
    if array.nbytes < LARGE and not as_bits:
        return array.tobytes(), 0
    data = array.ravel().view(np.uint8)
    # A bool may be any byte, and a kernel under test that writes 2 must be seen to.
    if as_bits and data.max() <= 1:
        return np.packbits(data, bitorder="little").tobytes(), array.size
    return data, 0


def take(attachments: Iterator[Data], bits: Sequence[int]) -> list[Data]:
    """The next attachments as plain bytes, one for each entry of `bits`. They are used up even if they are refused."""
    taken = list(islice(attachments, len(bits)))
    if not len(taken) == len(bits) <= _MOST_IN_A_REQUEST:
        raise InvalidArgument(
            f"a request takes {len(bits):,} attachments, of {_MOST_IN_A_REQUEST} at most, and {len(taken):,} were left"
        )
    return list(map(_unpack, taken, bits)) if any(bits) else taken


def _unpack(data: Data, bits: int) -> Data:
    if not bits:
        return data
    if bits > _MOST_BITS or len(data) != -(-bits // 8):
        raise InvalidArgument(f"an attachment of {len(data):,} bytes does not hold {bits:,} bools, of 2^22 at most")
    return np.unpackbits(np.frombuffer(data, np.uint8), count=bits, bitorder="little")


def encode(message: Any, attachments: Sequence[Data]) -> list[Data]:
    """The parts of a Batch or Replies with these attachments. Large ones are not copied."""
    parts: list[Data] = []
    end, leading = 0, len(attachments)
    while leading and isinstance(attachments[leading - 1], bytes) and len(attachments[leading - 1]) < LARGE:
        leading -= 1
    message.attachments.extend(attachments[leading:])
    for data in attachments[:leading]:
        prefix = bytes((_ATTACHMENT,)) + _varint(len(data))
        gap = -(end + 2 + len(prefix)) % _ALIGNMENT
        parts += (bytes((_PADDING, gap)) + bytes(gap) + prefix, data)
        end += len(parts[-2]) + len(data)
    return [*parts, message.SerializeToString()]


def join(parts: Sequence[Data]) -> bytes:
    return b"".join(parts)  # type: ignore[arg-type, unused-ignore]


def peel(encoded: bytes | memoryview) -> tuple[list[Data], bytes]:
    """The aligned attachments that lead a message, as views of it, and a copy of the rest, which protobuf can parse.

    Another process may be rewriting the message meanwhile.
    """
    attachments: list[Data] = []
    view, taken = memoryview(encoded), 0
    while len(view) - taken > _ALIGNMENT + 8 and view[taken] == _PADDING and len(attachments) < _MOST_PEELED:
        tag = taken + 2 + view[taken + 1]
        length, start = _read_varint(bytes(view[tag + 1 : tag + 6]))
        start += tag + 1
        if start % _ALIGNMENT or start + length > len(view) or view[tag] != _ATTACHMENT:
            break
        taken = start + length
        attachments.append(view[start:taken])
    return attachments, bytes(view[taken:])


def _varint(number: int) -> bytes:
    return bytes((number,)) if number < 128 else bytes((number & 127 | 128,)) + _varint(number >> 7)


def _read_varint(data: bytes) -> tuple[int, int]:
    """The number, and how many bytes it took."""
    number = 0
    for index, byte in enumerate(data):
        number |= (byte & 127) << 7 * index
        if byte < 128:
            return number, index + 1
    return 1 << 62, 0


def reuse_freed_memory() -> None:
    """Keep glibc from handing each chunk's memory back to the system, whose page faults would double a transfer's time.

    It raises its thresholds to the largest block that it has seen freed.
    """
    np.empty(16 << 20, np.uint8)
