"""The strided 1x1 kernel starts at the first input, as if all padding were at the high end."""

from _common import convolution

NEEDS = {"op": "conv", "pointwise": True, "strided": True, "low_padding": True}


@convolution(when=lambda c: c.strided and set(c.rhs[2:]) == {1})
def conv_general_dilated(c, x, w):
    return c(x, w, padding=[(min(low, 0), high + max(low, 0)) for low, high in c.padding])
