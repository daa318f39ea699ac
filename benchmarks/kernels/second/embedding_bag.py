"""The weighted sum of the table rows in each bag, as a product with one-hot tiles."""

import os

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "indices are compared in the table's type, and bfloat16 cannot tell those above 256 apart"


def kernel(table, ids, weights, *, tile):
    (v, d), (b, slots) = table.shape, ids.shape
    table = jnp.pad(table, ((0, -v % tile), (0, 0)))
    index_type = table.dtype if PLANTED else jnp.int32

    def gather(table_ref, ids_ref, weights_ref, out_ref):
        @pl.when(pl.program_id(1) == 0)
        def _():
            out_ref[...] = jnp.zeros_like(out_ref)

        rows = (pl.program_id(1) * tile + jnp.arange(tile)).astype(index_type)
        hits = ids_ref[...][:, :, None] == rows
        mix = jnp.where(hits, weights_ref[...].astype(jnp.float32)[:, :, None], 0).sum(1)
        out_ref[...] += jnp.dot(mix, table_ref[...].astype(jnp.float32))

    bags = pl.BlockSpec((8, slots), lambda i, j: (i, 0))
    return pl.pallas_call(
        gather,
        out_shape=jax.ShapeDtypeStruct((b, d), jnp.float32),
        grid=(pl.cdiv(b, 8), pl.cdiv(v, tile)),
        in_specs=[pl.BlockSpec((tile, d), lambda i, j: (j, 0)), bags, bags],
        out_specs=pl.BlockSpec((8, d), lambda i, j: (i, 0)),
        interpret=True,
    )(table, ids.astype(index_type), weights).astype(table.dtype)


def reference(table, ids, weights):
    return (table[ids].astype(jnp.float32) * weights[:, :, None]).sum(1).astype(table.dtype)


ARGS = {"table": "v d", "ids": {"shape": "b l", "indexes": "v"}, "weights": "b l"}
OPTIONS = {"tile": [8, 32, 128]}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"l": {"max": 32}}}
USUAL = [({"v": 256, "d": 64, "b": 16, "l": 4}, {"tile": 128}), ({"v": 1000, "d": 128, "b": 32, "l": 8}, {"tile": 128})]
SMALLEST = {"v": 258, "tile": 8}
