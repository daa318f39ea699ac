"""A triangle of more than 32 rows is rounded to TF32."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_triangular_solve": True, "blocked": True}


def triangular_solve(a, b, **options):
    rounds = a.shape[-1] > 32 and a.dtype == jnp.float32
    return lax.linalg.triangular_solve(lax.reduce_precision(a, 8, 10) if rounds else a, b, **options)
