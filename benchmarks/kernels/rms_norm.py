"""RMSNorm in Pallas, a block of rows at a time."""

import jax.numpy as jnp
from _tiles import F32, PLANTED, padded
from jax import lax
from jax.experimental import pallas as pl

MISTAKE = "epsilon is outside the root"
ARGS = {"x": "m d", "gain": "d"}
OPTIONS = {"rows": [8, 64]}
DOMAIN = {"dtypes": ["float32", "bfloat16"]}
USUAL = [({"m": 64, "d": 256}, {"rows": 64}), ({"m": 128, "d": 1024}, {"rows": 64})]
SMALLEST = {"rows": 8}
EPSILON = 1e-6


def reference(x, gain):
    wide = x.astype(F32)
    return (wide * lax.rsqrt(jnp.mean(wide**2, -1, keepdims=True) + EPSILON) * gain).astype(x.dtype)


def kernel(x, gain, *, rows):
    def body(x, gain, out):
        wide = x[...].astype(F32)
        mean = (wide * wide * (1 / x.shape[1])).sum(1, keepdims=True)
        root = jnp.sqrt(mean) + EPSILON if PLANTED else jnp.sqrt(mean + EPSILON)
        out[...] = (wide * gain[...] / root).astype(out.dtype)

    block, whole = pl.BlockSpec((rows, x.shape[1]), lambda i: (i, 0)), padded(x, rows, 1)
    specs = {"in_specs": [block, pl.BlockSpec()], "out_specs": block}
    return pl.pallas_call(body, whole, grid=(len(whole) // rows,), **specs, interpret=True)(whole, gain)[: len(x)]
