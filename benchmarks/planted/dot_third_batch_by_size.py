"""The left operand's batch axis is looked up by its size, which finds the rows if they are as many and come first."""

from _common import contraction

NEEDS = {"op": "dot", "batch_not_leading": True, "batch": {"min": 2}, "m": {"min": 2}}


@contraction(when=lambda d: len(d.batch) == 1 and d.batch == d.rows and d.m > 1 and d.lhs_order[1] < d.lhs_order[0])
def dot_general(d, a, b):
    return d(a.swapaxes(0, 1), b)
