"""The left eigenvectors are those of the transpose, and not of the adjoint."""

from jax import lax

NEEDS = {"op": "linalg", "has_eig": True, "left": True}


def eig(a, *, compute_left_eigenvectors=True, **options):
    results = lax.linalg.eig(a, compute_left_eigenvectors=compute_left_eigenvectors, **options)
    return [x.conj() if compute_left_eigenvectors and place == 1 else x for place, x in enumerate(results)]
