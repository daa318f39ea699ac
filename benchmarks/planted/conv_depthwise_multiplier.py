"""The strided depthwise kernel uses a channel's first filter for all of that channel's outputs."""

import numpy as np
from _common import convolution

NEEDS = {"op": "conv", "depthwise_multiplier": True, "strided": True}


@convolution(when=lambda c: c.feature_group_count > 1 and c.rhs[1] == 1 and c.out_features > 1 and c.strided)
def conv_general_dilated(c, x, w):
    return c(x, w[np.arange(w.shape[0]) // c.out_features * c.out_features])
