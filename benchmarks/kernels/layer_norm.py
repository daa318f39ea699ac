"""LayerNorm that merges the mean and the variance of each tile into those so far."""

import jax.numpy as jnp
from _tiles import F32, PLANTED, tiles_of
from jax import lax

MISTAKE = "the variance is the mean square less the squared mean, which cancel"
ARGS = {"x": "m d", "gain": "d", "bias": "d"}
OPTIONS = {"tile": [8, 128]}
DOMAIN = {"dtypes": ["float32", "bfloat16"]}
USUAL = [({"m": 64, "d": 256}, {"tile": 128}), ({"m": 16, "d": 1024}, {"tile": 128})]
SMALLEST = {"d": 2, "tile": 8}


def reference(x, gain, bias):
    wide = x.astype(F32)
    normal = (wide - wide.mean(-1, keepdims=True)) * lax.rsqrt(wide.var(-1, keepdims=True) + 1e-5)
    return (normal * gain + bias).astype(x.dtype)


def kernel(x, gain, bias, *, tile):
    def visit(carried, each):
        (count, mean, squares), (block, inside) = carried, each
        own = block.sum(1, keepdims=True) / inside.sum()
        shift, total = own - mean, count + inside.sum()
        squares += (inside * (block - own) ** 2).sum(1, keepdims=True) + shift**2 * (count * inside.sum() / total)
        return (total, mean + shift * (inside.sum() / total), squares), None

    wide, zero, size = x.astype(F32), jnp.zeros((len(x), 1)), x.shape[1]
    (_, mean, squares), _ = lax.scan(
        visit, (0.0, zero, zero), (tiles_of(wide, 1, tile), tiles_of(jnp.ones(size), 0, tile))
    )
    variance = jnp.maximum((wide**2).mean(1, keepdims=True) - mean**2, 0) if PLANTED else squares / size
    factor = lax.rsqrt(variance + 1e-5)
    return ((wide * factor - mean * factor) * gain + bias).astype(x.dtype)
