"""A tall, thin Q is worked out as A / R, which is not orthonormal for an ill-conditioned matrix."""

from jax import lax

NEEDS = {"op": "linalg", "has_qr": True, "tall": True, "full": False, "pivoting": False}


def qr(a, *, full_matrices=True, pivoting=False):
    q, r, *order = lax.linalg.qr(a, full_matrices=full_matrices, pivoting=pivoting)
    if a.shape[-2] > a.shape[-1] and not (full_matrices or pivoting):
        q = lax.linalg.triangular_solve(r, a)
    return q, r, *order
