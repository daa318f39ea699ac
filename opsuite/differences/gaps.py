"""How far apart one result is on two sides, beside how far rounding could put it."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from opsuite.differences.side import Saved, bytes_of
from opsuite.differences.values import IDENTICAL
from opsuite.oracle.norms import damping, distances, measures, rms, sizes
from opsuite.program.dtypes import DTYPES, F64, widen
from opsuite.program.enclosure import LOOSE

# A table that was worked out beforehand moves an exact result by at most so many times the error of a run.
_OF_ERRORS = 4
# The error of fewer elements than this may be small by luck.
_FEW = 64
_FEW_CLASSES = 8
_FAR_ROUNDOFFS = 4096
_FAR_SHARE = 0.1


@dataclasses.dataclass(frozen=True)
class Gap:
    """Distances are shares of the result's size, but for integers the share of the elements that differ."""

    position: int
    is_same: bool
    """Bit for bit."""
    is_float: bool
    actual: float
    """Between what the two runs gave."""
    errors: tuple[float | None, ...]
    """Of each run from its own exact result."""
    exact: float | None = None
    """Between the two exact results, where there are both."""
    is_one_value: bool = False
    """Whether those differ by no more than float64's own rounding."""
    computes_alike: bool = False
    """Whether they differ by no more than rounding their constants explains."""
    is_within_errors: bool = False
    """Whether they do by no more than a table that was worked out beforehand explains."""
    within_noise_of: tuple[bool, ...] = ()
    """For each side: whether the other's result would have passed as its own, under a tight bound."""
    other_tops: int = 0
    """The rows in which another element is the largest."""
    rows: int = 0


@np.errstate(all="ignore")
def gap_of(sides: Sequence[Saved], position: int) -> Gap:
    results = [saved.side.results[position] for saved in sides]
    given = [saved.actual(position) for saved in sides]
    is_float = all(result.type.inexact for result in results)
    is_same = results[0].type == results[1].type and np.array_equal(bytes_of(given[0]), bytes_of(given[1]))
    if is_same and not any(result.allowed for result in results):
        return Gap(position, True, is_float, 0.0, (None, None))

    actual = [widen(array, result.type.dtype) for array, result in zip(given, results)]
    exact = [saved.exact(position) if result.allowed else None for saved, result in zip(sides, results)]
    known = [a if x is None else x for a, x in zip(actual, exact)]
    factors = np.minimum(damping(known[0]), damping(known[1]))
    size = max(rms(sizes(x * factors)) for x in known) or max(rms(sizes(x * 1.0)) for x in actual)

    def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return measures(distances(first, second) * factors if is_float else np.asarray(first != second, float))

    def share(errors: np.ndarray) -> float:
        if not is_float:
            return float(errors[0] ** 2)
        if size:
            return float(errors[0] / size)
        return math.inf if errors[0] else 0.0

    errors = [None if x is None else between(a, x) for a, x in zip(actual, exact)]
    within = (
        x is not None and result.is_tight and bool((between(other, x) <= result.allowed).all())
        for other, x, result in zip(reversed(actual), exact, results)
    )
    gap = Gap(
        position,
        is_same,
        is_float,
        share(between(*actual)),
        tuple(None if each is None else share(each) for each in errors),
        within_noise_of=tuple(within),
    )
    if actual[0].dtype.kind == "f" and actual[0].shape[-1:] >= (_FEW_CLASSES,) and gap.actual < LOOSE:
        tops = [array.argmax(axis=-1) for array in actual]
        gap = dataclasses.replace(gap, other_tops=int((tops[0] != tops[1]).sum()), rows=tops[0].size)
    first, second = exact
    if first is None or second is None:
        return gap
    apart = between(first, second)
    if not is_float:
        is_one = not apart.any()
        return dataclasses.replace(
            gap, exact=share(apart), is_one_value=is_one, computes_alike=is_one, is_within_errors=is_one
        )
    own = measures(sizes(first * factors))
    formats = [DTYPES[result.type.dtype].format or F64 for result in results]
    roundoff = max(format.roundoff for format in formats)
    scatter = np.nan_to_num(np.max([each for each in errors if each is not None], axis=0), posinf=0)
    if first.size < _FEW or roundoff == F64.roundoff:
        scatter = np.maximum(scatter, np.minimum(np.max([result.allowed for result in results], axis=0), LOOSE * own))
    constants = np.minimum(2 * np.max([result.of_constants for result in results], axis=0), LOOSE * own)
    constants = np.maximum(constants, 2 * roundoff * own)
    # A few large elements may hide that many small ones have nothing to do with each other.
    rounded = np.maximum(distances(actual[0], first), distances(actual[1], second))
    is_far = (rounded > 0) & (
        distances(first, second) > np.maximum(_FEW * rounded, _FAR_ROUNDOFFS * roundoff * sizes(first))
    )
    has_far_part = first.size >= _FEW and is_far.mean() > _FAR_SHARE and roundoff > F64.roundoff
    return dataclasses.replace(
        gap,
        exact=share(apart),
        is_one_value=bool((apart <= IDENTICAL * own).all()) and not has_far_part,
        computes_alike=bool((apart <= scatter + constants).all()) and not has_far_part,
        is_within_errors=bool((apart <= _OF_ERRORS * scatter + constants).all()) and not has_far_part,
    )
