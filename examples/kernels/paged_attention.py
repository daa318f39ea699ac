"""JAX's paged attention for TPUs, against the reference that it ships with. It runs on a CPU."""

from jax.experimental.pallas.ops.tpu.paged_attention import paged_attention, util

kernel = paged_attention
ARGS = {"q": "b h*g 128", "k": "h b*p 4 128", "v": "h b*p 4 128", "lengths": {"shape": "b", "lengths": "4*p"}}
ARGS["table"] = {"shape": "b p", "indexes": "b*p", "order": "distinct"}
OPTIONS = {"pages_per_compute_block": [1, 2], "inline_seq_dim": [True, False], "attn_logits_soft_cap": [None, 5.0]}
DOMAIN = {"dtypes": ["bfloat16"], "sizes": {"b": [1, 2, 3], "h": [1, 2], "g": [1, 2, 8], "p": [2, 4]}}


def reference(q, k, v, lengths, table, *, attn_logits_soft_cap):
    k, v = (pages[:, table].swapaxes(0, 1).reshape(len(q), len(pages), -1, 128) for pages in (k, v))
    return util.grouped_query_attention_reference(q, k, v, lengths, attn_logits_soft_cap)
