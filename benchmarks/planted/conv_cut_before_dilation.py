"""Negative padding is counted in input elements, where it counts cells of the dilated input."""

from _common import convolution, keep, position

NEEDS = {"op": "conv", "negative_padding": True, "input_dilation": True}


@convolution(when=lambda c: any(min(pads) < 0 for pads in c.padding) and max(c.lhs_dilation) > 1)
def conv_general_dilated(c, x, w):
    for axis, (low, high) in enumerate(c.padding, 2):
        x = keep(x, (position(x, axis) >= -low) & (position(x, axis) < x.shape[axis] + high))
    return c(x, w)
