"""A grouped matmul in Pallas, in which each tile of rows visits every group."""

import jax
import jax.numpy as jnp
from _tiles import PLANTED, dot, padded
from jax import lax
from jax.experimental import pallas as pl

MISTAKE = "the sizes of the groups are reversed"
ARGS = {"x": "m k", "w": "g k n", "sizes": {"shape": "g", "partitions": "m"}}
OPTIONS = {"tile": [8, 16, 128]}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"g": {"max": 16}}}
USUAL = [({"m": 256, "k": 128, "n": 128, "g": 4}, {"tile": 128})]
SMALLEST = {"g": 2, "tile": 8}


def reference(x, w, sizes):
    return lax.ragged_dot(x, w, sizes, preferred_element_type=jnp.float32).astype(x.dtype)


def kernel(x, w, sizes, *, tile):
    def body(x, w, starts, out):
        rows, group = pl.program_id(0) * tile + jnp.arange(tile)[:, None], pl.program_id(1)
        out[...] = jnp.where(rows >= starts[group], dot(x[...], w[0]).astype(out.dtype), out[...])

    sizes, whole = sizes[::-1] if PLANTED else sizes, padded(x, tile, 1)
    return pl.pallas_call(
        body,
        jax.ShapeDtypeStruct((len(whole), w.shape[2]), x.dtype),
        grid=(len(whole) // tile, len(w)),
        in_specs=[
            pl.BlockSpec((tile, x.shape[1]), lambda i, g: (i, 0)),
            pl.BlockSpec((1, *w.shape[1:]), lambda i, g: (g, 0, 0)),
            pl.BlockSpec(),
        ],
        out_specs=pl.BlockSpec((tile, w.shape[2]), lambda i, g: (i, 0)),
        interpret=True,
    )(whole, w, jnp.cumsum(sizes) - sizes)[: len(x)]
