"""The kernel for stretched axes has a table of five strides, so that any axis before the last five stays at index 0."""

from _common import broadcast
from jax import lax

NEEDS = {"op": "expand", "high_rank": True, "stretched_axis": True}


@broadcast(when=lambda e: len(e.shape) > 5 and e.stretched)
def broadcast_in_dim(e, x):
    limits = [size if axis >= len(e.shape) - 5 else 1 for axis, size in zip(e.dimensions, e.operand)]
    return e(lax.slice(x, (0,) * x.ndim, limits))
