"""The halo of a tile of 16 outputs is one short for a dilated kernel, so that its last output loses a tap."""

import numpy as np
from _common import convolution, keep, position
from jax import lax

NEEDS = {"op": "conv", "output_size": {"min": 17}, "kernel_dilation": True, "kernel_size": {"min": 2}}


@convolution(when=lambda c: max(c.shape[2:], default=0) > 16 and max(c.rhs_dilation) > 1 and max(c.rhs[2:]) > 1)
def conv_general_dilated(c, x, w):
    tiled, longest = 2 + int(np.argmax(c.shape[2:])), 2 + int(np.argmax(c.rhs[2:]))
    short = c(x, keep(w, position(w, longest) < w.shape[longest] - 1))
    return lax.select(position(short, tiled) % 16 == 15, short, c(x, w))
