"""Screens attention whose queries are all alike.

Each key then has one weight, so the result is a weighted mean over a range of keys, which running sums give. Its
bound is much the same share of every element's magnitude, so the suspect is the element that is furthest off by that.
"""

import numpy as np

from opsuite.oracle.screening.base import ResultStream, Screened, place_in
from opsuite.oracle.views import Repeating, View, Views
from opsuite.program.graph import Node
from opsuite.program.streams import PIECE, pieces, whole
from opsuite.steps.attention import Attention

# One head of the keys is held whole.
_MOST_OF_A_HEAD = 1 << 25
_TINY = np.float32(1e-30)


def by_means(views: Views, node: Node, result: ResultStream) -> Screened | None:
    step = node.step
    if not isinstance(step, Attention) or node is not node.results[0] or node.type.rank != 4:
        return None
    operands = [view for x in node.operands if (view := views.of(x)) and not view.table.doubtful]
    if len(operands) < len(node.operands) or not _is_plain(step, node, operands):
        return None
    key, value = (Repeating(view.table.value, view.layout) for view in operands[1:3])
    batch, queries, heads, channels = node.type.shape
    keys, key_heads = key.shape[1:3]
    group = heads // key_heads
    if keys * channels > _MOST_OF_A_HEAD:
        return None
    factor = step.factor(node.type) * operands[0].table.value[0]
    first = np.clip(np.arange(queries) - step.reach[0], 0, keys).astype(int)
    end = np.clip(np.arange(queries) + step.reach[1] + 1, 0, keys).astype(int)

    suspect = 0
    furthest = 0.0
    for sequences, pairs in pieces((range(batch), range(key_heads)), max(1, PIECE // (keys * channels))):
        of_keys = sequences, range(keys), pairs, range(channels)
        logits = factor * key.read(of_keys).sum(-1, keepdims=True)
        weights = np.exp(logits - logits.max(1, keepdims=True))
        terms = weights * value.read(of_keys)
        running = [_running(array) for array in (weights, terms, abs(terms))]
        row = len(sequences) * len(pairs) * group * channels
        for (rows,) in pieces(whole((queries,)), max(1, 4 * PIECE // row)):
            total, mean, size = (sums[:, end[rows]] - sums[:, first[rows]] for sums in running)
            box = sequences, rows, range(pairs.start * group, pairs.stop * group), range(channels)
            actual = result.read(box).astype(np.float32).reshape(*mean.shape[:3], group, channels)
            off = abs(actual - _per_head(mean / total)) / (_per_head(size / total) + _TINY)
            off[np.isnan(off)] = np.inf
            off[:, first[rows] >= end[rows]] = 0  # Nothing is promised for a query that sees no key.
            if off.max() > furthest:
                furthest = off.max()
                suspect = place_in(box, int(off.argmax()), node.type.shape)
    return Screened(suspect)


def _is_plain(step: Attention, node: Node, operands: list[View]) -> bool:
    """Whether the queries are alike, and nothing but their positions says which keys they see."""
    query, _, _, *extras = (view.table.value for view in operands)
    neutral = {
        "bias": 0,
        "mask": 1,
        "query_seq_lengths": node.type.shape[1],
        "key_value_seq_lengths": node.operands[1].type.shape[1],
    }
    return bool((query == query[0]).all()) and all((x == neutral[name]).all() for name, x in zip(step.extras, extras))


def _running(array: np.ndarray) -> np.ndarray:
    """The sum over the keys before each key, and over all."""
    return np.concatenate([np.zeros_like(array[:, :1]), np.cumsum(array, 1)], 1)


def _per_head(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32)[:, :, :, None]
