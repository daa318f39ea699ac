"""The `vmap` rule takes its own axis for one more new axis where there is one inside already."""

from _common import broadcast, first_for_all
from _rules import with_rules

NEEDS = {"op": "expand", "vmap": True, "new_inner_axis": True}


@broadcast(when=lambda e: e.dimensions and e.new_axes and e.new_axes[-1] > min(e.dimensions))
def broadcast_in_dim(e, x):
    return e(with_rules(x, batched=first_for_all))
