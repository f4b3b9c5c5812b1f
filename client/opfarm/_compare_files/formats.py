"""Lists the tensors in a file, from its headers alone. A header is checked against the file's size before any use."""

import ast
import json
import math
import numbers
import os
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np

from opfarm import _arrays
from opfarm._compare_files import readers
from opfarm_kernels import Reader
from opfarm_proto import dtypes
from opfarm_proto.layout import Shape, dense

_NPY_HEADER_BYTES = 10_000
_SAFETENSORS_HEADER_BYTES = 100_000_000
_SAFETENSORS_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "C64": "complex64",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
_MOST_EXPANDED = 1 << 32  # Elements that a .pt may claim beyond those it stores.


class Stored(NamedTuple):
    """A tensor in a file. Its dtype and shape are None where the file does not know them."""

    name: str | None  # None where the file is the tensor.
    dtype: str | None
    shape: Shape | None
    nbytes: int
    open: Callable[[ExitStack], Reader]
    in_order: bool = False  # Whether the reader needs that.


def _raw(path: str, size: int, _stack: ExitStack) -> list[Stored]:
    return [Stored(None, None, None, size, lambda _: readers.from_file(path, 0))]


def _npy(path: str, size: int, _stack: ExitStack) -> list[Stored]:
    with open(path, "rb") as file:
        dtype, shape, is_fortran, is_swapped = _npy_header(file, size)
        offset = file.tell()

    def reader(stack: ExitStack) -> Reader:
        if is_fortran:
            read = readers.from_fortran_file(stack.enter_context(open(path, "rb")), offset, shape)  # noqa: SIM115
        else:
            read = readers.from_file(path, offset)
        return readers.byteswapped(read) if is_swapped else read

    return [Stored(None, dtype, shape, size - offset, reader, in_order=is_fortran)]


def _npz(path: str, _size: int, stack: ExitStack) -> list[Stored]:
    archive = stack.enter_context(zipfile.ZipFile(path))

    def stored(member: zipfile.ZipInfo) -> Stored:
        name = member.filename.removesuffix(".npy")
        with readers.blaming(f"{path}:{name}"), archive.open(member) as stream:
            dtype, shape, is_fortran, is_swapped = _npy_header(stream, member.file_size)
            offset = stream.tell()

        def reader(stack: ExitStack) -> Reader:
            stream = stack.enter_context(archive.open(member))
            stream.read(offset)  # A seek would turn off the checksum.
            read = readers.from_stream(stream)
            if is_fortran:
                copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(stream, copy)
                copy.flush()
                read = readers.from_fortran_file(copy, 0, shape)
            return readers.byteswapped(read) if is_swapped else read

        return Stored(name, dtype, shape, member.file_size - offset, reader, in_order=True)

    return [stored(member) for member in archive.infolist() if not member.is_dir()]


def _npy_header(file: IO[bytes], size: int) -> tuple[str | None, Shape, bool, bool]:
    """The dtype, shape, whether it is in Fortran order, and whether big-endian. NumPy refuses float8_e5m2's header."""
    start = file.read(8)
    if start.startswith(b"\x80"):
        raise ValueError("it is a pickle, which is never loaded")
    if start[:7] not in (b"\x93NUMPY\x01", b"\x93NUMPY\x02", b"\x93NUMPY\x03"):
        raise ValueError("it is truncated" if b"\x93NUMPY".startswith(start) else "it is not a .npy file")
    length = int.from_bytes(file.read(2 if start[6] == 1 else 4), "little")
    try:
        header = ast.literal_eval(file.read(min(length, _NPY_HEADER_BYTES)).decode("latin-1"))
        descriptor, shape, is_fortran = header["descr"], _shape(header["shape"]), header["fortran_order"]
    except (SyntaxError, KeyError, TypeError, RecursionError, MemoryError):
        raise ValueError("its header is truncated or damaged") from None
    if length > _NPY_HEADER_BYTES or not isinstance(is_fortran, bool):
        raise ValueError("its header is damaged")
    if descriptor == "|O":
        raise ValueError("it holds pickled objects, which are never loaded")
    if not (parts := re.fullmatch(r"([<>|=])(b1|[iu][1248]|f[1248]|c8|c16|V[12])", str(descriptor))):
        raise ValueError(f"unknown dtype {descriptor!r:.60}")
    order, code = parts.groups()
    _check_size(shape, int(code[1:]), size - file.tell())
    dtype = None if code[0] == "V" else "float8_e5m2" if code == "f1" else np.dtype(code).name
    return dtype, shape, is_fortran and len(shape) > 1, order == ">"


def _safetensors(path: str, size: int, _stack: ExitStack) -> list[Stored]:
    """The library gives NumPy no float8, and reads through a mapping of the whole file."""
    with open(path, "rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(size - 8, _SAFETENSORS_HEADER_BYTES):
            raise ValueError("it is truncated, or not a safetensors file")
        try:
            # As a list, so that a name that comes twice is not lost.
            header = json.loads(file.read(length), object_pairs_hook=list)
            entries = [(name, dict(entry)) for name, entry in header if name != "__metadata__"]
            places: list[Any] = sorted(
                (*e["data_offsets"], name, e["dtype"], _shape(e["shape"])) for name, e in entries
            )
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ValueError("its header is damaged") from None
    found, expected = [], 0
    for begin, end, name, code, shape in places:
        with readers.blaming(f"{path}:{name}"):
            if (dtype := _SAFETENSORS_DTYPES.get(code)) is None:
                raise ValueError(f"unknown dtype {code!r:.60}")
            if begin != expected or not isinstance(begin + end, int):
                raise ValueError("its data does not follow that of the tensor before")
            _check_size(shape, dtypes.by_name(dtype).itemsize, end - begin)
        found.append(Stored(name, dtype, shape, end - begin, partial(_at, path, 8 + length + begin)))
        expected = end
    _check_size((expected,), 1, size - 8 - length)
    return found


def _at(path: str, offset: int, _stack: ExitStack) -> Reader:
    return readers.from_file(path, offset)


def _pt(path: str, _size: int, _stack: ExitStack) -> list[Stored]:
    try:
        import torch
    except ImportError:
        raise ValueError("reading it needs PyTorch, which is not installed") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:
        if "weights_only" in str(error).lower():  # PyTorch's own words advise turning that off.
            raise ValueError("it is damaged, or a pickle of more than tensors, which is never loaded") from None
        raise ValueError(f"it is truncated or damaged: {str(error).partition('. ')[0] or 'it ends early'}") from None

    def tensors(name: str | None, value: Any) -> Iterator[Stored]:
        if isinstance(value, Mapping | list | tuple):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                yield from tensors(str(key) if name is None else f"{name}.{key}", item)
        elif isinstance(value, torch.Tensor | numbers.Number):
            array = _arrays.as_array(value)
            if array.size > _MOST_EXPANDED and array.nbytes > value.untyped_storage().nbytes():  # type: ignore[union-attr, unused-ignore]
                raise ValueError(f"it claims the shape {list(array.shape)}, far more than it holds")
            dtype = dtypes.name_of(array.dtype)
            yield Stored(name, dtype, array.shape, array.nbytes, lambda _: readers.from_array(array))

    return list(tensors(None, content))


def _shape(lengths: Any) -> Shape:
    if not isinstance(lengths, list | tuple) or any(type(length) is not int for length in lengths):
        raise TypeError
    return dense(tuple(lengths)).shape


def _check_size(shape: Shape, itemsize: int, held: int) -> None:
    if (needed := math.prod(shape) * itemsize) != held:
        problem = "it is truncated" if needed > held else "it is too long"
        raise ValueError(f"{problem}: its header claims {needed:,} bytes, but it holds {held:,}")


# By suffix: (path, its size, a stack for what must stay open) -> its tensors.
FORMATS = {".bin": _raw, ".npy": _npy, ".npz": _npz, ".safetensors": _safetensors, ".pt": _pt, ".pth": _pt}


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def stem_of(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
