"""Complex filters of 7 or more taps a side go through a correlation routine that conjugates them."""

import jax.numpy as jnp
from _common import convolution

NEEDS = {"op": "conv", "uses_complex": True, "kernel_size": {"min": 7}, "strided": False}


@convolution(when=lambda c: c.dtype.startswith("complex") and max(c.rhs[2:], default=0) >= 7 and not c.strided)
def conv_general_dilated(c, x, w):
    return c(x, jnp.conj(w))
