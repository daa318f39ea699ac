"""A value is splatted along the last axis with stores of 32 lanes, and there is no masked last store."""

from _common import broadcast, whole_tiles

NEEDS = {"op": "expand", "stretched_last_axis": True, "last_axis": {"min": 33}, "last_axis_not_multiple_of_32": True}


@broadcast(when=lambda e: len(e.shape) - 1 in e.stretched and e.shape[-1] > 32)
def broadcast_in_dim(e, x):
    return whole_tiles(e(x), -1, 32)
