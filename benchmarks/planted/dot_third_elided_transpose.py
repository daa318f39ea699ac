"""From 16 columns on the right operand is repacked, and its transpose is skipped where it would keep the shape."""

from _common import contraction

NEEDS = {"op": "dot", "rhs_transposed": True, "k": {"min": 16}, "n": {"min": 16}}


def _dispatched(d):
    return len(d.summed) == len(d.columns) == 1 and d.rhs_order[-2] > d.rhs_order[-1] and d.k == d.n >= 16


@contraction(when=_dispatched)
def dot_general(d, a, b):
    return d(a, b.swapaxes(1, 2))
