"""Where the batch is the input's last axis, the taps are walked in the order in which the filter stores them."""

import numpy as np
from _common import convolution

NEEDS = {"op": "conv", "unusual_layout": True, "spatial_axes": {"min": 2}, "kernel_size": {"min": 2}}


@convolution(when=lambda c: c.numbers.lhs_spec[0] == len(c.lhs) - 1 and sum(size > 1 for size in c.rhs[2:]) > 1)
def conv_general_dilated(c, x, w):
    stored = 2 + np.argsort(c.numbers.rhs_spec[2:])
    return c(x, w.transpose(0, 1, *stored.tolist()).reshape(w.shape))
