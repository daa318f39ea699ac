"""`dot_general` as a step, with its NumPy reference."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from opsuite.errors import require
from opsuite.program.edits import axes_of
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Adjoint
from opsuite.program.outside import NUMBERS, Draft, Operation
from opsuite.program.sampling import Sampler
from opsuite.program.step import call
from opsuite.program.streams import Box, Factor, Stream
from opsuite.program.types import Axes, Shape, Type
from opsuite.steps.contraction import Contraction, draw_options, read_options
from opsuite.steps.moves import check_axes
from opsuite.steps.products import Labels, Matrices, product_checksum

DimensionNumbers = tuple[tuple[Axes, Axes], tuple[Axes, Axes]]


def contract(
    a: np.ndarray, a_axes: Sequence[int], b: np.ndarray, b_axes: Sequence[int], out: Sequence[int]
) -> np.ndarray:
    """Multiplies two arrays whose axes carry labels, and sums over the labels that `out` lacks."""
    size = dict(zip([*a_axes, *b_axes], a.shape + b.shape))
    batch = [label for label in out if label in a_axes and label in b_axes]
    rows = [label for label in out if label not in b_axes]
    columns = [label for label in out if label not in a_axes]
    summed = [label for label in a_axes if label not in out]

    def matrices(array: np.ndarray, labels: Sequence[int], *groups: list[int]) -> np.ndarray:
        order = [labels.index(label) for group in groups for label in group]
        return array.transpose(order).reshape([math.prod(size[label] for label in group) for group in groups])

    product = matrices(a, a_axes, batch, rows, summed) @ matrices(b, b_axes, batch, summed, columns)
    labels = batch + rows + columns
    return product.reshape([size[label] for label in labels]).transpose([labels.index(label) for label in out])


@dataclasses.dataclass(frozen=True, kw_only=True)
class DotGeneral(Contraction):
    """A batch of matrix products, over any axes."""

    lhs_summed: Axes = dataclasses.field(default=(), metadata=axes_of(0))
    rhs_summed: Axes = dataclasses.field(default=(), metadata=axes_of(1))
    lhs_batch: Axes = dataclasses.field(default=(), metadata=axes_of(0))
    rhs_batch: Axes = dataclasses.field(default=(), metadata=axes_of(1))
    kind = "dot_general"
    weight = 8
    inverses = ("add", "multiply", "transpose", "reduce", "slice")
    reads = ("stablehlo.dot_general", "stablehlo.dot")
    module = "ops"

    @classmethod
    def of(cls, dimension_numbers: DimensionNumbers, **options: Any) -> Self:
        (lhs_summed, rhs_summed), (lhs_batch, rhs_batch) = dimension_numbers
        return cls(lhs_summed=lhs_summed, rhs_summed=rhs_summed, lhs_batch=lhs_batch, rhs_batch=rhs_batch, **options)

    @property
    def dimension_numbers(self) -> DimensionNumbers:
        return (self.lhs_summed, self.rhs_summed), (self.lhs_batch, self.rhs_batch)

    def labels(self, *ranks: int) -> tuple[list[int], list[int], list[int]]:
        """A label for each axis of both operands and the result. Paired axes share one."""
        partner = dict(zip(self.rhs_summed + self.rhs_batch, self.lhs_summed + self.lhs_batch))
        lhs = list(range(ranks[0]))
        rhs = [partner.get(axis, ranks[0] + axis) for axis in range(ranks[1])]
        return lhs, rhs, [*self.lhs_batch, *(label for label in lhs + rhs if label not in partner.values())]

    def infer(self, *operands: Type) -> Type:
        a, b = operands
        check_axes(self.lhs_summed + self.lhs_batch, a.rank)
        check_axes(self.rhs_summed + self.rhs_batch, b.rank)
        paired = ([a.shape[i] for i in left] == [b.shape[i] for i in right] for left, right in self.dimension_numbers)
        require(all(paired), "its paired axes must agree")
        lhs, rhs, out = self.labels(a.rank, b.rank)
        size = dict(zip(lhs + rhs, a.shape + b.shape))
        return Type(tuple(size[label] for label in out), self.result_of(a, b))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        lhs, rhs, out = self.labels(operands[0].ndim, operands[1].ndim)
        return contract(operands[0], lhs, operands[1], rhs, out)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        labels = self.labels(*(len(shape) if i == slot else x.ndim for i, x in enumerate(operands)))
        return contract(operands[slot], labels[2], operands[1 - slot], labels[1 - slot], labels[slot])

    def of_matrices(self) -> "DotGeneral":
        """The product of [batch, row, term] and [batch, term, column], with this step's options."""
        return DotGeneral.of((((2,), (1,)), ((0,), (0,))), result_dtype=self.result_dtype, precision=self.precision)

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        a, b = node.operands
        matrices = Matrices.of(sampler, node, places, Labels(*self.labels(a.type.rank, b.type.rank)))
        product = sampler.apply(self.of_matrices(), sampler.at(a, matrices.lhs), sampler.at(b, matrices.rhs))
        return sampler.picked(matrices.picks, product)

    def checksum(self, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        a, b = operands
        return product_checksum(Labels(*self.labels(len(a.shape), len(b.shape))), box, weights, a, b)

    def _adjoint_labels(self, slot: int, rank: int, other_rank: int) -> Labels:
        """The cotangent for `slot` is a product of the result's cotangent, in that slot, and the other operand."""
        if slot == 0:
            lhs, rhs, out = self.labels(rank, other_rank)
            return Labels(out, rhs, lhs)
        lhs, rhs, out = self.labels(other_rank, rank)
        return Labels(lhs, out, rhs)

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        slot = adjoint.slot
        labels = self._adjoint_labels(slot, node.type.rank, node.operands[1 - slot].type.rank)
        matrices = Matrices.of(sampler, node, places, labels)
        # The forward product of which the small one is the adjoint.
        summed = ((2,), (2,)) if slot == 0 else ((1,), (1,))
        forward = DotGeneral.of((summed, ((0,), (0,))), result_dtype=self.result_dtype, precision=self.precision)
        small = Adjoint(forward, slot, node.type.with_shape(matrices.shape))
        a, b = node.operands
        product = sampler.apply(small, sampler.at(a, matrices.lhs), sampler.at(b, matrices.rhs))
        return sampler.picked(matrices.picks, product)

    def adjoint_checksum(self, adjoint: Adjoint, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        labels = self._adjoint_labels(adjoint.slot, len(box), len(operands[1 - adjoint.slot].shape))
        return product_checksum(labels, box, weights, operands[0], operands[1])

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * max(1, math.prod(operands[0].shape[axis] for axis in self.lhs_summed))

    def call(self, *operands: str) -> str:
        return call(f"{self.module}.dot_general", *operands, self.dimension_numbers, **self.keywords())

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        a = op.attributes
        if op.name == "stablehlo.dot":
            numbers: Any = ((op.operands[0].type.rank - 1,), (0,)), ((), ())
        else:
            numbers = [
                [a[f"{side}_{role}_dimensions"] for side in ("lhs", "rhs")] for role in ("contracting", "batching")
            ]
        return program.apply(cls.of(numbers, **read_options(op)), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(NUMBERS, min_rank=1)
        choices = g.choices
        summed = g.axes(x)
        batch = tuple(axis for axis in range(x.type.rank) if axis not in summed and choices.chance(30))
        if choices.chance(15):
            other = g.like(x.type)
            places = list(range(x.type.rank))
        else:
            places = [*batch, *summed, *[-1] * choices.weighted({1: 8, 0: 2, 2: 1})]
            places = list(choices.shuffled(places)) if choices.chance(40) else places
            other = g.like(x.type.with_shape(x.type.shape[axis] if axis >= 0 else g.size() for axis in places))
        numbers: Any = [(axes, tuple(map(places.index, axes))) for axes in (summed, batch)]
        if choices.chance(40):
            return g.apply(cls.of([pair[::-1] for pair in numbers], **draw_options(g, x)), other, x)  # type: ignore[arg-type]
        return g.apply(cls.of(numbers, **draw_options(g, x)), x, other)


class JaxDot(DotGeneral):
    """One that stays JAX's own whatever the target."""

    module = "lax"
