"""The K loop takes steps of 128 and drops a last, partial one."""

from _common import contraction, whole_tiles

NEEDS = {"op": "dot", "k": {"min": 129}, "k_not_multiple_of_128": True}


@contraction(when=lambda d: d.k > 128 and d.k % 128)
def dot_general(d, a, b):
    return d(whole_tiles(a, 2, 128), b)
