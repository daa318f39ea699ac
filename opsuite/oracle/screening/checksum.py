"""Screens a result that is linear in its operands, on integers that nothing rounds.

A weighted sum of the result must equal what the steps make of weighted sums of their operands. Where it does not,
halving the result leads to an element that differs.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from opsuite.oracle.arrays import noise
from opsuite.oracle.screening.base import ResultStream, Screened, place_in
from opsuite.oracle.views import Views
from opsuite.program.constant import Constant
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.enclosure import quantum_of
from opsuite.program.graph import Node
from opsuite.program.records import replaced
from opsuite.program.step import Step
from opsuite.program.streams import Box, Factor, Stream, indices, size_of, weighted_sum, whole
from opsuite.program.types import Shape
from opsuite.steps.arithmetic import Add, Multiply, Negate, Subtract, Unchanged
from opsuite.steps.conversions import Convert
from opsuite.steps.moves import Reshape

# Integers wrap, and so leave a checksum only as many bits as they have. Narrow ones get several, to make up these.
_LEAST_BITS = 32
_NO_INTEGER = (1 << 61) + 1


@dataclasses.dataclass(frozen=True)
class _Term:
    factor: int
    step: Step | None
    """None for an array that is added as it stands."""
    operands: Sequence[Stream]

    def checksum(self, box: Box, weights: Sequence[Factor]) -> int | None:
        if self.step:
            return self.step.checksum(box, weights, *self.operands)
        return weighted_sum(self.operands[0], box, weights)


@dataclasses.dataclass(frozen=True)
class _Integers:
    """A result in units of `quantum`."""

    result: ResultStream
    quantum: float
    rounds: bool

    @property
    def shape(self) -> Shape:
        return self.result.shape

    def read(self, box: Box) -> np.ndarray:
        array = self.result.read(box)
        dtype = DTYPES[array.dtype.name]
        if not dtype.inexact:
            return array.astype(np.int64)
        if dtype.bits == 16:  # Looking up its bits is several times faster than any arithmetic.
            return _of_bits(array.dtype, self.quantum, self.rounds).take(array.view(np.uint16))
        return _as_integers(array, self.quantum, self.rounds)


@functools.lru_cache(4)
def _of_bits(dtype: np.dtype, quantum: float, rounds: bool) -> np.ndarray:
    return _as_integers(np.arange(1 << 16, dtype=np.uint16).view(dtype), quantum, rounds)


def _as_integers(array: np.ndarray, quantum: float, rounds: bool) -> np.ndarray:
    """Whatever is no whole number of quanta becomes a number that no result has."""
    numbers: np.ndarray = array.astype(np.float64 if array.itemsize > 4 else np.float32, copy=False)
    if quantum != 1:
        numbers = numbers / quantum
    nearest = np.rint(numbers)
    is_whole = (abs(nearest) < _NO_INTEGER) & (rounds or nearest == numbers)
    integers = np.asarray(nearest).astype(np.int64)
    return integers if is_whole.all() else np.where(is_whole, integers, _NO_INTEGER)


def by_checksum(views: Views, node: Node, result: ResultStream, rounds: bool) -> Screened | None:
    """With `rounds` an element need only round to the right integer."""
    dtype = DTYPES[node.type.dtype]
    if dtype.kind in ("bool", "complex"):
        return None
    parts = list(_parts(node, 1.0))
    shape = next((part.type.shape for _, part in parts if not views.of(part)), node.type.shape)
    quantum = quantum_of(np.array([factor for factor, _ in parts]))
    terms = [term for factor, part in parts if (term := _term(views, part, int(factor / quantum), shape))]
    if len(terms) < len(parts):
        return None
    terms.append(_Term(-1, None, [_Integers(result.reshaped(shape), quantum, rounds)]))
    bits = 64 if dtype.inexact else dtype.bits
    first = tuple(span[:1] for span in whole(shape))
    if any(term.checksum(first, _weights(shape, 0)) is None for term in terms):
        return None
    for seed in range(max(1, _LEAST_BITS // bits)):
        if (box := _differing(terms, whole(shape), _weights(shape, seed), bits)) is not None:
            return Screened(place_in(box, 0, shape), clears_the_rest=False)
    return Screened()


def _parts(node: Node, factor: float) -> Iterator[tuple[float, Node]]:
    """The node as a sum of multiples of others, which have its elements in the same order."""
    step = node.step
    if isinstance(step, Add | Subtract):
        yield from _parts(node.operands[0], factor)
        yield from _parts(node.operands[1], -factor if isinstance(step, Subtract) else factor)
    elif isinstance(step, Reshape | Convert | Unchanged):
        yield from _parts(node.operands[0], -factor if isinstance(step, Negate) else factor)
    elif isinstance(step, Multiply) and (multiple := _multiple(node.operands[1])):
        yield from _parts(node.operands[0], factor * multiple)
    else:
        yield factor, node


def _multiple(node: Node) -> float | None:
    if not (isinstance(node.step, Constant) and node.step.is_uniform and node.type.kind != "complex"):
        return None
    number = float(widen(node.step.numbers, node.type.dtype)[0])
    return number if np.isfinite(number) else None


def _term(views: Views, node: Node, factor: int, shape: Shape) -> _Term | None:
    if views.of(node):
        array = views.integers(node, shape)
        return _Term(factor, None, [array]) if array else None
    operands = [array for x in node.operands if (array := views.integers(x, x.type.shape))]
    if node.type.shape != shape or len(operands) < len(node.operands):
        return None
    return _Term(factor, node.step, operands)


def _weights(shape: Shape, seed: int) -> list[Factor]:
    def odd(salt: int, span: range) -> np.ndarray:
        return noise(indices(span), salt)[:, None] | 1

    return [functools.partial(odd, 1 + seed * len(shape) + axis) for axis in range(len(shape))]


def _differing(terms: Sequence[_Term], box: Box, weights: Sequence[Factor], bits: int) -> Box | None:
    """One element at which the terms do not cancel."""

    def differs(box: Box) -> bool:
        return sum(term.factor * (term.checksum(box, weights) or 0) for term in terms) % (1 << bits) != 0

    if not differs(box):
        return None
    while size_of(box) > 1:
        axis = max(range(len(box)), key=lambda axis: len(box[axis]))
        middle = len(box[axis]) // 2
        first_half = replaced(box, axis, box[axis][:middle])
        box = first_half if differs(first_half) else replaced(box, axis, box[axis][middle:])
    return box
