"""Each view is read at its full size, as by `dynamic_slice`, so that a ragged last one shifts back."""

import jax.numpy as jnp
import numpy as np

NEEDS = {"op": "tiled_expand", "ragged_kept_axis": True}


def tiled_expand(x, out, *, shape, view_shape, tile_shape):
    for axis, (size, view) in enumerate(zip(shape, view_shape)):
        start, within = np.arange(size) // view * view, np.arange(size) % view
        if x.shape[axis] > 1:
            x = jnp.take(x, np.minimum(start, max(size - view, 0)) + within, axis, mode="clip")
    return out.at[tuple(map(slice, shape))].set(jnp.broadcast_to(x, shape))
