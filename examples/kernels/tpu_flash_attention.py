"""JAX's causal flash attention for TPUs with its gradients. It runs on a CPU."""

import dataclasses

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.tpu.flash_attention import BlockSizes, flash_attention

ARGS = {"q": "b h t d", "k": "b h s d", "v": "b h s d"}
OPTIONS = {"block_q": [128, 256], "block_k_major": [128, 256]}
GRADIENTS = ["q", "k", "v"]
SIZES = {"b": [1, 2], "h": [1, 2], "d": [8, 64, 128], "t": {"multiple": "block_q"}, "s": {"multiple": "block_k_major"}}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": SIZES}


def kernel(q, k, v, **blocks):
    sizes = dataclasses.replace(BlockSizes.get_default(*[None] * 5), **blocks)
    return flash_attention(q, k, v, causal=True, sm_scale=0.3, block_sizes=sizes)


def reference(q, k, v):
    logits = 0.3 * jnp.einsum("bhtd,bhsd->bhts", q, k, preferred_element_type=jnp.float32)
    weights = jax.nn.softmax(logits, where=jnp.tri(*logits.shape[2:], dtype=bool))
    return (weights @ v.astype(jnp.float32)).astype(q.dtype)
