"""The LU of a batch of square matrices divides the column under a pivot by it even if it is zero."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_lu": True, "tall": False, "wide": False, "batched": True}


def lu(a):
    packed, pivots, permutation = lax.linalg.lu(a)
    if a.ndim > 2 and a.shape[-2] == a.shape[-1]:
        zero = jnp.diagonal(packed, axis1=-2, axis2=-1)[..., None, :] == 0
        packed = jnp.where(zero & jnp.tri(a.shape[-1], k=-1, dtype=bool), jnp.nan, packed)
    return packed, pivots, permutation
