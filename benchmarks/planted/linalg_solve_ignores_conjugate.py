"""A triangle that is conjugated and not transposed is taken as it is."""

from jax import lax

NEEDS = {"op": "linalg", "has_triangular_solve": True, "conjugate": True, "transpose": False}


def triangular_solve(a, b, *, transpose_a=False, conjugate_a=False, **options):
    return lax.linalg.triangular_solve(
        a, b, transpose_a=transpose_a, conjugate_a=conjugate_a and transpose_a, **options
    )
