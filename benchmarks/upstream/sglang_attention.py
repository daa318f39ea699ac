import jax.numpy as jnp
from _revision import load

shipped = load("sglang-jax", "python/sgl_jax/srt/kernels/ragged_paged_attention/ragged_paged_attention.py")
ARGS = {"q": "t g 128", "k": "t 1 128", "v": "t 1 128"}
OPTIONS = {"xai_temperature_len": [None, 4]}
DOMAIN = {"sizes": {"t": [8, 16, 24], "g": [1, 2, 4]}}


def kernel(q, k, v, **options):  # One sequence, all of it new.
    t, cache = len(q), jnp.zeros((len(q) // 8, 8, 2, 128))
    lengths = map(jnp.array, ([t], range(t // 8), [0, t], [0, t], [0, 0, 1]))
    blocks = {"num_kv_pages_per_block": 1, "num_queries_per_block": 8, "vmem_limit_bytes": 1 << 26}
    return shipped.ragged_paged_attention(q / 8, k, v, cache, *lengths, None, **blocks, **options)[0]


def reference(q, k, v, *, xai_temperature_len):
    t, (k, v) = len(q), (x.reshape(-1, 8, 1, 128) for x in (k, v))
    lengths = [t], jnp.arange(t // 8)[None], [0, t], [1]
    return shipped.ref_ragged_paged_attention(q / 8, k, v, *lengths, xai_temperature_len=xai_temperature_len)
