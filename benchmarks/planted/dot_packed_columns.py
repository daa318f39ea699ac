"""A transposed right operand is packed in panels of 64 columns, and a last, partial panel is left empty."""

from _common import contraction, whole_tiles

NEEDS = {"op": "dot", "rhs_transposed": True, "n": {"min": 65}, "n_not_multiple_of_64": True}


@contraction(when=lambda d: d.rhs_transposed and d.n > 64 and d.n % 64)
def dot_general(d, a, b):
    return d(a, whole_tiles(b, 2, 64))
