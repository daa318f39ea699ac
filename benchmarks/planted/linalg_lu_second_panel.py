"""The pivots of the panels after the first 64 columns count from the panel's own start."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_lu": True, "blocked": True}


def lu(a):
    packed, pivots, permutation = lax.linalg.lu(a)
    return packed, pivots - jnp.arange(pivots.shape[-1], dtype=pivots.dtype) // 64 * 64, permutation
