"""The right operand goes through TF32 even at the highest precision."""

from _common import contraction
from jax import lax

NEEDS = {"op": "dot", "dtype": "float32", "precision": "highest"}


@contraction(when=lambda d: d.dtype == "float32" and d.precision in ("highest", lax.Precision.HIGHEST))
def dot_general(d, a, b):
    return d(a, lax.reduce_precision(b, 8, 10) if b.dtype == a.dtype else b)
