"""The channel offset is set to a group's width, not advanced by it, so that the third group rereads the second."""

import numpy as np
from _common import convolution

NEEDS = {"op": "conv", "feature_groups": True, "groups": {"min": 3}, "in_features": {"min": 2}}


@convolution(when=lambda c: c.feature_group_count > 2 and c.rhs[1] > 1)
def conv_general_dilated(c, x, w):
    group, within = np.divmod(np.arange(x.shape[1]), w.shape[1])
    return c(x[:, np.minimum(group, 1) * w.shape[1] + within], w)
