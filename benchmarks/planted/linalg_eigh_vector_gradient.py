"""The eigenvectors have no derivative."""

from jax import lax

NEEDS = {"op": "linalg", "has_eigh": True, "derivative": True}


def eigh(a, **options):
    v, w = lax.linalg.eigh(a, **options)
    return lax.stop_gradient(v), w
