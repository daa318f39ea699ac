"""The derivative of a wide matrix's right singular vectors lacks the part outside the space of its rows."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_svd": True, "wide": True, "derivative": True, "values_only": False}


def svd(a, **options):
    if a.shape[-2] >= a.shape[-1] or not options.get("compute_uv", True):
        return lax.linalg.svd(a, **options)
    u, s, vh = lax.linalg.svd(a, **options)
    fixed = lax.stop_gradient(vh)
    return u, s, fixed + jnp.matmul((vh - fixed) @ fixed.conj().mT, fixed)
