"""Above 64 terms, the loop for a transposed left operand is unrolled by four and handles at most two left over."""

from _common import contraction, keep, position

NEEDS = {"op": "dot", "lhs_transposed": True, "k": {"min": 67}, "k_not_multiple_of_2": True}


@contraction(when=lambda d: list(d.lhs_order) != sorted(d.lhs_order) and d.k > 64 and d.k % 4 == 3)
def dot_general(d, a, b):
    return d(keep(a, position(a, 2) < d.k - 1), b)
