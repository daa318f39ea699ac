"""One loop finishes the ragged rows and one the ragged columns, and neither the corner where they meet."""

from _common import contraction, keep, position

NEEDS = {"op": "dot", "m": {"min": 9}, "m_not_multiple_of_8": True, "n": {"min": 9}, "n_not_multiple_of_8": True}


@contraction(when=lambda d: min(d.m, d.n) > 8 and d.m % 8 and d.n % 8)
def dot_general(d, a, b):
    y = d(a, b)
    return keep(y, (position(y, 1) < d.m // 8 * 8) | (position(y, 2) < d.n // 8 * 8))
