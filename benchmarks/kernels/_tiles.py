"""What the kernels here share. Each has its one mistake only where `OPSUITE_PLANTED` is set."""

import os

import jax.numpy as jnp
from jax import lax

PLANTED = "OPSUITE_PLANTED" in os.environ
F32 = jnp.float32


def padded(x, *tiles, value=0):
    """With its last axes filled up to whole tiles."""
    ends = [0] * (x.ndim - len(tiles)) + [-size % tile for size, tile in zip(x.shape[-len(tiles) :], tiles)]
    return jnp.pad(x, [(0, end) for end in ends], constant_values=value)


def tiles_of(x, axis, tile, value=0):
    """The tiles along an axis, stacked along a new first one."""
    x = jnp.moveaxis(padded(jnp.moveaxis(x, axis, -1), tile, value=value), -1, axis)
    return jnp.moveaxis(x.reshape(*x.shape[:axis], -1, tile, *x.shape[axis + 1 :]), axis, 0)


def dot(a, b):
    return jnp.matmul(a, b, preferred_element_type=F32, precision=lax.Precision.HIGHEST)
