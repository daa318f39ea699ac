"""Cholesky mirrors the lower triangle, and masks the other by multiplying with zeros."""

import jax.numpy as jnp
import numpy as np
from jax import lax

NEEDS = {"op": "linalg", "has_cholesky": True, "symmetrize": False}


def cholesky(a, *, symmetrize_input=True):
    if not symmetrize_input:
        below = a * np.tri(a.shape[-1], k=-1, dtype=a.dtype)
        a = below + jnp.conj(below).mT + jnp.triu(jnp.tril(a))
    return lax.linalg.cholesky(a, symmetrize_input=symmetrize_input)
