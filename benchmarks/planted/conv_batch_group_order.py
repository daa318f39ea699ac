"""Batch groups are taken to be interleaved, where they lie end to end."""

import numpy as np
from _common import convolution

NEEDS = {"op": "conv", "batch_groups": True, "batch": {"min": 2}}


@convolution(when=lambda c: c.batch_group_count > 1 and c.shape[0] > 1)
def conv_general_dilated(c, x, w):
    return c(x[np.arange(x.shape[0]).reshape(-1, c.batch_group_count).T.ravel()], w)
