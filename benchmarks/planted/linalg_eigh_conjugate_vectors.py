"""The eigenvectors that come from the upper triangle are conjugated."""

from jax import lax

NEEDS = {"op": "linalg", "has_eigh": True, "upper": True, "uses_complex": True}


def eigh(a, *, lower=True, **options):
    v, w = lax.linalg.eigh(a, lower=lower, **options)
    return (v if lower else v.conj()), w
