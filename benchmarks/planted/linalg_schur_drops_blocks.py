"""A real Schur form loses the lower element of each block of 2 by 2."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_schur": True}


def schur(a, **options):
    t, *rest = lax.linalg.schur(a, **options)
    return jnp.triu(t), *rest
