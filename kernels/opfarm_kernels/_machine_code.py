"""Gives the address of a compiled loop: from this process, from the cache on disk, or else from Numba.

The cache holds plain object files, so a process that finds its loops there never imports Numba. Numba's own cache
would also miss a change in any file but the loop's own.
"""

import hashlib
import importlib
import importlib.util
import os
import threading
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from opfarm_kernels._cache import Cache
from opfarm_kernels._target import target

_ENTRY = "opfarm_loop"
_addresses: dict[str, int] = {}
_compiling = threading.Lock()


def loop(module: str, builder: str, *arguments: str | int) -> int:
    """The address of the C function that `_loops.<module>.<builder>(*arguments)` describes."""
    name = "-".join(map(str, (module, builder, *arguments)))
    if name not in _addresses and (code := _cache().load(name)):
        _addresses.setdefault(name, _link(code))
    if name not in _addresses:
        with _compiling:
            if name not in _addresses:
                from opfarm_kernels._loops.compiler import compile_loop

                build = getattr(importlib.import_module(f"opfarm_kernels._loops.{module}"), builder)
                code = compile_loop(build(*arguments), _ENTRY)
                _cache().store(name, code)
                _addresses[name] = _link(code)
    return _addresses[name]


def _link(code: bytes) -> int:
    module = llvm.parse_assembly("")
    module.triple = target().triple
    engine = llvm.create_mcjit_compiler(module, target().machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = int(engine.get_function_address(_ENTRY))
    engine.detach()  # never freed: a daemon thread may be running the code as the interpreter exits
    return address


def _fingerprint() -> str:
    """Changes with this package's source, the compilers, their settings and the CPU."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_") and "CACHE" not in item[0])
    digest = hashlib.sha256(repr((target(), llvmlite.__version__, settings)).encode())
    files = sorted(Path(__file__).parent.rglob("*.py"))
    if (numba := importlib.util.find_spec("numba")) and numba.origin:
        files += Path(numba.origin).parent.glob("_version.py")
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


_FINGERPRINT = _fingerprint()


@cache
def _cache() -> Cache:
    return Cache(_FINGERPRINT)
