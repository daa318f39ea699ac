"""Batch axes that cannot be merged in place leave the right operand with a batch stride of 0."""

from _common import contraction, first_for_all

NEEDS = {"op": "dot", "several_batch_axes": True, "batch_not_leading": True, "batch": {"min": 2}}


@contraction(when=lambda d: len(d.batch) > 1 and not d.batch_leads)
def dot_general(d, a, b):
    return d(a, first_for_all(b))
