"""Pivots become a permutation in a buffer as long as they are, so a second swap with a row beyond it is stale."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_lu_pivots_to_permutation": True}


def lu_pivots_to_permutation(pivots, permutation_size):
    permutation = lax.linalg.lu_pivots_to_permutation(pivots, permutation_size)
    count = pivots.shape[-1]
    return permutation.at[..., :count].set(jnp.where(pivots >= count, pivots, permutation[..., :count]))
