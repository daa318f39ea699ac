"""Above 16 terms int8 is packed four to a word, and the spare lanes of the last word repeat the last term."""

import numpy as np
from _common import contraction

NEEDS = {"op": "dot", "dtype": "int8", "k": {"min": 17}, "k_not_multiple_of_4": True}


@contraction(when=lambda d: d.dtype == "int8" and d.k > 16 and d.k % 4)
def dot_general(d, a, b):
    lanes = np.minimum(np.arange(d.k + -d.k % 4), d.k - 1)
    return d(a[:, :, lanes], b[:, lanes])
