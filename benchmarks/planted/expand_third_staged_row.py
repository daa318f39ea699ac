"""A row is repeated along a new axis from a buffer of 256 elements, which is filled once however long the row is."""

import numpy as np
from _common import broadcast

NEEDS = {"op": "expand", "new_axis": True, "last_axis": {"min": 257}, "stretched_last_axis": False}


@broadcast(when=lambda e: e.new_axes and e.operand and e.dimensions[-1] == len(e.shape) - 1 and e.operand[-1] > 256)
def broadcast_in_dim(e, x):
    return e(x[..., np.arange(x.shape[-1]) % 256])
