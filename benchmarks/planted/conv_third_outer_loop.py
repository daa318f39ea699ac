"""A 4-D convolution is a loop over 3-D ones, and the loop steps through the input without the kernel's dilation."""

from _common import convolution

NEEDS = {"op": "conv", "four_spatial_axes": True, "kernel_dilation": True, "kernel_size": {"min": 2}}


@convolution(when=lambda c: len(c.lhs) == 6 and c.rhs_dilation[0] > 1 and c.rhs[2] > 1)
def conv_general_dilated(c, x, w):
    return c(x, w, rhs_dilation=(1, *c.rhs_dilation[1:]))[:, :, : c.shape[2]]
