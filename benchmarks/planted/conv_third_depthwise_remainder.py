"""The depthwise kernel takes 16 channels at a time, and its loop for the rest ignores the kernel's dilation."""

from _common import convolution, position
from jax import lax

NEEDS = {"op": "conv", "depthwise": True, "groups": {"min": 17}, "kernel_dilation": True, "kernel_size": {"min": 2}}


@convolution(when=lambda c: c.rhs[1] == 1 and c.feature_group_count > 16 and c.extents != c.rhs[2:])
def conv_general_dilated(c, x, w):
    dense = lax.slice(c(x, w, rhs_dilation=None), (0,) * x.ndim, c.shape)
    vectorised = c.feature_group_count // 16 * 16 * c.out_features
    return lax.select(position(dense, 1) < vectorised, c(x, w), dense)
