"""Only a batch group's first tile of 8 output features adds the group's offset, and the others read group 0."""

import numpy as np
from _common import convolution, position
from jax import lax

NEEDS = {"op": "conv", "batch_groups": True, "out_features": {"min": 9}}


@convolution(when=lambda c: c.batch_group_count > 1 and c.out_features > 8)
def conv_general_dilated(c, x, w):
    unshifted = c(x[np.arange(x.shape[0]) % c.shape[0]], w)
    return lax.select(position(unshifted, 1) % c.out_features < 8, c(x, w), unshifted)
