"""The product of the transposed rows of x with the rows of y, for each group of consecutive rows."""

import os

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "a group's tiles are counted from its size alone, though it may start inside a tile"


def kernel(x, y, sizes, *, tile):
    (m, k), n, g = x.shape, y.shape[1], sizes.shape[0]
    x, y = (jnp.pad(a, ((0, -m % tile), (0, 0))) for a in (x, y))
    offsets = jnp.pad(jnp.cumsum(sizes), (1, 0))

    def product(offsets_ref, x_ref, y_ref, out_ref):
        start, end = offsets_ref[pl.program_id(0)], offsets_ref[pl.program_id(0) + 1]
        first = start // tile
        count = (end - (start if PLANTED else first * tile) + tile - 1) // tile

        def step(i, acc):
            span, rows = pl.ds(i * tile, tile), i * tile + jnp.arange(tile)[:, None]
            mine = (rows >= start) & (rows < end)
            left, right = jnp.where(mine, x_ref[span, :], 0), jnp.where(mine, y_ref[span, :], 0)
            return acc + jnp.dot(left.T, right, preferred_element_type=jnp.float32)

        acc = lax.fori_loop(first, first + count, step, jnp.zeros((k, tile), jnp.float32))
        out_ref[...] = acc.astype(out_ref.dtype)

    return pl.pallas_call(
        product,
        out_shape=jax.ShapeDtypeStruct((g, k, n), x.dtype),
        grid=(g, pl.cdiv(n, tile)),
        in_specs=[
            pl.BlockSpec((g + 1,), lambda e, j: (0,)),
            pl.BlockSpec(x.shape, lambda e, j: (0, 0)),
            pl.BlockSpec((y.shape[0], tile), lambda e, j: (0, j)),
        ],
        out_specs=pl.BlockSpec((None, k, tile), lambda e, j: (e, 0, j)),
        interpret=True,
    )(offsets, x, y)


def reference(x, y, sizes):
    groups = jnp.repeat(jnp.arange(len(sizes)), sizes, total_repeat_length=len(x))
    member = jax.nn.one_hot(groups, len(sizes), dtype=x.dtype)
    return jnp.einsum("mg,mk,mn->gkn", member, x, y, preferred_element_type=jnp.float32).astype(x.dtype)


ARGS = {"x": "m k", "y": "m n", "sizes": {"shape": "g", "partitions": "m"}}
OPTIONS = {"tile": [8, 16, 128]}
DOMAIN = {"sizes": {"g": {"max": 16}}}
USUAL = [({"m": 256, "k": 128, "n": 128, "g": 4}, {"tile": 128}), ({"m": 128, "k": 64, "n": 32, "g": 8}, {"tile": 16})]
SMALLEST = {"m": 9, "g": 2, "tile": 8}
