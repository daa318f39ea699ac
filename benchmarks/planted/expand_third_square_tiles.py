"""The tiled path, for last two axes of 8 or more, takes a swap of them that keeps the shape for a plain copy."""

from _common import broadcast

NEEDS = {"op": "expand", "permuted": True, "same_shape": False, "operand_rank": {"min": 2}, "result_size": {"min": 64}}


def _swaps_a_square(e):
    return len(e.operand) >= 2 and e.operand[-1] == e.operand[-2] >= 8 and e.dimensions[-2] > e.dimensions[-1]


@broadcast(when=lambda e: e.operand != e.shape and _swaps_a_square(e))
def broadcast_in_dim(e, x):
    return e(x.swapaxes(-1, -2))
