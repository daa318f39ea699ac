import os

import jax.numpy as jnp
from _revision import load

APART = os.environ["OPSUITE_REVISION"].startswith("eff612a3b6")  # Keys and values were two arrays then.
shipped = load("jax", f"jax/experimental/pallas/ops/tpu/ragged_paged_attention{'' if APART else '/kernel'}.py")
kernel, reference = shipped.ragged_paged_attention, shipped.ref_ragged_paged_attention
PAGES = {"shape": "b*p+1 4 h 128", "unused": "finite" if APART else "nan"}  # NaN was dealt with only later.
ARGS = {"q": "t h*g 128", "k_pages": PAGES, "v_pages": PAGES, "past": {"shape": "b", "lengths": "4*p"}}
ARGS |= {"table": {"shape": "b p", "indexes": "b*p+1", "order": "distinct"}, "new": {"shape": "b", "partitions": "t-b"}}
OPTIONS = {"num_kv_pages_per_block": [1, 2], "num_queries_per_block": [8]}
DOMAIN = {"sizes": {"b": [1, 2, 3], "h": [1, 2], "g": [1, 2], "p": [4, 5, 6], "t": [8, 16]}}


def prepare(q, k_pages, v_pages, past, table, new):
    caches = [k_pages, v_pages] if APART else [jnp.concatenate([k_pages, v_pages], 2)]
    return q / 8, *caches, jnp.maximum(past, new + 1), table, jnp.pad((new + 1).cumsum(), (1, 0)), jnp.array([len(new)])
