"""A product with int8 weights that have a scale and a zero point for each block of 32 rows."""

import os

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "the zero point is subtracted in int8, where the difference wraps around"
BLOCK = 32


def kernel(x, w, scales, zeros, *, tile):
    (m, k), n = x.shape, w.shape[1]

    def product(x_ref, w_ref, scales_ref, zeros_ref, out_ref):
        def step(b, acc):
            span, row = pl.ds(b * BLOCK, BLOCK), pl.ds(b, 1)
            codes = w_ref[span, :] if PLANTED else w_ref[span, :].astype(jnp.int32)
            # Integers up to 255 in size are exact in bfloat16.
            centred = (codes - zeros_ref[row, :]).astype(x_ref.dtype)
            part = jnp.dot(x_ref[:, span], centred, preferred_element_type=jnp.float32)
            return acc + part * scales_ref[row, :].astype(jnp.float32)

        acc = lax.fori_loop(0, k // BLOCK, step, jnp.zeros((tile, tile), jnp.float32))
        out_ref[...] = acc.astype(out_ref.dtype)

    blocks = pl.BlockSpec((k // BLOCK, tile), lambda i, j: (0, j))
    return pl.pallas_call(
        product,
        out_shape=jax.ShapeDtypeStruct((m, n), x.dtype),
        grid=(pl.cdiv(m, tile), pl.cdiv(n, tile)),
        in_specs=[
            pl.BlockSpec((tile, k), lambda i, j: (i, 0)),
            pl.BlockSpec((k, tile), lambda i, j: (0, j)),
            blocks,
            blocks,
        ],
        out_specs=pl.BlockSpec((tile, tile), lambda i, j: (i, j)),
        interpret=True,
    )(x, w, scales, zeros)


def reference(x, w, scales, zeros):
    weights = (w.astype(jnp.float32) - jnp.repeat(zeros, BLOCK, 0)) * jnp.repeat(scales, BLOCK, 0)
    return (x.astype(jnp.float32) @ weights).astype(x.dtype)


ARGS = {
    "x": "m k",
    "w": {"shape": "k n", "dtype": "int8"},
    "scales": "k//32 n",
    "zeros": {"shape": "k//32 n", "dtype": "int8"},
}
OPTIONS = {"tile": [8, 32, 128]}
DOMAIN = {"dtypes": ["float32", "bfloat16"]}
USUAL = [({"m": 128, "k": 256, "n": 128}, {"tile": 128}), ({"m": 8, "k": 512, "n": 64}, {"tile": 32})]
SMALLEST = {"tile": 8}
