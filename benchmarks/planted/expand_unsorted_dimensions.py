"""From rank 4 on, the operand is reshaped into place, which is right only for sorted dimensions."""

import numpy as np
from _common import broadcast
from jax import lax

NEEDS = {"op": "expand", "permuted": True, "rank": {"min": 4}}


@broadcast(when=lambda e: len(e.shape) >= 4)
def broadcast_in_dim(e, x):
    order = np.argsort(e.dimensions)
    return lax.broadcast_in_dim(x.reshape([x.shape[axis] for axis in order]), e.shape, sorted(e.dimensions))
