"""JAX's Mosaic GPU attention with grouped heads and gradients. It needs an H100 or H200, and `--backend gpu`."""

import jax
from jax.experimental.pallas.ops.gpu.attention_mgpu import TuningConfig, attention

ARGS = {"q": "b t h*group d", "k": "b s h d", "v": "b s h d"}
OPTIONS = {"block_q": [64, 128], "block_kv": [64, 128], "max_concurrent_steps": [2, 4]}
GRADIENTS = ["q", "k", "v"]
SIZES = {"t": {"multiple": "2*block_q"}, "s": {"multiple": "block_kv"}, "d": [64, 128]}
DOMAIN = {"dtypes": ["float16", "bfloat16"], "sizes": SIZES | dict.fromkeys(["b", "h", "group"], [1, 2])}


def kernel(q, k, v, **config):
    return attention(q, k, v, TuningConfig(**config, block_q_dkv=64, block_kv_dkv=64, block_q_dq=64, block_kv_dq=64))


def reference(q, k, v):
    return jax.nn.dot_product_attention(*(x.astype("float32") for x in (q, k, v)), scale=1).astype(q.dtype)
