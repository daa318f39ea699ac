"""From 16 terms on, the left operand is staged in a scratch buffer that is f32 even for f64."""

from _common import contraction
from jax import lax

NEEDS = {"op": "dot", "dtype": "float64", "result_dtype": "float64", "k": {"min": 16}}


@contraction(when=lambda d: d.dtype == "float64" and d.k >= 16)
def dot_general(d, a, b):
    return d(lax.reduce_precision(a, 8, 23), b)
