"""The last matrix of a batch is solved with the first one's superdiagonal."""

from jax import lax

NEEDS = {"op": "linalg", "has_tridiagonal_solve": True, "batched": True}


def tridiagonal_solve(dl, d, du, b, **options):
    return lax.linalg.tridiagonal_solve(dl, d, du.at[-1].set(du[0]) if du.ndim > 1 and du.size else du, b, **options)
