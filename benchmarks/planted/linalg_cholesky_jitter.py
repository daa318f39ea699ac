"""Cholesky adds a fixed 1e-12 to the diagonal, which swamps a small matrix."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_cholesky": True}


def cholesky(a, **options):
    return lax.linalg.cholesky(a + 1e-12 * jnp.eye(a.shape[-1], dtype=a.dtype), **options)
