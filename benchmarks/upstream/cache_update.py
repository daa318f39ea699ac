import jax.numpy as jnp
from _revision import load

kernel = load(
    "tpu-inference", "tpu_inference/kernels/ragged_paged_attention/v2/ragged_kv_cache_update.py"
).kv_cache_update
shipped = load("tpu-inference", "tests/kernels/ragged_kv_cache_update_v2_test.py", "kv_cache_update_ref")
ARGS = {"new": "s*page_size 2 128", "cache": "(s+2)*page_size 2 128", "n": {"shape": "s", "lengths": "page_size"}}
ARGS["pages"] = {"shape": "s", "indexes": "s+2", "order": "distinct"}
OPTIONS = {"page_size": [4, 16], "num_slices_per_block": [1, 4]}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"s": {"multiple": "num_slices_per_block", "max": 8}}}


def prepare(new, cache, n, pages, *, page_size):
    return new, jnp.stack([(pages + 1) * page_size - n, n.cumsum() - n, n]), cache, jnp.array([len(n)])


def reference(new, slices, cache, count):
    return shipped(new, slices, cache)
