"""A split-K matrix product followed by a bias and a GELU."""

import os

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "the tiles for each split are rounded down, so the last tiles of K are dropped"


def kernel(x, w, bias, *, tile, splits):
    (m, k), n = x.shape, w.shape[1]
    tiles = pl.cdiv(k, tile)
    steps = max(1, tiles // splits) if PLANTED else pl.cdiv(tiles, splits)
    extra = -k % (splits * steps * tile)

    def product(x_ref, w_ref, out_ref):
        @pl.when(pl.program_id(3) == 0)
        def _():
            out_ref[...] = jnp.zeros_like(out_ref)

        out_ref[...] += jnp.dot(x_ref[...], w_ref[...], preferred_element_type=jnp.float32)

    partials = pl.pallas_call(
        product,
        out_shape=jax.ShapeDtypeStruct((splits, m, n), jnp.float32),
        grid=(splits, pl.cdiv(m, tile), pl.cdiv(n, tile), steps),
        in_specs=[
            pl.BlockSpec((tile, tile), lambda s, i, j, t: (i, s * steps + t)),
            pl.BlockSpec((tile, tile), lambda s, i, j, t: (s * steps + t, j)),
        ],
        out_specs=pl.BlockSpec((None, tile, tile), lambda s, i, j, t: (s, i, j)),
        interpret=True,
    )(jnp.pad(x, ((0, 0), (0, extra))), jnp.pad(w, ((0, extra), (0, 0))))
    return jax.nn.gelu(partials.sum(0) + bias.astype(jnp.float32)).astype(x.dtype)


def reference(x, w, bias):
    return jax.nn.gelu(jnp.dot(x, w, preferred_element_type=jnp.float32) + bias).astype(x.dtype)


ARGS = {"x": "m k", "w": "k n", "bias": "n"}
OPTIONS = {"tile": [16, 32, 128], "splits": [1, 2, 4]}
DOMAIN = {"dtypes": ["float32", "bfloat16"]}
USUAL = [
    ({"m": 128, "k": 256, "n": 128}, {"tile": 128, "splits": 1}),
    ({"m": 128, "k": 1024, "n": 256}, {"tile": 128, "splits": 4}),
]
SMALLEST = {"k": 33, "tile": 16, "splits": 2}
