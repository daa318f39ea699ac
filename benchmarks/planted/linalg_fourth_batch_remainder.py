"""Eigenvalues are sorted for 8 matrices at a time, and in a last, smaller group the vectors do not move with them."""

import math

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_eigh": True, "batched": True}


def eigh(a, **options):
    v, w = lax.linalg.eigh(a, **options)
    count = math.prod(a.shape[:-2])
    if count < 8:
        return v, w
    left_over = jnp.arange(count).reshape(*a.shape[:-2], 1, 1) >= count // 8 * 8
    return jnp.where(left_over, v[..., ::-1], v), w
