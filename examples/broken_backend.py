"""Stands in for a backend with a new bug, by replacing the lowering of JAX's max pool.

Run: opsuite fuzz --target examples/broken_backend.py --op pool --dtype f32 --context none --cases 20
"""

import jax.numpy as jnp
from jax import lax
from jax.interpreters import mlir


def max_pool(x, *, window_dimensions, window_strides, padding, base_dilation, window_dilation):
    lowest = jnp.array(-jnp.inf if jnp.issubdtype(x.dtype, jnp.floating) else jnp.iinfo(x.dtype).min, x.dtype)
    x = lax.pad(x, lowest, [(0, 0, dilation - 1) for dilation in base_dilation])
    # The mistake: the padding should be `lowest` too.
    x = lax.pad(x, jnp.zeros_like(lowest), [(low, high, 0) for low, high in padding])
    return lax.reduce_window(x, lowest, jnp.maximum, window_dimensions, window_strides, "VALID", None, window_dilation)


mlir.register_lowering(lax.reduce_window_max_p, mlir.lower_fun(max_pool, multiple_results=False), platform="cpu")

# A target that defines a program, and none of JAX's functions, is run only for what it changes in JAX.
function, args = abs, ()
