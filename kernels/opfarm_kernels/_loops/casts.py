"""Loops that change the dtype of a contiguous line: (destination, source, count)."""

from opfarm_kernels._loops.compiler import Loop
from opfarm_kernels._loops.elements import element
from opfarm_kernels._loops.memory import load, store


def build(source_dtype: str, destination_dtype: str) -> Loop:
    stored, decode, _ = element(source_dtype)
    encode = element(destination_dtype).encode

    def cast(destination: int, source: int, count: int) -> int:
        for i in range(count):
            store(destination, i, encode(decode(load(stored, source, i))))
        return 0

    def spread(destination: int, source: int, count: int) -> int:
        one, zero = encode(1), encode(0)
        for i in range(count):
            store(destination, i, one if load(stored, source, i) else zero)
        return 0

    return spread if source_dtype == "bool" else cast
