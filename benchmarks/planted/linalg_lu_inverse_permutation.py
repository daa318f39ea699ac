"""LU returns the inverse of its permutation."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_lu": True}


def lu(a):
    packed, pivots, permutation = lax.linalg.lu(a)
    return packed, pivots, jnp.argsort(permutation).astype(permutation.dtype)
