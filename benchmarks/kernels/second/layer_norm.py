"""Layer normalisation whose moments are merged tile by tile along each row."""

import os

import jax.numpy as jnp
from jax import lax

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "the variance merge weighs a short last tile as a full one"
EPSILON = 1e-5


def kernel(x, gain, bias, *, tile):
    m, d = x.shape
    wide = x.astype(jnp.float32)
    blocks = jnp.pad(wide, ((0, 0), (0, -d % tile))).reshape(m, -1, tile).swapaxes(0, 1)

    def merge(carry, block):
        seen, mean, squares = carry
        count = jnp.minimum(tile, d - seen)
        inside = jnp.arange(tile) < count
        block_mean = block.sum(1, keepdims=True) / count
        block_squares = jnp.square(jnp.where(inside, block - block_mean, 0)).sum(1, keepdims=True)
        delta, total = block_mean - mean, seen + count
        between = jnp.square(delta) * (seen * (tile if PLANTED else count) / total)
        return (total, mean + delta * (count / total), squares + block_squares + between), None

    zero = jnp.zeros((m, 1), jnp.float32)
    (_, mean, squares), _ = lax.scan(merge, (jnp.float32(0), zero, zero), blocks)
    return ((wide - mean) * lax.rsqrt(squares / d + EPSILON) * gain + bias).astype(x.dtype)


def reference(x, gain, bias):
    wide = x.astype(jnp.float32)
    normal = (wide - wide.mean(-1, keepdims=True)) / jnp.sqrt(wide.var(-1, keepdims=True) + EPSILON)
    return (normal * gain + bias).astype(x.dtype)


ARGS = {"x": "m d", "gain": "d", "bias": "d"}
OPTIONS = {"tile": [8, 32, 128]}
DOMAIN = {"dtypes": ["float32", "float16"]}
USUAL = [({"m": 32, "d": 256}, {"tile": 128}), ({"m": 8, "d": 768}, {"tile": 128})]
SMALLEST = {"d": 9, "tile": 8}
