"""Rows of more than 64 inputs are read with a clamped index and no mask, so that high padding repeats the edge."""

import numpy as np
from _common import convolution

NEEDS = {"op": "conv", "input_size": {"min": 65}, "high_padding": True}


@convolution(when=lambda c: c.padding and c.lhs[-1] > 64 and c.padding[-1][1] > 0 and c.lhs_dilation[-1] == 1)
def conv_general_dilated(c, x, w):
    size, (low, high) = c.lhs[-1], c.padding[-1]
    return c(x[..., np.minimum(np.arange(size + high), size - 1)], w, padding=(*c.padding[:-1], (low, 0)))
