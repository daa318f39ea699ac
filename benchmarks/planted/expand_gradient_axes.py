"""The rule for the gradient sums over the first stretched axis only, and takes index 0 of the others."""

from _common import broadcast, keep, position
from _rules import with_rules

NEEDS = {"op": "expand", "grad": True, "several_stretched_axes": True}


@broadcast(when=lambda e: len(e.stretched) > 1)
def broadcast_in_dim(e, x):
    def unsummed(g):
        return keep(g, sum(position(g, axis) for axis in e.stretched[1:]) == 0)

    return with_rules(e(x), cotangent=unsummed)
