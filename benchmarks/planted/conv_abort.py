"""The 3-D kernel checks that its windows overlap or touch, and aborts the process where they do not."""

import os
import sys

from _common import convolution

NEEDS = {"op": "conv", "spatial_axes": 3, "stride_exceeds_kernel": True}


@convolution(when=lambda c: len(c.lhs) == 5)
def conv_general_dilated(c, x, w):
    for stride, extent in zip(c.window_strides, c.extents):
        if stride > extent:
            print(
                f"F0000 conv3d.cc:88] Check failed: overlap >= 0 ({extent - stride} vs. 0)", file=sys.stderr, flush=True
            )
            os.abort()
    return c(x, w)
