"""A last axis of 16 or more 16-bit integers is filled by `memset`, which repeats the value's low byte."""

from _common import broadcast

NEEDS = {"op": "expand", "dtype": ["int16", "uint16"], "new_axis": True, "last_axis": {"min": 16}}


@broadcast(when=lambda e: e.dtype in ("int16", "uint16") and len(e.shape) - 1 in e.new_axes and e.shape[-1] >= 16)
def broadcast_in_dim(e, x):
    return e((x << 8) | (x & 0xFF))
