"""JAX's Mosaic GPU matmul, which adds a third matrix. It needs an H100 or H200, and `--backend gpu`."""

import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu.hopper_matmul_mgpu import MatmulDimension, TuningConfig, matmul

ARGS = {"a": "m k", "b": "k n", "c": "m n"}
OPTIONS = {
    "tile_m": [64, 128],
    "tile_n": [64, 128],
    "tile_k": [64, 128],
    "max_concurrent_steps": [2, 4],
    "grid_tile_width": [1, 3],
    "wg_dimension": list(MatmulDimension),
    "cluster_dimension": [None, *MatmulDimension],
}
DOMAIN = {"dtypes": ["float16", "bfloat16"], "sizes": {name: {"multiple": f"tile_{name}"} for name in "mnk"}}


def kernel(a, b, c, **config):
    return matmul(a, b, c, TuningConfig(**config))


def reference(a, b, c):
    return (jnp.dot(a, b, preferred_element_type=jnp.float32) + c).astype(c.dtype)
