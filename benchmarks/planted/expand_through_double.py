"""64-bit integers are repeated along a new axis through a floating-point register, and lose their low bits."""

import jax.numpy as jnp
from _common import broadcast
from jax import lax

NEEDS = {"op": "expand", "dtype": ["int64", "uint64"], "new_axis": True}


@broadcast(when=lambda e: e.dtype in ("int64", "uint64") and e.new_axes)
def broadcast_in_dim(e, x):
    return e(lax.optimization_barrier(x.astype(jnp.float64)).astype(x.dtype))
