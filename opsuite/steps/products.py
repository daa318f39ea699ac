"""Samples and checksums of a product of two arrays whose axes carry labels."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from opsuite.program.graph import Node
from opsuite.program.places import coordinates_of, places_of
from opsuite.program.sampling import Sampler
from opsuite.program.streams import Box, Factor, Stream, folded, pieces
from opsuite.program.types import Shape

Coordinates = Mapping[int, np.ndarray]
"""By label."""


class Labels(NamedTuple):
    lhs: list[int]
    rhs: list[int]
    result: list[int]

    @property
    def summed(self) -> list[int]:
        return [label for label in self.lhs if label in self.rhs and label not in self.result]


@dataclasses.dataclass(frozen=True)
class Matrices:
    """A small batch of matrix products that holds some elements of a large product."""

    lhs: np.ndarray
    """The places in the left operand at [batch, row, term]."""
    rhs: np.ndarray
    """Those in the right one at [batch, term, column]."""
    picks: np.ndarray
    """The place of each wanted element in the small product."""
    batches: Coordinates

    @property
    def shape(self) -> Shape:
        return *self.lhs.shape[:2], self.rhs.shape[2]

    @staticmethod
    def of(
        sampler: Sampler, node: Node, places: np.ndarray, labels: Labels, groups: Coordinates | None = None
    ) -> "Matrices":
        """The node's first two operands are multiplied. `groups` are further coordinates that part it into batches."""
        left, right = (operand.type.shape for operand in node.operands[:2])
        groups = {label: np.ravel(values) for label, values in (groups or {}).items()}
        at = dict(zip(labels.result, coordinates_of(places.ravel(), node.type.shape))) | groups
        shared = [label for label in at if label in groups or (label in labels.lhs and label in labels.rhs)]
        batches = _Distinct.of(at, shared, places.size)
        rows = _Distinct.of(at, [label for label in labels.lhs if label in at and label not in shared], places.size)
        columns = _Distinct.of(at, [label for label in labels.rhs if label in at and label not in shared], places.size)

        def wanted(shape: Shape, own: list[int], free: _Distinct) -> np.ndarray:
            """At [batch, row or column, term]."""
            summed = [own.index(label) for label in labels.summed]
            terms = sampler.offsets(shape, summed, batches.count * free.count)
            return batches.places(shape, own)[:, None, None] + free.places(shape, own)[:, None] + terms

        picks = places_of([batches.index, rows.index, columns.index], (batches.count, rows.count, columns.count))
        lhs = wanted(left, labels.lhs, rows)
        rhs = wanted(right, labels.rhs, columns).swapaxes(1, 2)
        return Matrices(lhs, rhs, picks.reshape(places.shape), batches.coordinates)


@dataclasses.dataclass(frozen=True)
class _Distinct:
    """The distinct coordinates that some elements have along some axes."""

    coordinates: Coordinates
    count: int
    index: np.ndarray
    """Which of them each element has."""

    @staticmethod
    def of(at: Coordinates, labels: Sequence[int], elements: int) -> "_Distinct":
        keys = places_of([at[label] for label in labels], tuple(int(at[label].max()) + 1 for label in labels))
        _, first, index = np.unique(np.broadcast_to(keys, elements), return_index=True, return_inverse=True)
        return _Distinct({label: at[label][first] for label in labels}, first.size, index)

    def places(self, shape: Shape, labels: Sequence[int]) -> np.ndarray:
        """In an array with these labels, at the start of its other axes."""
        return np.broadcast_to(places_of([self.coordinates.get(label, 0) for label in labels], shape), self.count)


def product_checksum(
    labels: Labels,
    box: Box,
    weights: Sequence[Factor],
    lhs: Stream,
    rhs: Stream,
    limits: Mapping[int, range] | None = None,
) -> int:
    """The weighted sum of a box of the product, of which only the terms within `limits` count.

    Each operand is summed along its own axes first, so the work is that of reading the operands.
    """
    spans = {label: range(size) for label, size in zip(labels.lhs + labels.rhs, lhs.shape + rhs.shape)}
    spans |= zip(labels.result, box)
    for label, limit in (limits or {}).items():
        span = spans.get(label, limit)
        spans[label] = range(max(span.start, limit.start), min(span.stop, limit.stop))
    if not all(spans.values()):
        return 0
    weight = dict(zip(labels.result, weights))
    shared = [label for label in spans if (label in labels.lhs) == (label in labels.rhs) or label not in weight]

    def thin(array: Stream, own: list[int], within: Mapping[int, range]) -> np.ndarray:
        """With the shared axes in their order."""
        factors = [None if label in shared else weight[label] for label in own]
        summed = folded(array, tuple(within[label] for label in own), factors)
        order = sorted(range(len(own)), key=lambda axis: shared.index(own[axis]) if own[axis] in shared else -1)
        return summed.transpose(order).reshape([len(within[label]) if label in own else 1 for label in shared])

    total = 0
    for piece in pieces(tuple(spans[label] for label in shared)):
        within = spans | dict(zip(shared, piece))
        terms = np.atleast_1d(thin(lhs, labels.lhs, within)) * thin(rhs, labels.rhs, within)
        for axis, label in enumerate(shared):
            if label in weight:
                terms = terms * weight[label](within[label]).reshape(-1, *[1] * (len(shared) - axis - 1))
        total += int(terms.sum())
    return total
