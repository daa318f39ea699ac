"""Sorting, and the greatest few."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from opsuite.errors import CaseError, require
from opsuite.program.block import Block
from opsuite.program.edits import axes_of
from opsuite.program.enclosure import Enclosure, monotone
from opsuite.program.evaluation import Evaluation, Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Move
from opsuite.program.outside import ORDERED, REAL, Draft, Operation
from opsuite.program.promises import Device
from opsuite.program.step import Step, call, listed
from opsuite.program.types import Type
from opsuite.steps.comparisons import undecided
from opsuite.steps.moves import Iota, Reverse, check_axes
from opsuite.steps.reductions import widened


def _close(keys: Enclosure, axis: int) -> np.ndarray:
    """Of keys in order: the lines in which rounding could change that order."""
    if not keys.doubtful:
        return np.zeros((), bool)
    row = keys.moved(lambda a: np.moveaxis(a, axis, -1))
    near = undecided(row.moved(lambda a: a[..., 1:]), row.moved(lambda a: a[..., :-1]))
    return np.expand_dims(np.any(near | np.isinf(row.radius[..., 1:]), -1), axis)


@dataclasses.dataclass(frozen=True)
class TakeAlong(Move):
    """For derivatives: the elements at the given indices along one axis."""

    axis: int

    def infer(self, *operands: Type) -> Type:
        return operands[0].with_shape(operands[1].shape)

    def is_data(self, slot: int) -> bool:
        return slot == 0

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.take_along_axis(operands[0], operands[1], self.axis)

    def call(self, *operands: str) -> str:
        return call("jnp.take_along_axis", *operands, self.axis)


@dataclasses.dataclass(frozen=True)
class Sort(Step):
    """Sorts its operands together by the first few. -0 equals +0."""

    axis: int = dataclasses.field(metadata=axes_of(0))
    keys: int = 1
    stable: bool = True
    nan_last: bool = True
    """As JAX has it. Otherwise nothing is promised of a line with NaN."""
    kind = "sort"
    weight = 5
    inverses = ("slice", "reverse", "gather")

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        check_axes([self.axis], operands[0].rank)
        require(0 < self.keys <= len(operands) and len({x.shape for x in operands}) == 1, "its operands must agree")
        return operands

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        order = np.lexsort([x.numbers for x in operands[: self.keys]][::-1], self.axis)
        results = [x.moved(lambda a: np.take_along_axis(a, order, self.axis)) for x in operands]
        keys = results[: self.keys]
        unsure = np.zeros(order.shape, bool)
        nan_last = self.nan_last and at.walk.device.assumptions.nan_order == "last"
        for key in keys:
            unsure |= _close(key, self.axis) if key is keys[0] else np.any(key.radius > 0, self.axis, keepdims=True)
            if not key.finite and (not nan_last or key.value.dtype.kind == "c"):
                unsure |= np.isnan(key.value).any(self.axis, keepdims=True)
        tied = np.zeros(order.shape, bool)
        if not (self.stable and self.nan_last) and order.size:
            # A foreign comparator may also tell -0 from +0.
            after = [(key.value, np.roll(key.value, -1, self.axis)) for key in keys]
            same = np.all([((a == b) | (a != a) & (b != b)) for a, b in after], 0)
            same &= not self.stable or keys[0].value.dtype.kind == "f" and keys[0].value == 0
            tied = same | np.roll(same, 1, self.axis)
        results = [x.opened(unsure if slot < self.keys else unsure | tied) for slot, x in enumerate(results)]
        if operands[0].doubtful and operands[0].finite and np.isfinite(operands[0].radius).all():
            results[0] = monotone(lambda a: np.sort(a, self.axis), at.node.results[0].type.dtype, operands[0])
        return results

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        if node is not node.results[slot]:
            return None
        places = program.apply(Iota(node.type.shape, self.axis))
        order = program.apply(self, *node.operands[: self.keys], places).results[-1]
        return program.apply(TakeAlong(self.axis), tangent, order)

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * result.shape[self.axis].bit_length()

    def call(self, *operands: str) -> str:
        keys = self.keys if self.keys > 1 else None
        return call("lax.sort", listed(operands), self.axis, is_stable=None if self.stable else False, num_keys=keys)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        require(not op.captured, "its comparator uses outer values")
        axis = op.attributes.get("dimension", -1) % op.results[0].rank
        keys, descending = _order_of(op.regions[0])
        step = cls(axis, keys, op.attributes.get("is_stable", False), nan_last=False)

        def turned(nodes: Sequence[Node]) -> Sequence[Node]:
            return [program.apply(Reverse((axis,)), node) for node in nodes] if descending else nodes

        return turned(program.apply(step, *turned(op.operands)).results)

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        x = g.operand(ORDERED, min_rank=1)
        choices = g.choices
        axis = g.axis(x)
        operands = [x]
        for _ in range(choices.weighted({0: 5, 1: 5, 2: 1})):
            iota = choices.chance(50)
            operands.append(g.apply(Iota(x.type.shape, axis)) if iota else g.like(x.type.with_dtype(g.dtype(ORDERED))))
        step = cls(axis, choices.weighted({1: 4, len(operands): 1}), not choices.chance(20))
        return g.apply(step, *operands).results


def _order_of(comparator: Block) -> tuple[int, bool]:
    """How many keys a comparator has, and whether it descends: found by trying it on every way to differ."""
    count = len(comparator.inputs) // 2
    require(count <= 6, "it sorts more than six arrays")
    pairs = np.array(list(itertools.product([(0, 1), (1, 1), (1, 0)], repeat=count)))
    # Signs too, or an order by absolute value would look like the usual one.
    pairs = np.concatenate([pairs, pairs * 3 - 2])
    columns = [
        np.maximum(pairs[:, i // 2, i % 2], 0 if type.kind in ("bool", "uint") else -2) * (1.0 if type.inexact else 1)
        for i, type in enumerate(comparator.input_types)
    ]
    given = [Enclosure.of(column, type.dtype) for column, type in zip(columns, comparator.input_types)]
    (before,) = Evaluation(Device()).run(widened(comparator, (len(pairs),)).program, given, {})
    left, right = (list(zip(*columns[side::2])) for side in (0, 1))
    for keys, descending in itertools.product(range(1, count + 1), (False, True)):
        wanted = [a[:keys] > b[:keys] if descending else a[:keys] < b[:keys] for a, b in zip(left, right)]
        if ((before.value == wanted) | (before.radius > 0)).all():
            return keys, descending
    raise CaseError("its comparator is no lexicographic order")


@dataclasses.dataclass(frozen=True)
class TopK(Step):
    """The greatest few along the last axis, and their indices. Of equal elements the earlier comes first."""

    k: int = 1
    kind = "top_k"
    reads = ("chlo.top_k", "mhlo.topk", "mhlo.top_k", "TopK")
    weight = 3
    inverses = ("gather", "slice")

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        (x,) = operands
        require(x.kind in ORDERED and x.rank and 0 <= self.k <= x.shape[-1], f"{x} has no {self.k} greatest")
        values = x.with_axis(x.rank - 1, self.k)
        return values, values.with_dtype("int32")

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        (x,) = operands
        order = x.value.shape[-1] - 1 - np.argsort(x.numbers[..., ::-1], -1, "stable")[..., ::-1]
        ranked = x.moved(lambda a: np.take_along_axis(a, order, -1))
        # Nothing says where NaN goes, or whether -0 is less than +0.
        unsure = np.isnan(x.value).any(-1, keepdims=True) | np.isinf(x.radius).any(-1, keepdims=True)
        zeros = (ranked.value == 0) & ((x.value == 0).sum(-1, keepdims=True) > 1) & (x.value.dtype.kind == "f")
        values = monotone(lambda a: np.sort(a, -1)[..., ::-1][..., : self.k], x.dtype, x).opened(unsure)
        indices = Enclosure(order[..., : self.k], "int32")
        return values, indices.opened(unsure | _close(ranked, -1) | zeros[..., : self.k])

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        return program.apply(TakeAlong(-1), tangent, node.results[1])

    def work(self, result: Type, *operands: Type) -> int:
        return operands[0].size * operands[0].shape[-1].bit_length()

    def call(self, *operands: str) -> str:
        return call("lax.top_k", *operands, self.k)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return TopK(min(self.k, new[0].shape[-1]))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        require(op.attributes.get("largest", True) and op.results, "it takes the least")
        return program.apply(cls(op.results[0].shape[-1]), *op.operands).results

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        x = g.operand(REAL, min_rank=1)
        return g.apply(cls(g.choices.integer(1, min(x.type.shape[-1], 17))), x).results
