"""The packer for 8 or more channels tells a filter's input axis from its output axis by size, and errs on a tie."""

from _common import convolution

NEEDS = {"op": "conv", "groups": 1, "in_features": {"min": 8}, "out_features": {"min": 8}}


@convolution(when=lambda c: c.feature_group_count == c.batch_group_count == 1 and c.rhs[0] == c.rhs[1] >= 8)
def conv_general_dilated(c, x, w):
    return c(x, w.swapaxes(0, 1))
