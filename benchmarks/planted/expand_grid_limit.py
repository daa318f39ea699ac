"""The launch grid is capped at 1,024 blocks of 256 elements, and no block loops."""

import math

from _common import broadcast, keep, position

NEEDS = {"op": "expand", "result_size": {"min": 262145}}


@broadcast(when=lambda e: math.prod(e.shape) > 1024 * 256)
def broadcast_in_dim(e, x):
    y = e(x).ravel()
    return keep(y, position(y, 0) < 1024 * 256).reshape(e.shape)
