"""After the first panel of 48 columns, Cholesky updates the rest with a transpose in place of an adjoint."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_cholesky": True, "blocked": True, "uses_complex": True}


def cholesky(a, **options):
    factor = lax.linalg.cholesky(a, **options)
    if a.shape[-1] <= 48 or not jnp.iscomplexobj(a):
        return factor
    panel, rest = factor[..., 48:, :48], factor[..., 48:, 48:]
    trailing = rest @ rest.conj().mT + panel @ panel.conj().mT - panel @ panel.mT
    return factor.at[..., 48:, 48:].set(lax.linalg.cholesky(trailing, symmetrize_input=False))
