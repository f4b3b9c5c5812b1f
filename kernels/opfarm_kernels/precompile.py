"""`python -m opfarm_kernels.precompile FOLDER` compiles the loops for each portable CPU, for OPFARM_KERNELS to name.

Nothing that is compiled is run, so the builder's own CPU does not matter. The loops that are made for a pair of
dtypes are too many, and are left to their first use.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

from opfarm_kernels._cache import FOLDER_NAME
from opfarm_kernels._copy_choice import FEW, SHORT
from opfarm_kernels._machine_code import loop
from opfarm_kernels._records import CACHE_LINE
from opfarm_kernels._target import PRECOMPILED, portable_cpus

_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_COMPLEX = ("complex64", "complex128")
# Promotion never goes down this list.
_RANKS = {dtype: rank for rank, kind in enumerate((("bool",), _INTEGERS, _FLOATS, _COMPLEX)) for dtype in kind}
_REAL = ("bool", *_INTEGERS, *_FLOATS)
_RELATIONS = {"eq": tuple(_RANKS), "ne": tuple(_RANKS), "lt": _REAL, "le": _REAL}
_PREDICATES = {
    **_RELATIONS,
    "all_equal": _REAL,
    "same_bits": _REAL,
    "isclose": _REAL,
    "isclose_or_nan": _FLOATS,
    "isclose_in_float32": ("int8", "uint8", "int16", "uint16"),
}


def _loops() -> Iterator[tuple[str, str, tuple[str | int, ...]]]:
    yield "walk", "build", ()
    for predicate, dtypes in _PREDICATES.items():
        for dtype in dtypes:
            for out in ("bool", dtype) if predicate in _RELATIONS else ("bool",):
                yield "predicates", "build", (predicate, dtype, dtype, dtype, out)
    yield from (("casts", "build", pair) for pair in permutations(_RANKS, 2) if _RANKS[pair[0]] <= _RANKS[pair[1]])
    yield from (("survey", "build", (dtype, dtype)) for dtype in ("int64", "uint64", "float32", "float64", *_COMPLEX))
    for size in (1, 2, 4, 8, 16):
        yield from (("copies", builder, (size,)) for builder in ("elements", "repeat"))
        yield from (("copies", "runs", (size, step)) for step in range(1, FEW.stop))
        yield from (("copies", "interleave", (size, width)) for width in FEW)
        for width in (CACHE_LINE // size, SHORT, FEW.stop):
            yield from (("copies", builder, (size, width)) for builder in ("transpose_in", "transpose_out"))


def fill_cache() -> None:
    for module, builder, arguments in _loops():
        loop(module, builder, *arguments)


def precompile(folder: Path) -> None:
    """A process compiles for one CPU only, so each has its own."""
    command = [sys.executable, "-c", "from opfarm_kernels.precompile import fill_cache; fill_cache()"]
    folder.mkdir(mode=0o755, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"NUMBA_CACHE_DIR": cache, PRECOMPILED: ""}
        compilers = [subprocess.Popen(command, env=variables | cpu) for cpu in portable_cpus()]
        codes = [compiler.wait() for compiler in compilers]
        files = list(Path(cache, FOLDER_NAME).glob("*.bin"))
        if any(codes) or not files:
            raise SystemExit("the kernels could not be compiled")
        for file in files:
            shutil.copyfile(file, folder / file.name).chmod(0o644)
    print(f"{len(files)} loops are in {folder}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit("usage: python -m opfarm_kernels.precompile FOLDER")
    precompile(Path(sys.argv[1]))
