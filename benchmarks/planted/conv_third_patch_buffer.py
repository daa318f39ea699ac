"""A patch is unrolled into a buffer of 512 terms, and those that do not fit are left out."""

import math

from _common import convolution, keep, position

NEEDS = {"op": "conv", "terms": {"min": 513}, "kernel_size": {"min": 2}}


@convolution(when=lambda c: math.prod(c.rhs[1:]) > 512 and math.prod(c.rhs[2:]) > 1)
def conv_general_dilated(c, x, w):
    flat = w.reshape(w.shape[0], -1)
    return c(x, keep(flat, position(flat, 1) < 512).reshape(w.shape))
