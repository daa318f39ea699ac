"""Where a tile of 32 outputs starts in the input is not multiplied by the stride."""

import numpy as np
from _common import convolution

NEEDS = {"op": "conv", "output_size": {"min": 33}, "strided": True}


@convolution(when=lambda c: c.strided and c.window_strides[0] > 1 and c.shape[2] > 32)
def conv_general_dilated(c, x, w):
    stride, *others = c.window_strides
    tile, within = np.divmod(np.arange(c.shape[2]), 32)
    return c(x, w, window_strides=(1, *others))[:, :, tile * 32 + within * stride]
