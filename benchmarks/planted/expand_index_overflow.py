"""Indices are 16-bit and signed. Past 32,767 they turn negative, and the bounds check drops the store."""

import jax.numpy as jnp
import numpy as np
from _common import broadcast, keep, position

NEEDS = {"op": "expand", "long_axis": True}


@broadcast(when=lambda e: max(e.shape, default=0) > 2**15)
def broadcast_in_dim(e, x):
    y = e(x)
    return keep(y, position(y, int(np.argmax(e.shape))).astype(jnp.int16) >= 0)
