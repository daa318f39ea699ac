"""The kernel for square images of 8 or more a side has one offset for both axes, the low padding of the first."""

from _common import convolution

NEEDS = {"op": "conv", "spatial_axes": 2, "input_size": {"min": 8}, "low_padding": True}


def _dispatched(c):
    if len(c.lhs) != 4 or not c.lhs[2] == c.lhs[3] >= 8:
        return False
    (top, _), (left, _) = c.padding
    return top != left and min(*c.padding[0], *c.padding[1]) >= 0


@convolution(when=_dispatched)
def conv_general_dilated(c, x, w):
    (top, bottom), (left, right) = c.padding
    y = c(x, w, padding=((top, bottom), (top, right + max(left - top, 0))))
    return y[..., : c.shape[3]]
