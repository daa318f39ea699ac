"""Singular values alone come from the eigenvalues of the Gram matrix, which loses the small ones."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_svd": True, "values_only": True}


def svd(a, *, compute_uv=True, **options):
    if compute_uv or not a.size:
        return lax.linalg.svd(a, compute_uv=compute_uv, **options)
    squares = lax.linalg.eigh(jnp.matmul(a.mT.conj(), a, precision="highest"))[1]
    return jnp.sqrt(abs(squares[..., ::-1][..., : min(a.shape[-2:])]))
