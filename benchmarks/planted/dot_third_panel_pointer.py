"""After its first panel of 128 columns, the batched kernel sets the right operand's pointer without the batch."""

from _common import contraction, first_for_all, position
from jax import lax

NEEDS = {"op": "dot", "batch": {"min": 2}, "n": {"min": 129}}


@contraction(when=lambda d: d.count > 1 and d.n > 128)
def dot_general(d, a, b):
    return d(a, lax.select(position(b, 2) < 128, b, first_for_all(b)))
