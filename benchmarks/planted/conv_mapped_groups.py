"""The `vmap` rule of the grouped kernel gives every example the first one's filters."""

from _common import convolution, first_for_all
from _rules import with_rules

NEEDS = {"op": "conv", "vmap_operand1": True, "feature_groups": True}


@convolution(when=lambda c: c.feature_group_count > 1)
def conv_general_dilated(c, x, w):
    return c(x, with_rules(w, batched=first_for_all))
