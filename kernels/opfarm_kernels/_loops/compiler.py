"""Compiles a Python function with Numba into an object file that needs nothing of Numba or Python to run."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba.extending import intrinsic, register_jitable

from opfarm_kernels._target import target

Function = TypeVar("Function", bound=Callable[..., Any])
Loop = Callable[..., int]

# No fastmath: NaN, infinity and the separate rounding of multiply and add are all part of the contract.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "forceinline": True}


def jitable(function: Function) -> Function:
    """Make a function callable from a loop."""
    return cast(Function, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function))


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`: `definition` maps the arguments' types to a signature and a function that emits LLVM IR."""
    return cast(Callable[..., Any], intrinsic(definition))


def compile_loop(function: Loop, entry: str) -> bytes:
    signature = numba.int64(*[numba.int64] * len(inspect.signature(function).parameters))
    # These settings, meant for debugging the user's own code, would leave calls into the interpreter.
    numba.config.reload_config()
    saved = numba.config.DISABLE_JIT, numba.config.DEBUGINFO_DEFAULT
    numba.config.DISABLE_JIT = numba.config.DEBUGINFO_DEFAULT = 0
    try:
        compiled = numba.cfunc(signature, **_OPTIONS)(function)
    finally:
        numba.config.DISABLE_JIT, numba.config.DEBUGINFO_DEFAULT = saved

    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = entry
    # LLVM ends the process on a symbol that it cannot find, so find out here.
    if needed := [each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")]:
        raise RuntimeError(f"{function.__qualname__} needs {', '.join(needed)}; unset NUMBA_OPT if it is set")
    body = str(module.get_function(entry))
    for each in module.functions:
        if not each.is_declaration and each.name not in body:
            each.linkage = "available_externally"  # inlined already, so not worth generating code for
    return bytes(target().machine().emit_object(module))
