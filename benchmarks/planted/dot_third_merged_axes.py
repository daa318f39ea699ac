"""A right operand of rank 5 or more has its contracting axes merged as they are stored, not as they are paired."""

import numpy as np
from _common import contraction

NEEDS = {"op": "dot", "rank": {"min": 5}, "several_contracting_axes": True, "rhs_transposed": True, "k": {"min": 4}}


@contraction(when=lambda d: len(d.rhs_order) >= 5 and d.rhs_transposed and sum(size > 1 for size in d.summed) > 1)
def dot_general(d, a, b):
    stored = np.argsort(d.rhs_order[len(d.batch) :][: len(d.summed)])
    return d(a, b[:, np.arange(d.k).reshape(d.summed).transpose(stored).ravel()])
