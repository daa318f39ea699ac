"""The further columns of a full U are never written."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_svd": True, "full": True, "tall": True, "values_only": False}


def svd(a, *, compute_uv=True, **options):
    if not compute_uv:
        return lax.linalg.svd(a, compute_uv=False, **options)
    u, s, vh = lax.linalg.svd(a, **options)
    return jnp.where(jnp.arange(u.shape[-1]) < s.shape[-1], u, 0), s, vh
