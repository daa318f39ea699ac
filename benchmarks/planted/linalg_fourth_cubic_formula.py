"""The eigenvalues of a real 3 by 3 matrix come from the cubic formula, which loses half the digits of a close pair."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_eigh": True, "uses_complex": False, "rows": 3}


def eigh(a, **options):
    v, w = lax.linalg.eigh(a, **options)
    if a.shape[-1] != 3 or w.shape[-1] != 3 or jnp.iscomplexobj(a):
        return v, w
    fixed = lax.stop_gradient(w)
    mean = fixed.mean(-1, keepdims=True)
    largest = abs(fixed - mean).max(-1, keepdims=True)
    centred = (fixed - mean) / jnp.where(largest == 0, 1, largest)
    radius = jnp.sqrt((centred**2).sum(-1, keepdims=True) / 6)
    cosine = (centred / jnp.where(radius == 0, 1, radius)).prod(-1, keepdims=True) / 2
    angles = (jnp.arccos(jnp.clip(cosine, -1, 1)) + 2 * jnp.pi * jnp.arange(3, dtype=w.dtype)) / 3
    return v, jnp.sort(mean + 2 * largest * radius * jnp.cos(angles)) + (w - fixed)
