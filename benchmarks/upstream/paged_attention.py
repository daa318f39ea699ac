import jax.numpy as jnp
from _revision import load
from jax.experimental.pallas import tpu
from jax.experimental.pallas.ops.tpu.paged_attention.util import grouped_query_attention_reference

tpu.set_tpu_interpret_mode(tpu.InterpretParams(detect_races=True, num_cores_or_threads=2, vector_clock_size=512))
kernel = load("jax", "jax/experimental/pallas/ops/tpu/paged_attention/paged_attention_kernel.py").paged_attention
ARGS = {"q": "b h*g 128", "k": "h b*p 4 128", "v": "h b*p 4 128", "lengths": {"shape": "b", "lengths": "4*p", "min": 0}}
ARGS["table"] = {"shape": "b p", "indexes": "b*p", "order": "distinct"}
OPTIONS = {"pages_per_compute_block": [1, 2], "megacore_mode": [None, "batch"]}
DOMAIN = {"dtypes": ["bfloat16"], "sizes": {"b": [2, 4], "h": [1, 2], "g": [1, 8], "p": [2, 4]}}


def reference(q, k, v, lengths, table):  # An empty sequence gives zeros.
    k, v = (pages[:, table].swapaxes(0, 1).reshape(len(q), len(pages), -1, 128) for pages in (k, v))
    return jnp.where(lengths[:, None, None] > 0, grouped_query_attention_reference(q, k, v, lengths), 0)
