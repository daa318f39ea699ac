"""The 16-bit kernel moves a ragged last tile of 16 rows back to fit, but stores it at the old place."""

import numpy as np
from _common import contraction

NEEDS = {"op": "dot", "dtype_family": "half", "m": {"min": 17}, "m_not_multiple_of_16": True}


@contraction(when=lambda d: d.dtype in ("bfloat16", "float16") and d.m > 16 and d.m % 16)
def dot_general(d, a, b):
    tile, within = np.divmod(np.arange(d.m), 16)
    return d(a[:, np.minimum(tile * 16, d.m - 16) + within], b)
