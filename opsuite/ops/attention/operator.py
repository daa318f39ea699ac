"""Attention: its features, its corners and its record."""

import dataclasses
from typing import Any

from opsuite.ops.attention.geometry import Attention
from opsuite.ops.base import CONTEXTS, LONG, Example, Operator
from opsuite.program.features import Feature, extent, of_sizes


def _is_broadcast(a: Attention, axes: str | None) -> bool:
    return any(letter == "1" and size > 1 for letter, size in zip(axes or "", a.logits_shape))


def _ways_to_hide(a: Attention) -> int:
    return sum(map(bool, (a.mask, a.causal, a.window, a.query_lengths or a.key_lengths)))


FEATURES = (
    Feature("rank", "The highest rank.", lambda a: 4 - a.unbatched, int),
    Feature("unbatched", "The operands have no batch axis.", lambda a: a.unbatched),
    Feature("batch", "The size of the batch.", lambda a: a.batch, int),
    Feature("heads", "The number of heads of the queries.", lambda a: a.heads, int),
    Feature("key_heads", "The number of heads of the keys and values.", lambda a: a.key_heads, int),
    Feature(
        "grouped_query", "Each of several key heads serves several heads.", lambda a: min(a.group, a.key_heads) > 1
    ),
    Feature("multi_query", "One key head serves several heads.", lambda a: a.group > a.key_heads == 1),
    Feature("biased", "There is a bias.", lambda a: a.bias),
    Feature("broadcast_bias", "The bias is broadcast.", lambda a: _is_broadcast(a, a.bias)),
    Feature("float32_bias", "The bias is float32, whatever the operands are.", lambda a: a.float32_bias),
    Feature("masked", "There is a mask.", lambda a: a.mask),
    Feature("broadcast_mask", "The mask is broadcast.", lambda a: _is_broadcast(a, a.mask)),
    Feature("causal", "No query sees a later key.", lambda a: a.causal),
    Feature("local_window", "There is a local window.", lambda a: a.window),
    Feature("asymmetric_window", "The window's two sides differ.", lambda a: len(set(a.window)) > 1),
    Feature("zero_window", "A side of the window is 0.", lambda a: 0 in a.window),
    Feature("window_left", "How far back the window reaches.", lambda a: a.window[0] if a.window else None, int),
    Feature("window_right", "How far ahead the window reaches.", lambda a: a.window[-1] if a.window else None, int),
    Feature("query_lengths", "Each sequence has its own number of queries.", lambda a: a.query_lengths),
    Feature("key_lengths", "Each sequence has its own number of keys.", lambda a: a.key_lengths),
    Feature("combined_masks", "Keys are hidden in several ways at once.", lambda a: _ways_to_hide(a) > 1),
    Feature("own_scale", "The scale is given.", lambda a: a.scale is not None),
    Feature("zero_scale", "The scale is 0.", lambda a: a.scale == 0),
    Feature("negative_scale", "The scale is negative.", lambda a: (a.scale or 0) < 0),
    Feature("residual", "The log of each softmax's sum is returned too.", lambda a: a.residual),
    Feature("decoding", "One query attends to several keys.", lambda a: a.keys > a.queries == 1),
    Feature("more_keys", "There are more keys than queries.", lambda a: a.keys > a.queries),
    Feature("more_queries", "There are more queries than keys.", lambda a: a.queries > a.keys),
    Feature("implementation", "The implementation.", lambda a: a.implementation or "xla", str, ("xla", "cudnn")),
    *extent("queries", "The number of queries.", lambda a: a.queries),
    *extent("keys", "The number of keys.", lambda a: a.keys),
    *extent("head_dim", "The size of a head.", lambda a: a.head_dim),
    *of_sizes(lambda a: (*a.logits_shape, a.head_dim)),
)


def _attention(**fields: Any) -> Attention:
    return dataclasses.replace(Attention(batch=2, queries=6, keys=6, key_heads=2, head_dim=8), **fields)


def _examples() -> dict[str, Example]:
    return {
        "grouped_query": (_attention(group=3), "bfloat16"),
        "multi_query": _attention(key_heads=1, group=4),
        "biased": _attention(bias="BNTS"),
        "broadcast_bias": (_attention(bias="1N1S", group=2), "float16"),
        "masked": _attention(mask="BNTS"),
        "broadcast_mask": (_attention(mask="B11S"), "bfloat16"),
        "causal": (_attention(causal=True), "bfloat16"),
        "local_window": _attention(window=(2,)),
        "asymmetric_window": _attention(window=(3, 1)),
        "zero_window": _attention(window=(0, 0)),
        "query_lengths": _attention(query_lengths=True),
        "key_lengths": _attention(key_lengths=True),
        "combined_masks": (_attention(mask="B1TS", causal=True, window=(3, 3), key_lengths=True), "bfloat16"),
        "own_scale": _attention(scale=0.3),
        "residual": _attention(residual=True, causal=True),
        "decoding": _attention(queries=1, keys=40, key_lengths=True),
        "more_keys": _attention(keys=9, causal=True),
        "more_queries": _attention(queries=9, causal=True),
        "unbatched": _attention(batch=1, unbatched=True),
        "empty": _attention(batch=0),
        "ragged_tile": (_attention(queries=129, keys=129, head_dim=24, causal=True), "bfloat16"),
        "long_axis": _attention(batch=1, queries=2, keys=LONG, key_heads=1),
    }


OPERATOR = Operator(
    geometry=Attention,
    features=FEATURES,
    examples=_examples,
    share=6,
    functions=("dot_product_attention",),
    calls=("nn.dot_product_attention",),
    contexts=tuple(kind for kind in CONTEXTS if kind not in ("precision", "doors")),
    special_fills=False,
)
