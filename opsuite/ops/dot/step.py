"""`dot_general` as a step, with its NumPy reference."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from opsuite.program.arithmetic import Contraction, weighted_sum
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Shape, Type, call

Axes = tuple[int, ...]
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
class DotStep(Contraction):
    dimension_numbers: DimensionNumbers
    ranks: tuple[int, int]
    module: str = "ops"

    def labels(self) -> tuple[list[int], list[int], list[int]]:
        """A label for each axis of both operands and the result. Paired axes share one."""
        (lhs_summed, rhs_summed), (lhs_batch, rhs_batch) = self.dimension_numbers
        partner = dict(zip(rhs_summed + rhs_batch, lhs_summed + lhs_batch))
        lhs = list(range(self.ranks[0]))
        rhs = [partner.get(axis, self.ranks[0] + axis) for axis in range(self.ranks[1])]
        return lhs, rhs, [*lhs_batch, *(label for label in lhs + rhs if label not in partner.values())]

    def infer(self, *operands: Type) -> Type:
        lhs, rhs, out = self.labels()
        size = dict(zip(lhs + rhs, operands[0].shape + operands[1].shape))
        wider = max((operand.dtype for operand in operands), key=lambda name: DTYPES[name].bits)
        return Type(tuple(size[label] for label in out), self.result_dtype or wider)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        lhs, rhs, out = self.labels()
        return contract(operands[0], lhs, operands[1], rhs, out)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        labels = self.labels()
        return contract(operands[slot], labels[2], operands[1 - slot], labels[1 - slot], labels[slot])

    def projected(
        self, lhs: np.ndarray, rhs: np.ndarray, result: np.ndarray, weights: Callable[[Shape], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        left, right, out = self.labels()
        free = [label for label in right if label not in left]
        paired, kept = ([label for label in labels if label not in free] for labels in (right, out))
        r = weights(tuple(rhs.shape[right.index(label)] for label in free))
        thin = weighted_sum(rhs, right, r, free)
        expected = np.einsum(lhs, left, thin, paired, kept, dtype=r.dtype, casting="unsafe")
        return expected, weighted_sum(result, out, r, free)

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * max(1, math.prod(operands[0].shape[axis] for axis in self.dimension_numbers[0][0]))

    def call(self, *operands: str) -> str:
        return call(f"{self.module}.dot_general", *operands, self.dimension_numbers, **self.keywords())
