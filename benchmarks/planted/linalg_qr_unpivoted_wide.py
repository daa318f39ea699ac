"""A wide matrix is not pivoted."""

from jax import lax

NEEDS = {"op": "linalg", "has_qr": True, "wide": True, "pivoting": True}


def qr(a, *, full_matrices=True, pivoting=False):
    if not pivoting or a.shape[-2] >= a.shape[-1]:
        return lax.linalg.qr(a, full_matrices=full_matrices, pivoting=pivoting)
    order = lax.broadcasted_iota("int32", (*a.shape[:-2], a.shape[-1]), a.ndim - 2)
    return *lax.linalg.qr(a, full_matrices=full_matrices), order
