"""A smaller case in place of one that is over the size limits.

Only sizes change. The largest is halved again and again, but keeps one whole tile and the same remainder modulo the
tile and the stride. The tile is 128, or the next smaller power of two that lets the case fit. Kernels shrink last.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from opsuite.cases.case import Case
from opsuite.cases.limits import over_limit
from opsuite.errors import CaseError
from opsuite.ops.base import Geometry
from opsuite.ops.graph.geometry import Graph
from opsuite.program import edits
from opsuite.program.records import as_tuple

_TILES = 128, 64, 32, 16, 8, 4, 2, 1
_CORNERS_OF_SIZE = {"long_axis", "wide_channels", "ragged_tile", "skinny", "square", "unit_axis"}


class _Size(NamedTuple):
    value: int
    stride: int
    is_kernel: bool


def scale_down(case: Case, max_elements: int, max_work: int) -> Case:
    """`case` with smaller sizes, or as it is if it fits the limits already or cannot be made to.

    Only sizes change. Each keeps one whole tile and its remainder modulo that tile and its stride, for the
    widest tile that lets the case fit. Kernels shrink last.
    """
    if not over_limit(case, max_elements, max_work):
        return case
    small = case
    for kernels in (False, True):
        for tile in _TILES:
            while smaller := _halved(small, tile, kernels):
                small = smaller
                if not over_limit(small, max_elements, max_work):
                    label = f"{case.label} (scaled down from {case.geometry.describe()})"
                    return dataclasses.replace(small, label=label.strip())
    return case


def _halved(case: Case, tile: int, kernels: bool) -> Case | None:
    """The case with its largest size that can shrink about halved. Equal sizes move together."""
    sizes = _sizes_of(case.geometry)
    for size in sorted(set(sizes), reverse=True):
        period = math.lcm(tile, size.stride)
        periods = size.value // period
        if periods < 2 or (size.is_kernel and not kernels):
            continue
        try:
            geometry = _with_size(case.geometry, size, size.value - periods // 2 * period)
            smaller = dataclasses.replace(case, geometry=geometry)
        except CaseError:
            continue
        # A graph works some sizes out from others, and so may come back as large as it was.
        if _corners(smaller) == _corners(case) and sorted(_sizes_of(geometry))[::-1] < sorted(sizes)[::-1]:
            return smaller
    return None


def _sizes_of(geometry: Geometry) -> list[_Size]:
    if isinstance(geometry, Graph):
        return [_Size(value, 1, False) for value in geometry.sizes()]
    return list(_sizes(geometry))


def _with_size(geometry: Geometry, old: _Size, new: int) -> Geometry:
    if isinstance(geometry, Graph):
        return geometry.resized(lambda value: new if value == old.value else value)
    values = iter([new if size == old else size.value for size in _sizes(geometry)])
    return edits.resized(geometry, lambda _: next(values))


def _corners(case: Case) -> set[str]:
    features = case.geometry.features()
    return {name for name in case.geometry.operator.corners if features.get(name)} - _CORNERS_OF_SIZE


def _sizes(record: Any) -> Iterator[_Size]:
    """The values of `edits.sizes`, in its order, each with the stride that runs along it."""
    stride = getattr(record, "stride", 1)
    for field in dataclasses.fields(record):
        for item in as_tuple(getattr(record, field.name)):
            if dataclasses.is_dataclass(item):
                yield from _sizes(item)
            elif field.metadata.get("size"):
                yield _Size(item, max(stride, 1) if isinstance(stride, int) else 1, "kernel" in field.name)
