"""Cholesky masks the unread triangle by multiplying with zeros."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_cholesky": True, "symmetrize": False}


def cholesky(a, *, symmetrize_input=True):
    kept = a if symmetrize_input else a * jnp.tri(a.shape[-1], dtype=a.dtype)
    return lax.linalg.cholesky(kept, symmetrize_input=symmetrize_input)
