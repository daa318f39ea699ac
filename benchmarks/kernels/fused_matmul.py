"""A Pallas matmul with split K, a bias and GELU."""

import jax
import jax.numpy as jnp
from _tiles import F32, PLANTED, dot, padded
from jax.experimental import pallas as pl

MISTAKE = "the bias is added for each block of K"
ARGS = {"x": "m k", "w": "k n", "bias": "n"}
OPTIONS = {"tile": [8, 16, 128]}
DOMAIN = {"dtypes": ["float32", "bfloat16"]}
USUAL = [({"m": 128, "k": 128, "n": 128}, {"tile": 128}), ({"m": 256, "k": 512, "n": 128}, {"tile": 128})]
SMALLEST = {"k": 9, "tile": 8}


def reference(x, w, bias):
    return jax.nn.gelu(jnp.dot(x, w, preferred_element_type=F32) + bias).astype(x.dtype)


def kernel(x, w, bias, *, tile):
    def body(x, w, bias, out):
        step = pl.program_id(2)
        total = jnp.where(step == 0, 0, out[...]) + dot(x[...], w[...])
        total += jnp.where(PLANTED | (step == 0), bias[...].astype(F32), 0)
        inner = total * (1.5957691216 + 0.0713548163 * total * total)
        out[...] = jnp.where(step == pl.num_programs(2) - 1, total * jax.nn.sigmoid(inner), total)

    a, b = padded(x, tile, tile), padded(w, tile, tile)
    result = pl.pallas_call(
        body,
        jax.ShapeDtypeStruct((a.shape[0], b.shape[1]), F32),
        grid=(a.shape[0] // tile, b.shape[1] // tile, a.shape[1] // tile),
        in_specs=[
            pl.BlockSpec((tile, tile), lambda i, j, k: (i, k)),
            pl.BlockSpec((tile, tile), lambda i, j, k: (k, j)),
            pl.BlockSpec((tile,), lambda i, j, k: (j,)),
        ],
        out_specs=pl.BlockSpec((tile, tile), lambda i, j, k: (i, j)),
        interpret=True,
    )(a, b, padded(bias, tile))
    return result[: x.shape[0], : w.shape[1]].astype(x.dtype)
