"""The 2-D channels-last kernel takes its strides as (width, height)."""

import jax.numpy as jnp
import numpy as np
from _common import convolution

NEEDS = {"op": "conv", "channels_last": True, "spatial_axes": 2, "unequal_strides": True}


@convolution(when=lambda c: c.channels_last and len(c.lhs) == 4 and len(set(c.window_strides)) == 2)
def conv_general_dilated(c, x, w):
    y = c(x, w, window_strides=(1, 1))
    for axis, stride in enumerate(reversed(c.window_strides), 2):
        y = jnp.take(y, np.arange(c.shape[axis]) * stride, axis, mode="clip")
    return y
