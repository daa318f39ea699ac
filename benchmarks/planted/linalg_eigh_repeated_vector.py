"""Where two eigenvalues are equal, the second gets the first one's eigenvector."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_eigh": True}


def eigh(a, **options):
    v, w = lax.linalg.eigh(a, **options)
    repeats = (w == jnp.roll(w, 1, -1)) & (jnp.arange(w.shape[-1]) > 0)
    return jnp.where(repeats[..., None, :], jnp.roll(v, 1, -1), v), w
