"""A matmul of fp8 blocks with e8m0 scales, which scales each block's sum."""

import jax.numpy as jnp
from _tiles import F32, PLANTED, dot, tiles_of
from jax import lax

MISTAKE = "every block of a tile takes the scale of the tile's first"
ARGS = {
    "x": {"shape": "m k", "dtype": "float8_e4m3fn"},
    "scales": {"shape": "m k//32", "dtype": "float8_e8m0fnu"},
    "w": "k n",
}
OPTIONS = {"tile": [32, 64, 128]}
DOMAIN = {"dtypes": ["bfloat16", "float32"]}
USUAL = [({"m": 128, "k": 256, "n": 128}, {"tile": 128})]
SMALLEST = {"k": 64, "tile": 64}


def reference(x, scales, w):
    return (x.astype(F32) * jnp.repeat(scales.astype(F32), 32, 1)) @ w.astype(F32)


def kernel(x, scales, w, *, tile):
    def visit(total, each):
        a, factors, b = each
        sums = dot(tiles_of(a, 1, 32), tiles_of(b, 0, 32))
        return total + (sums * (factors[:, :1] if PLANTED else factors).T[..., None]).sum(0), None

    tiles = tiles_of(x.astype(w.dtype), 1, tile), tiles_of(scales.astype(F32), 1, tile // 32), tiles_of(w, 0, tile)
    return lax.scan(visit, jnp.zeros((len(x), w.shape[1])), tiles)[0]
