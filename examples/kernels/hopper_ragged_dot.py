"""JAX's Mosaic GPU ragged dot. It needs an H100 or H200, and `--backend gpu`."""

import jax.numpy as jnp
from jax import lax
from jax.experimental.pallas.ops.gpu.ragged_dot_mgpu import ragged_dot

ARGS = {"x": "m k", "w": "g k n", "sizes": {"shape": "g", "partitions": "m"}}
OPTIONS = {
    "block_m": [64, 128, 192],
    "block_n": [64, 128],
    "block_k": [64, 128],
    "max_concurrent_steps": [2, 4],
    "grid_block_n": [1, 2, 3],
}
DOMAIN = {
    "dtypes": ["float16", "bfloat16"],
    "sizes": {"k": {"multiple": "block_k"}, "n": {"multiple": 64}, "g": {"max": 9}},
}


def kernel(x, w, sizes, **blocks):
    return ragged_dot(x, w, group_sizes=sizes, **blocks)


def reference(x, w, sizes):
    return lax.ragged_dot(x, w, sizes, preferred_element_type=jnp.float32).astype(x.dtype)
