"""JAX's grouped matmul for TPUs with its gradients. It runs on a CPU."""

import jax.numpy as jnp
from jax import lax
from jax.experimental.pallas.ops.tpu.megablox import gmm

ARGS = {"x": "m k", "w": "g k n", "sizes": {"shape": "g", "partitions": "m"}}
OPTIONS = {"tiling": [(8, 128, 128), (32, 128, 256), (128, 256, 128)]}
GRADIENTS = ["x", "w"]
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"m": {"multiple": "tiling[0]"}, "g": {"max": 9}}}


def kernel(x, w, sizes, *, tiling):
    return gmm(x, w, sizes, x.dtype, tiling)


def reference(x, w, sizes):
    return lax.ragged_dot(x, w, sizes, preferred_element_type=jnp.float32).astype(x.dtype)
