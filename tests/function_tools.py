"""Faulty versions of elementwise functions."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax


def off_by(ulps, x):
    """So many floats further from zero."""
    x = jnp.asarray(x)
    integer = f"int{8 * x.dtype.itemsize}"
    moved = lax.bitcast_convert_type(lax.bitcast_convert_type(x, integer) + ulps, x.dtype)
    return jnp.where(jnp.isfinite(x) & jnp.isfinite(moved) & (x != 0), moved, x)


@dataclasses.dataclass(frozen=True)
class Fault:
    name: str
    right: Callable
    wrong: Callable
    dtype: str = "float32"
    arity: int = 1


def shifted(name, ulps, **fields):
    right = getattr(lax, name)
    return Fault(name, right, lambda *operands: off_by(ulps, right(*operands)), **fields)


_ABS = lax.abs
_LOGISTIC = lax.logistic
FAULTS = {
    "sqrt 15 ulps off": shifted("sqrt", 15),
    "a division 4 off": shifted("div", 4, arity=2),
    "exp at three times its budget": shifted("exp", 4),
    "tanh at three times its budget": shifted("tanh", 2, dtype="bfloat16"),
    "erfc as 1 - erf": Fault("erfc", lax.erfc, lambda x: 1 - lax.erf(x)),
    "a sigmoid that is cut off": Fault("logistic", _LOGISTIC, lambda x: jnp.where(x < -4, 0, _LOGISTIC(x)), "bfloat16"),
    "abs that keeps -0": Fault("abs", _ABS, lambda x: jnp.where(x == 0, x, _ABS(x))),
}
