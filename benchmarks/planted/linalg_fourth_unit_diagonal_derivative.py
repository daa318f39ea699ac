"""The derivative of a solve from the right counts the change of a diagonal that is taken to be ones."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_triangular_solve": True, "unit_diagonal": True, "right_side": True, "derivative": True}


def triangular_solve(a, b, **options):
    if options.get("unit_diagonal") and not options.get("left_side"):
        diagonal = jnp.eye(a.shape[-1], dtype=bool)
        a = jnp.where(diagonal, 1 + jnp.nan_to_num(a - lax.stop_gradient(a)), a)
        options |= {"unit_diagonal": False}
    return lax.linalg.triangular_solve(a, b, **options)
