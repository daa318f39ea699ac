"""JAX's example matmul for TPUs. It runs on a CPU."""

import jax.numpy as jnp
from jax.experimental.pallas.ops.tpu.matmul import matmul

ARGS = {"x": "m k", "y": "k n"}
OPTIONS = {"block_shape": [(8, 128), (128, 128)], "block_k": [128, 256]}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"m": {"multiple": 8}}, "multiple": 128}


def kernel(x, y, **blocks):
    return matmul(x, y, **blocks)


def reference(x, y):
    return jnp.dot(x, y, preferred_element_type=jnp.float32).astype(x.dtype)
