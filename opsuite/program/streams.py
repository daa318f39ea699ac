"""Arrays that are too large to hold, read a box at a time, and the weighted sums that checksums take of them.

The sums are of integers, modulo 2**64. Every weight is odd, so one wrong element always changes a sum, and several
cancel only by chance.
"""

import concurrent.futures
import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

from opsuite.program.types import Shape

T = TypeVar("T")
_THREADS = min(8, os.cpu_count() or 1)
PIECE = 1 << 21
"""So many elements are read at once."""
Box = tuple[range, ...]
"""A range of indices along each axis."""
Factor = Callable[[range], np.ndarray]
"""Gives a matrix with a row for each of these indices of one axis. Weights have one column."""


class Stream(Protocol):
    @property
    def shape(self) -> Shape: ...

    def read(self, box: Box) -> np.ndarray: ...


def whole(shape: Shape) -> Box:
    return tuple(map(range, shape))


def size_of(box: Box) -> int:
    return math.prod(map(len, box))


def indices(span: range) -> np.ndarray:
    return np.arange(span.start, span.stop)


def slices(box: Box, within: Box | None = None) -> tuple[slice, ...]:
    """The box's part of a whole array, or of one that holds the box `within`."""
    starts = [span.start for span in within] if within else [0] * len(box)
    return tuple(slice(span.start - start, span.stop - start) for span, start in zip(box, starts))


def pieces(box: Box, most: int = PIECE) -> Iterator[Box]:
    """Boxes of up to `most` elements that make up `box`, in row-major order."""
    cuts = []
    for axis, span in enumerate(box):
        length = max(1, most // max(1, size_of(box[axis + 1 :])))
        cuts.append([span[start : start + length] for start in range(0, len(span), length)])
    return itertools.product(*cuts)


def for_each_piece(job: Callable[[Box], T], box: Box) -> Iterator[T]:
    """In order. A few pieces are worked on side by side, since NumPy and a device's transfers leave the lock."""
    if size_of(box) <= PIECE:
        yield from map(job, pieces(box))
        return

    def quietly(piece: Box) -> T:
        with np.errstate(all="ignore"):
            return job(piece)

    waiting = pieces(box)
    with concurrent.futures.ThreadPoolExecutor(_THREADS) as threads:
        while batch := list(itertools.islice(waiting, 4 * _THREADS)):
            yield from threads.map(quietly, batch)


def ones(span: range) -> np.ndarray:
    return np.ones((len(span), 1), np.int64)


def folded(array: Stream, box: Box, factors: Sequence[Factor | None]) -> np.ndarray:
    """The box of an int64 array, with each axis that has a factor multiplied by that matrix. The other axes stay."""
    shape = [factor(span[:1]).shape[1] if factor else len(span) for span, factor in zip(box, factors)]
    total = np.zeros(shape, np.int64)

    def of_piece(piece: Box) -> tuple[Box, np.ndarray]:
        part = array.read(piece)
        for axis in sorted(range(len(box)), key=lambda axis: -len(piece[axis])):
            if factor := factors[axis]:
                part = _multiplied(part, axis, factor(piece[axis]))
        return piece, part

    for piece, part in for_each_piece(of_piece, box):
        kept = [slice(None) if factor else span for span, factor in zip(slices(piece, box), factors)]
        total[tuple(kept)] += part
    return total


def _multiplied(array: np.ndarray, axis: int, matrix: np.ndarray) -> np.ndarray:
    before = array.shape[:axis]
    after = array.shape[axis + 1 :]
    stack = array.reshape(math.prod(before), len(matrix), math.prod(after))
    return np.einsum("inj,mn->imj", stack, np.ascontiguousarray(matrix.T)).reshape(*before, matrix.shape[1], *after)


def weighted_sum(array: Stream, box: Box, weights: Sequence[Factor]) -> int:
    return int(folded(array, box, weights).sum())
