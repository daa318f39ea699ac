"""The values along one program, and which of them another program has too."""

import collections
import functools
from collections.abc import Iterable, Sequence

import numpy as np

from opsuite.differences.side import Trail, ValueSketch
from opsuite.program.dtypes import DTYPES, F64

IDENTICAL = 1e-9
"""Two evaluations of one value in float64 are no further apart than this, unless they cancel."""
# Two values that are this close are the same quantity.
CLOSE = 1e-2
# So many roundings of constants may lie between two ways to write one value.
ROUNDINGS = 16
MOST_COMPARED = 400


def apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The relative distance between rows of samples. A few huge elements, as of a mask, do not hide the others."""
    size = np.maximum(abs(first), abs(second))
    typical = np.sort(np.where(size > 0, size, np.inf), axis=-1)[..., size.shape[-1] // 4, None]
    typical = np.where(np.isinf(typical), size.max(axis=-1, keepdims=True), typical)
    shares = abs(first - second) / np.maximum(np.maximum(size, typical), F64.tiny)
    return np.sqrt((shares**2).mean(axis=-1))


class Values:
    """Those of one side."""

    def __init__(self, trail: Trail, results: Iterable[int | None]):
        self.trail = trail
        self.sketches = trail.sketches
        self.noise = apart(trail.exact, trail.noisy)
        results = list(results)
        # A long trail is cut short, and then leads to no result.
        self.ends = range(len(self.sketches)) if None in results else [x for x in results if x is not None]
        roundoffs = np.array(list(map(roundoff_of, self.sketches)))
        narrow = IDENTICAL + 1e-5 * self.noise * (self.noise < CLOSE)
        wide = ROUNDINGS * F64.roundoff + 4 * self.noise
        self.identical = np.select([roundoffs == 0, roundoffs == F64.roundoff], [0, wide], narrow)
        groups = collections.defaultdict(list)
        for index, sketch in enumerate(self.sketches):
            groups[sketch.type.size].append(index)
        self._by_size = {size: np.array(group) for size, group in groups.items()}

    def alike(self, sketch: ValueSketch) -> np.ndarray:
        return self._by_size.get(sketch.type.size, np.zeros(0, int))

    def match(self, other: "Values", tolerances: np.ndarray) -> list[int | None]:
        """For each value, the other side's first that is within its tolerance."""
        return [self._counterpart(index, other, tolerance) for index, tolerance in enumerate(tolerances)]

    def _counterpart(self, index: int, other: "Values", tolerance: float) -> int | None:
        sketch = self.sketches[index]
        candidates = other.alike(sketch)
        moments = self.trail.moments[index]
        gaps = abs(other.trail.moments[candidates] - moments) - tolerance * moments[[0, 0, 2]]
        candidates = candidates[~(gaps > 0).any(axis=1)]
        if not len(candidates):
            return None
        shape = squeezed(sketch)
        candidates = candidates[np.argsort(abs(candidates - index), kind="stable")][:MOST_COMPARED]
        same_shape = [x for x in candidates if squeezed(other.sketches[x]) == shape]
        if not same_shape:  # The same elements in another layout.
            return int(candidates[0])
        distances = apart(other.trail.exact[same_shape], self.trail.exact[index])
        near = [int(x) for x, distance in zip(same_shape, distances) if distance <= tolerance]
        return min(near, key=lambda x: other.sketches[x].kind != sketch.kind, default=None)

    def own(self, matches: Sequence[int | None]) -> list[int]:
        """In order, the unshared values that lead to a result, and from which nothing shared follows."""
        leads = np.zeros(len(matches), bool)
        leads[list(self.ends)] = True
        rejoins = np.zeros(len(matches), int)
        """The size of the largest shared value that it leads to. A smaller one may be the part that is right."""
        for index in reversed(range(len(matches))):
            sketch = self.sketches[index]
            operands = list(sketch.operands)
            if matches[index] is None:
                leads[operands] |= leads[index]
                if rejoins[index] >= sketch.type.size:
                    rejoins[operands] = np.maximum(rejoins[operands], rejoins[index])
            elif self._is_telling(index):
                rejoins[operands] = np.maximum(rejoins[operands], sketch.type.size)
        unshared = (index for index, match in enumerate(matches) if match is None and leads[index])
        return [x for x in unshared if self.sketches[x].kind and rejoins[x] < max(1, self.sketches[x].type.size)]

    def with_constants(self, indices: Iterable[int]) -> list[int]:
        """Those that use any, each in the first turn of its line."""
        firsts: dict[object, int] = {}
        for index in indices:
            if (sketch := self.sketches[index]).constants:
                firsts.setdefault((sketch.line, spelling(sketch)), index)
        return list(firsts.values())[:MOST_COMPARED]

    def _is_telling(self, index: int) -> bool:
        """A mask, or a value that hardly varies, comes out alike from operands that differ."""
        type = self.sketches[index].type
        samples = self.trail.exact[index]
        return type.inexact and (type.size == 1 or np.ptp(samples) > CLOSE * abs(samples).max())

    @functools.cached_property
    def lines(self) -> dict[str, object]:
        """What each line of the program does, in the order of their first operations."""
        lines: dict[str, dict[object, None]] = collections.defaultdict(dict)
        for sketch in self.sketches:
            lines[sketch.line][spelling(sketch)] = None
        return {line: tuple(operations) for line, operations in lines.items()}

    def before(self, index: int, matches: Sequence[int | None]) -> tuple[list[int], list[int]]:
        """The unshared values that lead to this one, itself among them, and the shared ones that those start from."""
        unshared = [index]
        shared = set()
        seen = {index}
        for each in unshared:
            for operand in set(self.sketches[each].operands) - seen:
                seen.add(operand)
                if matches[operand] is None:
                    unshared.append(operand)
                else:
                    shared.add(operand)
        return unshared, sorted(shared)


def spelling(sketch: ValueSketch) -> object:
    return sketch.kind, sketch.type.size, sketch.type.dtype, repr(sketch.constants)


def squeezed(sketch: ValueSketch) -> tuple[int, ...]:
    return tuple(size for size in sketch.type.shape if size != 1)


def roundoff_of(sketch: ValueSketch) -> float:
    format = DTYPES[sketch.type.dtype].format
    return format.roundoff if format else 0.0
