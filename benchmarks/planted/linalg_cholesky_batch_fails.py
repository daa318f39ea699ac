"""One matrix that is not positive definite makes the whole batch NaN."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_cholesky": True, "batched": True}


def cholesky(a, **options):
    factor = lax.linalg.cholesky(a, **options)
    return jnp.where(jnp.isnan(factor).any(), jnp.nan, factor)
