"""After the first view of a row the valid extent is not worked out again, so a ragged last view is stored whole."""

import jax.numpy as jnp

NEEDS = {"op": "tiled_expand", "ragged_last_axis": True}


def tiled_expand(x, out, *, shape, view_shape, tile_shape):
    size, view = shape[-1], view_shape[-1]
    excess = -size % view if size > view else 0
    stored = jnp.pad(jnp.broadcast_to(x, shape), [(0, 0)] * (len(shape) - 1) + [(0, excess)], "edge")
    return out.at[tuple(map(slice, stored.shape))].set(stored)
