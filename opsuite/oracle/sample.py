"""Chooses the elements of a large result that the reference works out."""

import math
from collections.abc import Iterator

import numpy as np

from opsuite.program.graph import Program
from opsuite.program.places import coordinates_of, places_of
from opsuite.program.types import Shape, Type

LIMITS = (1 << 31, 1 << 32)
"""Where an index or an offset in bytes leaves 32 bits, with a sign and without."""
_ELEMENTS = 1 << 13
# Of a sum of products. Each further row costs the reference a whole row of an operand.
_ROWS = 128
_TILES = (128, 256, 64, 32, 16, 8)
_BYTES = (1, 2, 4, 8, 16)


def landmarks(size: int) -> np.ndarray:
    """The first and the last place of an array, and those on both sides of each place where an index may wrap."""
    edges = [limit // width for limit in LIMITS for width in _BYTES]
    places = np.array([0, size - 1, *edges, *(edge - 1 for edge in edges)])
    return np.unique(places[(places >= 0) & (places < size)])


def samples(program: Program, type: Type, seed: int) -> Iterator[np.ndarray]:
    """Sorted places in a result of this type, fewer each time. All hold its landmarks."""
    random = np.random.default_rng(seed)
    always = np.concatenate([landmarks(type.size), _under_landmarks(program, type.size)])
    contracts = any(node.work > _ROWS * node.type.size or getattr(node.step, "contracts", 0) for node in program.nodes)
    most = _ROWS if contracts and type.size > _ELEMENTS else _ELEMENTS
    # The coordinates of the last landmark come early, so that its whole row and column are crossed.
    marked = coordinates_of(landmarks(type.size)[-2:], type.shape)
    orders = [_in_order(size, at, most, random) for size, at in zip(type.shape, marked)]
    for counts in _counts(type.shape, most):
        grid = places_of(np.ix_(*(order[:count] for order, count in zip(orders, counts))), type.shape)
        yield np.union1d(always, grid)
    yield landmarks(type.size)


def _under_landmarks(program: Program, size: int) -> np.ndarray:
    """Those that are likely to read an operand where its own index may wrap: at the same share of its length."""
    larger = {node.type.size for node in program.nodes if node.type.size != size}
    places = [limit * size // other for other in larger for limit in LIMITS if limit < other]
    return np.array(places, np.int64)


def _in_order(size: int, marked: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Distinct indices along one axis, the most telling first: its ends, and then by turns a tile's edge and any."""
    edges = [edge for tile in _TILES for start in ((size - 1) // tile * tile, tile) for edge in (start, start - 1)]
    drawn = random.choice(size, min(size, count), replace=False).tolist()
    mixed = [index for pair in zip(drawn, edges) for index in pair]
    indices = dict.fromkeys([size - 1, 0, *marked.tolist(), *mixed, *drawn])
    return np.array([index for index in indices if 0 <= index < size])


def _counts(shape: Shape, most: int) -> Iterator[list[int]]:
    """How many indices to take along each axis. Short axes give way first, since they are batches or heads."""
    longest_first = sorted(range(len(shape)), key=lambda axis: -shape[axis])
    counts = [min(size, most) for size in shape]
    while math.prod(counts) > _ELEMENTS:
        axis = max(reversed(longest_first), key=lambda axis: counts[axis])
        counts[axis] //= 2
    yield counts
    for least in (2, 1):
        for axis in reversed(longest_first):
            while counts[axis] > least:
                counts[axis] = max(least, counts[axis] // 2)
                yield counts
