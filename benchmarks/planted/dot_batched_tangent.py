"""The `jvp` rule reads the left tangent of the first matrix for the whole batch."""

from _common import contraction, first_for_all
from _rules import with_rules

NEEDS = {"op": "dot", "jvp_operand0": True, "batch": {"min": 2}}


@contraction(when=lambda d: d.count > 1)
def dot_general(d, a, b):
    return d(with_rules(a, tangent=first_for_all), b)
