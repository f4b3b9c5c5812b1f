"""Raw memory for loops: unaligned loads and stores, atomics, records, and calls through an address."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from opfarm_kernels._loops.compiler import primitive

_WORD = ir.IntType(64)
_BYTE = ir.IntType(8)


def pointer(builder: Any, kind: Any, address: Any, offset: Any) -> Any:
    """A pointer to `kind`, `offset` bytes past `address`. The vectoriser follows offsets, but not sums of addresses."""
    return builder.bitcast(builder.gep(builder.inttoptr(address, _BYTE.as_pointer()), [offset]), kind.as_pointer())


def _lines_scope(builder: Any) -> Any:
    """Tells LLVM that `store` never changes what a later `load` reads, so that in-place loops vectorise too."""
    module = builder.module
    return module.add_metadata([module.add_metadata(["inputs", module.add_metadata(["lines"])])])


@primitive
def load(_: Any, scalar: Any, address: Any, index: Any) -> Any:
    """Element `index` of the line of NumPy type `scalar` at `address`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = builder.inttoptr(values[1], context.get_value_type(signature.return_type).as_pointer())
        value = builder.load(builder.gep(array, [values[2]]), align=1)
        value.set_metadata("alias.scope", _lines_scope(builder))
        return value

    return scalar.instance_type(scalar, types.int64, types.int64), emit


@primitive
def store(_: Any, address: Any, index: Any, value: Any) -> Any:
    """Set element `index` of the line of `value`'s type at `address`."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        array = builder.inttoptr(values[0], values[2].type.as_pointer())
        builder.store(values[2], builder.gep(array, [values[1]]), align=1).set_metadata(
            "noalias", _lines_scope(builder)
        )

    return types.void(types.int64, types.int64, value), emit


def _word_pointer(builder: Any, address: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(address, _WORD.as_pointer()), [index])


@primitive
def word(_: Any, address: Any, index: Any) -> Any:
    """Element `index` of the table of 64-bit integers at `address`."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_word_pointer(builder, *values))

    return types.int64(types.int64, types.int64), emit


@primitive
def set_word(_: Any, address: Any, index: Any, value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[2], _word_pointer(builder, values[0], values[1]))

    return types.void(types.int64, types.int64, types.int64), emit


@primitive
def reinterpret(_: Any, scalar: Any, value: Any) -> Any:
    """The bits of `value` as the NumPy type `scalar`, which has the same width."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[1], context.get_value_type(signature.return_type))

    return scalar.instance_type(scalar, value), emit


@primitive
def prefetch(_: Any, address: Any) -> Any:
    """Start fetching a cache line into the second-level cache. Any address will do: it never faults."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, second_level, data = flag(0), flag(2), flag(1)
        builder.call(function, [builder.inttoptr(values[0], _BYTE.as_pointer()), read, second_level, data])

    return types.void(types.int64), emit


@primitive
def atomic_load(_: Any, address: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(values[0], _WORD.as_pointer()), "monotonic", 8)

    return types.int64(types.int64), emit


@primitive
def atomic_add(_: Any, address: Any, amount: Any) -> Any:
    """Add to the word at `address`, and return what it was."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", builder.inttoptr(values[0], _WORD.as_pointer()), values[1], "monotonic")

    return types.int64(types.int64, types.int64), emit


@primitive
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the loop at `address` with a tuple of integers."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        function = builder.inttoptr(values[0], ir.FunctionType(_WORD, [_WORD] * len(arguments)).as_pointer())
        return builder.call(function, [builder.extract_value(values[1], i) for i in range(len(arguments))])

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), emit


def record_reader(structure: type) -> Any:
    """A primitive that views an address as a ctypes `structure`."""
    record = numba.from_dtype(np.dtype(structure))

    @primitive
    def read(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(record))

        return record(types.int64), emit

    return read
