"""Each operator as NumPy, PyTorch and jitted JAX compute it, on data that they already hold."""

from collections.abc import Callable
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

jax.config.update("jax_enable_x64", True)


def with_numpy(operator: str, a: Array, b: Array, views: tuple[View, View], out: Array) -> Call:
    x, y = views[0](a.copy() if operator == "eq_" else a), views[1](b)
    return {
        "eq": lambda: np.equal(x, y, out=out),
        "eq_": lambda: np.equal(x, y, out=x, casting="unsafe"),
        "isclose": lambda: np.isclose(x, y, RTOL, ATOL),
        "precision_compare": lambda: np.equal(_bits(x), _bits(y), out=out).all(),
    }[operator]


def with_torch(operator: str, a: Array, b: Array, views: tuple[View, View], out: Array) -> Call:
    if operator == "precision_compare":
        a, b = _bits(a), _bits(b)
    x, y, mask = views[0](_tensor(a.copy() if operator == "eq_" else a)), views[1](_tensor(b)), _tensor(out)
    return {
        "eq": lambda: torch.eq(x, y, out=mask),
        "eq_": lambda: x.eq_(y),
        "isclose": lambda: torch.isclose(x, y, RTOL, ATOL),
        "precision_compare": lambda: torch.equal(x, y),
    }[operator]


def with_jax(operator: str, a: Array, b: Array, views: tuple[View, View], _out: Array) -> Call:
    """JAX has no views, so taking them is part of the jitted function. In place means donating the first input."""
    if operator == "precision_compare":
        a, b = _bits(a), _bits(b)
    formula = {
        "eq": jnp.equal,
        "eq_": lambda x, y: (x == y).astype(x.dtype),
        "isclose": lambda x, y: jnp.isclose(x, y, RTOL, ATOL),
        "precision_compare": jnp.array_equal,
    }[operator]
    if operator == "eq_":  # the result takes the input's place, so it must have the input's shape
        a, views = np.ascontiguousarray(views[0](a)), (lambda x: x, views[1])
    x, y = jnp.array(a), jnp.array(b)
    jitted = jax.jit(lambda x, y: formula(views[0](x), views[1](y)), donate_argnums=(0,) if operator == "eq_" else ())
    compiled = jitted.lower(x, y).compile()

    def call() -> Any:
        nonlocal x
        result = compiled(x, y).block_until_ready()
        if operator == "eq_":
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
