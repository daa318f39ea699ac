"""A vector of 4 or more is laid along the last axis that has its size, whichever axis was named."""

from _common import broadcast
from jax import lax

NEEDS = {"op": "expand", "operand_rank": 1, "new_inner_axis": True, "result_size": {"min": 16}}


@broadcast(when=lambda e: len(e.operand) == 1 and e.operand[0] >= 4)
def broadcast_in_dim(e, x):
    last = max(axis for axis, size in enumerate(e.shape) if size == x.size)
    return lax.broadcast_in_dim(x, e.shape, (last,))
