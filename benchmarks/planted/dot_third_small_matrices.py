"""Small matrices are multiplied 32 to a block, and the number of blocks is rounded down."""

from _common import contraction, whole_tiles

NEEDS = {"op": "dot", "batch": {"min": 33}, "m": {"min": 2, "max": 8}, "n": {"min": 2, "max": 8}}


@contraction(when=lambda d: d.count > 32 and d.count % 32 and 2 <= d.m <= 8 and 2 <= d.n <= 8)
def dot_general(d, a, b):
    return whole_tiles(d(a, b), 0, 32)
