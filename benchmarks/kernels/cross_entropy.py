"""Cross entropy with an online sum of exponentials, which returns that sum's logarithm too."""

import jax
import jax.numpy as jnp
from _tiles import F32, PLANTED, tiles_of
from jax import lax

MISTAKE = "the exponentials are shifted by the first tile's maximum, and overflow in a later one"
ARGS = {"logits": "m v", "labels": {"shape": "m", "indexes": "v"}}
OPTIONS = {"tile": [8, 128]}
DOMAIN = {"dtypes": ["float32", "float16"]}
USUAL = [({"m": 32, "v": 1024}, {"tile": 128}), ({"m": 8, "v": 1000}, {"tile": 128})]
SMALLEST = {"v": 9, "tile": 8}


def reference(logits, labels):
    log_sum = jax.nn.logsumexp(logits.astype(F32), 1)
    return log_sum - jnp.take_along_axis(logits, labels[:, None], 1)[:, 0], log_sum


def kernel(logits, labels, *, tile):
    def visit(carried, block):
        top, total = carried
        new = top if PLANTED else jnp.maximum(top, block.max(1))
        return (new, total * jnp.exp(top - new) + jnp.exp(block - new[:, None]).sum(1)), None

    blocks = tiles_of(logits.astype(F32), 1, tile, -jnp.inf)
    (top, total), _ = lax.scan(visit, (blocks[0].max(1), jnp.zeros(len(logits))), blocks)
    chosen = jnp.where(jnp.arange(logits.shape[1]) == labels[:, None], logits, 0).sum(1, F32)
    return (top - chosen) + jnp.log(total), top + jnp.log(total)
