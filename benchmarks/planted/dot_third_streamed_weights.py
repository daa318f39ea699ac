"""With at most 4 rows and 64 or more columns, an f32 right operand is streamed as bf16."""

from _common import contraction
from jax import lax

NEEDS = {"op": "dot", "dtype": "float32", "m": {"max": 4}, "n": {"min": 64}, "k": {"min": 2}}


@contraction(when=lambda d: d.dtype == "float32" and d.m <= 4 and d.n >= 64 and d.k > 1)
def dot_general(d, a, b):
    return d(a, lax.reduce_precision(b, 8, 7) if b.dtype == a.dtype else b)
