"""Each operator as NumPy, PyTorch and jitted JAX compute it, on data that they already hold."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]
View = Callable[[Any], Any]  # indexes or transposes an array of any of the three libraries
Call = Callable[[], Any]

# Wide enough that integers which differ can be close, so that no contender can fall back on equality.
RTOL, ATOL = 0.015, 1e-8

# Each relation by its name in opfarm and PyTorch, with its name in NumPy and JAX. A trailing "_" means in place.
RELATIONS = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
# These give one answer for two whole tensors.
VERDICTS = ("precision_compare", "equal")

jax.config.update("jax_enable_x64", True)


def in_place(operator: str) -> bool:
    return operator.endswith("_")


def with_numpy(operator: str, a: Array, b: Array, views: tuple[View, View], out: Array) -> Call:
    if operator == "precision_compare":
        a, b = _bits(a), _bits(b)
    x, y = views[0](a.copy() if in_place(operator) else a), views[1](b)
    if operator == "isclose":
        return lambda: np.isclose(x, y, RTOL, ATOL)
    if operator in VERDICTS:
        return lambda: np.equal(x, y, out=out).all()
    relation = getattr(np, RELATIONS[operator.rstrip("_")])
    return partial(relation, x, y, out=x if in_place(operator) else out, casting="unsafe")


def with_torch(operator: str, a: Array, b: Array, views: tuple[View, View], out: Array) -> Call:
    if operator == "precision_compare":
        a, b = _bits(a), _bits(b)
    x, y = views[0](_tensor(a.copy() if in_place(operator) else a)), views[1](_tensor(b))
    if operator == "isclose":
        return lambda: torch.isclose(x, y, RTOL, ATOL)
    if operator in VERDICTS:
        return lambda: torch.equal(x, y)
    if in_place(operator):
        return partial(getattr(x, operator), y)
    return partial(getattr(torch, operator), x, y, out=_tensor(out))


def with_jax(operator: str, a: Array, b: Array, views: tuple[View, View], _out: Array) -> Call:
    """JAX has no views, so taking them is part of the jitted function. In place means donating the first input."""
    if operator == "precision_compare":
        a, b = _bits(a), _bits(b)
    donates = in_place(operator)
    if donates:  # the result takes the input's place, so it must have the input's shape
        a, views = np.ascontiguousarray(views[0](a)), (lambda x: x, views[1])

    def formula(x: Any, y: Any) -> Any:
        x, y = views[0](x), views[1](y)
        if operator == "isclose":
            return jnp.isclose(x, y, RTOL, ATOL)
        if operator in VERDICTS:
            return jnp.array_equal(x, y)
        mask = getattr(jnp, RELATIONS[operator.rstrip("_")])(x, y)
        return mask.astype(x.dtype) if donates else mask

    x, y = jnp.array(a), jnp.array(b)
    compiled = jax.jit(formula, donate_argnums=(0,) if donates else ()).lower(x, y).compile()

    def call() -> Any:
        nonlocal x
        result = compiled(x, y).block_until_ready()
        if donates:
            x = result
        return result

    return call


# PyTorch goes last, because its threads spin on after a call and would slow the next contender.
PEERS = {"NumPy": with_numpy, "JAX": with_jax, "PyTorch": with_torch}


def _bits(array: Array) -> Array:
    return array.view(f"i{array.itemsize}")


def _tensor(array: Array) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(_bits(array)).view(torch.bfloat16)
    return torch.from_numpy(array)
