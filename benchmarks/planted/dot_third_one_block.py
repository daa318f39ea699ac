"""The matrix-vector kernel gives each row a thread of a single block, and a block has at most 1,024."""

from _common import contraction, keep, position

NEEDS = {"op": "dot", "m": {"min": 1025}, "n": 1, "k": {"min": 2}}


@contraction(when=lambda d: d.m > 1024 and d.n == 1 and d.k > 1)
def dot_general(d, a, b):
    y = d(a, b)
    return keep(y, position(y, 1) < 1024)
