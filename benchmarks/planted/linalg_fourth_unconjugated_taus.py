"""The adjoint of complex reflectors is applied from the right without conjugating their factors."""

from jax import lax

NEEDS = {"op": "linalg", "has_ormqr": True, "right_side": True, "transpose": True, "uses_complex": True}


def ormqr(a, taus, c, *, left=True, transpose=False):
    return lax.linalg.ormqr(a, taus.conj() if transpose and not left else taus, c, left=left, transpose=transpose)
