"""The strategies for `@given`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import InputError, at_least
from opsuite.ops import BUILT_IN
from opsuite.ops.base import Geometry
from opsuite.program.choices import Choices
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case

# Each size has a cap, which is seldom in force when it is drawn. Shrinking lowers the cap, and the size with it.
_CAPS, _SELDOM = 1100, 30


@functools.cache
def _between(low: int, high: int) -> st.SearchStrategy[int]:
    # `sampled_from` is even, where `integers` favours the ends and constants found in the caller's code.
    return st.sampled_from(range(low, high + 1))


@st.composite
def _as_one_piece(draw: st.DrawFn, piece: Callable[[], Any]) -> Any:
    draw(st.none())
    return piece()


def cases(domain: Domain | None = None, **limits: Any) -> st.SearchStrategy[Case]:
    """Valid cases of any operator.

    Each keyword is a field of `Domain` (`ops`, `dtypes`, `contexts`, `ranks`, `multiple`, ...) or of `Bounds`
    (`max_size`, `max_kernel`, `max_work`, ...). Cases shrink toward the lowest rank, sizes of 1, float32 and
    no context.
    """
    of_domain, of_bounds = ({field.name for field in dataclasses.fields(record)} for record in (Domain, Bounds))
    if unknown := limits.keys() - of_domain - of_bounds:
        raise InputError(f"unknown limit {min(unknown)!r}; choose from {', '.join(sorted(of_domain | of_bounds))}")
    within = dataclasses.replace(domain or Domain(), **{name: limits[name] for name in of_domain & limits.keys()})
    bounds = Bounds(**{name: limits[name] for name in of_bounds & limits.keys()})
    if not within.ops:
        raise InputError("ops is empty")
    if not (within.signature or set(within.ops) & set(BUILT_IN)):
        raise InputError("only `kernel_test` and a kernel file have cases of a kernel")

    @st.composite
    def drawn(draw: st.DrawFn) -> Case | None:
        def shrinkable(size: int) -> int:
            cap = draw(_between(1, _CAPS * _SELDOM))
            return min(size, cap) if cap <= _CAPS else size

        def together(piece: Callable[[], Any]) -> Any:
            return draw(_as_one_piece(piece))

        case = draw_case(Choices(lambda low, high: draw(_between(low, high)), together, shrinkable), within, bounds)
        if case and hypothesis.currently_in_test_context():
            for corner in case.corners:
                hypothesis.event(f"{case.op}: {corner}")
        return case

    return drawn().filter(lambda case: case is not None)  # type: ignore[return-value]


def geometries(op: str, **limits: Any) -> st.SearchStrategy[Geometry]:
    """The geometries of one operator, such as `Dot` for `"dot"`, with no dtype and no context. See `cases`."""
    return cases(ops=[op], contexts=[], **limits).map(lambda case: case.geometry)


def sizes(tile: int, *, max_tiles: int = 4, multiple: int = 1) -> st.SearchStrategy[int]:
    """Sizes from 1 to just past `max_tiles` tiles, most often at a tile's edge or beside it. They shrink by value."""
    at_least(1, tile=tile, max_tiles=max_tiles, multiple=multiple)
    every = range(multiple, max_tiles * tile + multiple + 1, multiple)
    edges = {size for size in every if min(size % tile, -size % tile) <= multiple}
    # One table in rising order, so that a smaller choice is a smaller size.
    repeats = max(1, 3 * len(every) // max(1, len(edges)))
    return st.sampled_from([size for size in every for _ in range(repeats if size in edges else 1)])


def partitions(total: int, groups: int, *, tile: int = 8) -> st.SearchStrategy[np.ndarray]:
    """The int32 sizes of `groups` groups that sum to `total`. Some are empty, and many end near a tile's edge."""
    at_least(0, total=total)
    at_least(1, groups=groups, tile=tile)
    beside = st.builds(lambda count, past: count * tile + past, st.integers(0, total // tile), st.integers(-1, 1))
    ends = st.lists(st.integers(0, total) | beside | st.just(total), min_size=groups - 1, max_size=groups - 1)
    return ends.map(lambda ends: np.diff([0, *np.sort(np.clip(ends, 0, total)), total]).astype(np.int32))


def cases_of(op: str) -> Callable[..., st.SearchStrategy[Case]]:
    """The function `<op>_cases`."""

    def strategy(**limits: Any) -> st.SearchStrategy[Case]:
        return cases(ops=[op], **limits)

    strategy.__name__ = strategy.__qualname__ = f"{op}_cases"
    strategy.__doc__ = f"Cases of the operator `{op}`; see `cases`."
    return strategy
