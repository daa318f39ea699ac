"""A Cholesky update skips the rotation of each zero in the given vector, although earlier rotations fill it in."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_cholesky_update": True}


def cholesky_update(r, w):
    return jnp.where(w[..., None] == 0, jnp.triu(r), lax.linalg.cholesky_update(r, w))
