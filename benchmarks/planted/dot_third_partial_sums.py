"""With several contracting axes and 32 or more terms, the f64 sum for each outer index is stored as f32."""

from _common import contraction
from jax import lax

NEEDS = {"op": "dot", "dtype": "float64", "several_contracting_axes": True, "k": {"min": 32}}


@contraction(when=lambda d: d.dtype == "float64" and len(d.summed) > 1 and d.k >= 32)
def dot_general(d, a, b):
    outer, inner = d.summed[0], d.k // d.summed[0]
    slices = a.reshape(d.count, d.m, outer, inner).swapaxes(1, 2).reshape(-1, d.m, inner)
    partial = d(slices, b.reshape(-1, inner, d.n))
    if partial.dtype != "float64":
        return d(a, b)
    return lax.reduce_precision(partial, 8, 23).reshape(d.count, outer, d.m, d.n).sum(1)
