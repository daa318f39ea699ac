"""A long sum with a small result is split in two, and the second half starts one term late."""

from _common import contraction, keep, position

NEEDS = {"op": "dot", "k": {"min": 256}, "m": {"max": 8}, "n": {"max": 8}}


@contraction(when=lambda d: d.k >= 256 and max(d.m, d.n) <= 8)
def dot_general(d, a, b):
    return d(keep(a, position(a, 2) != d.k // 2), b)
