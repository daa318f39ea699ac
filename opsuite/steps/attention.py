"""`dot_product_attention` as a step, and the steps that give its derivative."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from opsuite.program.dtypes import F32
from opsuite.program.enclosure import FRACTION, Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.places import coordinates_of, places_of
from opsuite.program.promises import Promise
from opsuite.program.sampling import Sampler
from opsuite.program.step import Composite, Step, call
from opsuite.program.types import Shape, Type
from opsuite.steps.arithmetic import Unchanged
from opsuite.steps.attending import Softmax, attended, promise_for, rounding
from opsuite.steps.bitwise import And
from opsuite.steps.conversions import Convert
from opsuite.steps.dot import DotGeneral
from opsuite.steps.moves import Broadcast, Transpose, reshaped
from opsuite.steps.reductions import Reduce
from opsuite.steps.terms import Term

Extra = Literal["bias", "mask", "query_seq_lengths", "key_value_seq_lengths"]
Implementation = Literal["xla", "cudnn"]
_SWAP = Transpose((0, 1, 3, 2, 4))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Attention(Composite):
    """softmax(scale Q K' + bias) V, over the keys that each query may see. Its `extras` follow those three."""

    extras: tuple[Extra, ...] = ()
    scale: float | None = None
    causal: bool = False
    window: tuple[int, ...] = ()
    """One number for both sides, or the left and the right."""
    residual: bool = False
    implementation: Implementation | None = None
    encloses_itself = True

    def infer(self, *operands: Type) -> Type | tuple[Type, ...]:
        query = operands[0]
        return (query, query.with_shape(query.shape[:-1])) if self.residual else query

    def factor(self, query: Type) -> float:
        return query.shape[-1] ** -0.5 if self.scale is None else self.scale

    @property
    def reach(self) -> tuple[float, float]:
        """How far before and after its own position a query sees."""
        left, right = (self.window[0], self.window[-1]) if self.window else (math.inf, math.inf)
        return left, 0 if self.causal else right

    def softmax(self, at: Site, query: Enclosure, key: Enclosure, *extras: Enclosure) -> Softmax:
        scale = self.factor(at.node.operands[0].type)
        return Softmax(at, query, key, scale, self.reach, **dict(zip(self.extras, extras)))

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        unbatched = at.node.operands[0].type.rank == 3
        query, key, value = (_with_batch(x) if unbatched else x for x in operands[:3])
        results = attended(self.softmax(at, query, key, *operands[3:]), value)[: 1 + self.residual]
        return [x.moved(lambda array: array[0]) if unbatched else x for x in results]

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        """Attention with one sequence for each wanted head of the keys. A mask says what its wanted queries see."""
        query, key, value, *rest = node.operands
        extras = dict(zip(self.extras, rest))
        query_shape = (1, *query.type.shape)[-4:]
        key_shape = (1, *key.type.shape)[-4:]
        heads, channels = query_shape[2:]
        keys, key_heads = key_shape[1:3]
        group = heads // key_heads
        is_residual = node is not node.results[0]
        at = coordinates_of(places * channels if is_residual else places, query_shape)
        pairs, pair_of = np.unique(at[0] * key_heads + at[2] // group, return_inverse=True)
        rows, row_of = np.unique(at[1] * group + at[2] % group, return_inverse=True)
        sampler.spend(pairs.size * keys * (2 * channels + rows.size))

        # These broadcast to [pair, 1, row, key], as logits do.
        sequence, key_head = np.divmod(pairs.reshape(-1, 1, 1, 1), key_heads)
        position, member = np.divmod(rows[:, None], group)
        logits = [sequence, key_head * group + member, position, np.arange(keys)]
        channel = np.arange(channels)
        query_places = places_of([sequence, position, logits[1], channel], query_shape).swapaxes(1, 2)
        key_places = places_of([sequence, np.arange(keys)[:, None], key_head, channel], key_shape).swapaxes(1, 2)
        small = _sampled_extras(sampler, extras, logits, self.reach)
        step = self.replace(extras=tuple(small), scale=self.factor(query.type), causal=False, window=())
        operands = sampler.at(query, query_places), sampler.at(key, key_places), sampler.at(value, key_places)
        results = sampler.apply(step, *operands, *small.values()).results
        picks = (pair_of * rows.size + row_of).reshape(places.shape)
        if is_residual:
            return sampler.picked(picks, results[1])
        return sampler.picked(picks * channels + at[3], results[0])

    def expand(self, program: Program, *operands: Node) -> Sequence[Node]:
        query, key, value = (reshaped(program, x, (1, *x.type.shape)[-4:]) for x in operands[:3])
        slack = Slack(query.type.dtype)
        dtype = query.type.dtype
        weights, log_sum = program.apply(Probabilities(self), query, key, *operands[3:]).results
        mixing = DotGeneral.of((((4,), (1,)), ((0, 1), (0, 2))))
        mixed = program.apply(mixing, program.apply(slack, weights), program.apply(Convert("float32"), value))
        results = program.apply(Transpose((0, 2, 1, 3, 4)), mixed), log_sum
        shapes = operands[0].type.shape, operands[0].type.shape[:-1]
        stored = (program.apply(slack, reshaped(program, x, shape)) for x, shape in zip(results, shapes))
        return [program.apply(Convert(dtype), x) for x in stored][: 1 + self.residual]

    def is_data(self, slot: int) -> bool:
        return slot < 3 or self.extras[slot - 3] == "bias"

    def is_trivially_zero(self, *zeros: bool) -> bool:
        return zeros[2] and not self.residual

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * operands[1].shape[-3]

    def call(self, *operands: str) -> str:
        return call(
            "ops.nn.dot_product_attention",
            *operands[:3],
            **dict(zip(self.extras, operands[3:])),
            scale=self.scale,
            is_causal=self.causal or None,
            local_window_size=self.window if self.window[1:] else next(iter(self.window), None),
            implementation=self.implementation and repr(self.implementation),
            return_residual=self.residual or None,
        )


def _sampled_extras(
    sampler: Sampler, extras: Mapping[Extra, Node], logits: Sequence[np.ndarray], reach: tuple[float, float]
) -> dict[Extra, Node]:
    """For the logits at these coordinates, whose queries are in order."""
    sequence, head, query, key = logits
    shape = np.broadcast_shapes(head.shape, key.shape)

    def at_logits(node: Node) -> Node:
        coordinates = [at % size for at, size in zip(logits, node.type.shape)]
        return sampler.at(node, np.broadcast_to(places_of(coordinates, node.type.shape), shape))

    visible = (query - reach[0] <= key) & (key <= query + reach[1])
    if "key_value_seq_lengths" in extras:
        visible = visible & (key < sampler.values(extras["key_value_seq_lengths"])[sequence])
    small: dict[Extra, Node] = {"mask": sampler.known(np.broadcast_to(visible, shape), "bool")}
    if "mask" in extras:
        small["mask"] = sampler.apply(And(), small["mask"], at_logits(extras["mask"]))
    if "bias" in extras:
        small["bias"] = at_logits(extras["bias"])
    if "query_seq_lengths" in extras:
        is_inside = query < sampler.values(extras["query_seq_lengths"])[sequence]
        small["query_seq_lengths"] = sampler.known(is_inside.sum((1, 2, 3)), "int32")
    return small


def _with_batch(x: Enclosure) -> Enclosure:
    moved = x.moved(lambda array: array[None])
    return dataclasses.replace(moved, summed=None if x.summed is None else x.summed[None])


@dataclasses.dataclass(frozen=True)
class Probabilities(Step):
    """The softmax as [batch, key head, query, head in its group, key], and the log of its sum as [batch, query, head].

    Its operands are those of `attention` without the values.
    """

    attention: Attention

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        (batch, queries, heads, _), (_, keys, key_heads, _) = (x.shape for x in operands[:2])
        shapes = (batch, key_heads, queries, heads // key_heads, keys), (batch, queries, heads)
        return tuple(Type(shape, "float32") for shape in shapes)

    def is_data(self, slot: int) -> bool:
        return self.attention.is_data(slot + (slot > 1))

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        softmax = self.attention.softmax(at, *operands)
        (weights, error) = np.zeros((2, *softmax.shape))
        (log_sum, log_sum_error) = np.zeros((2, *softmax.shape[:3]))
        for band in softmax.bands():
            weights[:, :, band.queries, band.keys] = band.weights
            error[:, :, band.queries, band.keys] = band.error
            error[:, :, band.queries] += np.where(band.open, np.inf, 0)
            log_sum[:, :, band.queries] = band.log_sum
            log_sum_error[:, :, band.queries] = band.log_sum_error
        error += np.where(weights < 2 * F32.tiny, weights, 0)  # Flushed to zero.
        grouped = _swapped(at.node.results[0].type.shape)
        return [
            Enclosure(weights, "float32", FRACTION, error).moved(lambda x: _SWAP.evaluate(x.reshape(grouped))),
            Enclosure(log_sum, "float32", FRACTION, log_sum_error).moved(lambda x: x.swapaxes(1, 2)),
        ]

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        if node is not node.results[0]:
            return None
        logits = self._of_logits(program, node, slot, tangent)
        weights = Term(program, node)
        mean = program.apply(Reduce((4,)), (weights * logits).node)
        return (weights * (logits - Term(program, program.apply(Broadcast(node.type.shape, (0, 1, 2, 3)), mean)))).node

    def _of_logits(self, program: Program, node: Node, slot: int, tangent: Node) -> Term:
        slack = Slack(node.operands[0].type.dtype)
        shape = node.type.shape
        varied = program.apply(slack, program.apply(Convert("float32"), tangent))
        if slot == 2:
            batch, key_heads, queries, group, keys = shape
            spread = program.apply(Broadcast((batch, key_heads * group, queries, keys), (0, 1, 2, 3)), varied)
            return Term(program, program.apply(slack, program.apply(_SWAP, reshaped(program, spread, _swapped(shape)))))
        query, key = (varied if i == slot else program.apply(Convert("float32"), node.operands[i]) for i in (0, 1))
        query = reshaped(program, query, (*query.type.shape[:2], shape[1], shape[3], query.type.shape[3]))
        products = program.apply(DotGeneral.of((((4,), (3,)), ((0, 2), (0, 2)))), query, key)
        return Term(program, program.apply(slack, products)) * self.attention.factor(node.operands[0].type)

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * operands[0].shape[3]

    def call(self, *operands: str) -> str:
        raise NotImplementedError("JAX derives its own derivatives")


def _swapped(shape: Shape) -> Shape:
    """With the heads of a group before the queries."""
    return shape[0], shape[1], shape[3], shape[2], shape[4]


@dataclasses.dataclass(frozen=True)
class Slack(Unchanged):
    """A place where attention on operands of `dtype` may round, in the forward or in the backward pass.

    The error is a share of the magnitude even where the value would be exact, since a flash kernel gets the same
    numbers from others that it has rounded.
    """

    dtype: str
    algebra = "sum"
    only_rounds = True

    def rounded(self, at: Site, formats: Promise, operands: list[Enclosure], value: np.ndarray) -> Enclosure:
        (x,) = operands
        format = promise_for(at.walk.device, self.dtype, at.walk.sharded).operands
        most = x.magnitude + x.radius
        flushed = np.where(abs(value) - x.radius < format.tiny, np.minimum(most, format.tiny), 0)
        error = np.where(most > format.largest, np.inf, x.radius + rounding(at, format) * most + flushed)
        return Enclosure(value, at.dtype, FRACTION, error, x.magnitude)


class StopGradient(Unchanged):
    """Its operand, through which no derivative flows."""

    function = "stop_gradient"

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        return None

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        return None
