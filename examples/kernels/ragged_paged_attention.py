"""JAX's ragged paged attention for TPUs, against the reference that it ships with. It runs on a CPU."""

import jax.numpy as jnp
from jax.experimental.pallas.ops.tpu import ragged_paged_attention as shipped

kernel, reference = shipped.ragged_paged_attention, shipped.ref_ragged_paged_attention
ARGS = {"q": "t h*g 128", "pages": "b*p+1 4 2*h 128", "past": {"shape": "b", "lengths": "4*p", "min": 0}}
ARGS |= {"table": {"shape": "b p", "indexes": "b*p+1", "order": "distinct"}, "new": {"shape": "b", "partitions": "t-b"}}
OPTIONS = {"num_kv_pages_per_block": [1, 2], "num_queries_per_block": [8], "sliding_window": [None, 3]}
SIZES = {"b": [1, 2, 3], "h": [1, 2], "g": [1, 2], "p": [3, 4, 5], "t": {"min": 4, "max": 12}}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": SIZES}


def prepare(q, pages, past, table, new):  # Each sequence has a query, and at least as many keys as queries.
    return q / 8, pages, jnp.maximum(past, new + 1), table, jnp.pad((new + 1).cumsum(), (1, 0)), jnp.array([len(new)])
