"""Judges one result against one fill."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np

from opsuite.oracle.fills import Fill, Fills
from opsuite.program.dtypes import DTYPES, F32, widen
from opsuite.program.enclosure import Enclosure, gap

_FEWEST_DIGITS = 8
_TELLING = 64
_NEARLY_ALL = 0.98


class Typed(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...


@dataclasses.dataclass(frozen=True)
class Comparison:
    verdict: Literal["pass", "inexact", "wrong"]
    actual: np.ndarray
    expected: np.ndarray
    bound: np.ndarray
    wrong: np.ndarray
    """True at each element that lies outside its bound."""
    is_statistical: bool = False
    """Whether it is wrong only by the bound that simulated rounding gives."""


def type_mismatch(fills: Fills, results: Sequence[Typed]) -> tuple[str, str] | None:
    """What differs, `shape` or `dtype`, and how."""
    if len(results) != len(fills.program.outputs):
        return "shape", f"there are {len(results)} results, not {len(fills.program.outputs)}"
    for result, expected in zip(results, (node.type for node in fills.program.outputs)):
        if tuple(result.shape) != expected.shape:
            return "shape", f"the result has shape {tuple(result.shape)}, not {expected.shape}"
        if result.dtype.name != expected.dtype:
            return "dtype", f"the result is {result.dtype.name}, not {expected.dtype}"
    return None


def compare(fills: Fills, fill: Fill, result: np.ndarray, index: int = 0) -> Comparison:
    """Compares every element of result `index`, which has the right shape and dtype."""
    enclosure = fill.evaluation.results[index]
    with np.errstate(all="ignore"):
        worst_case = _by_worst_case(fills, fill, widen(result, enclosure.dtype), index)
        if worst_case.verdict == "wrong" or not (DTYPES[enclosure.dtype].inexact and worst_case.bound.any()):
            return worst_case
        distance = np.where(worst_case.bound > 0, gap(worst_case.actual, worst_case.expected), 0)
        likely = fill.noise.bound(index, distance)
        wrong = np.isfinite(likely) & ~(distance <= likely)
        if wrong.any():
            bound = np.minimum(worst_case.bound, likely)
            return dataclasses.replace(worst_case, verdict="wrong", bound=bound, wrong=wrong, is_statistical=True)
        if fills.device.assumptions.rounding != "faithful" and (truncated := _truncated(worst_case, enclosure.dtype)):
            return truncated
        fills.note_result(fill, index, worst_case.actual)
    return worst_case


def _truncated(passed: Comparison, dtype: str) -> Comparison | None:
    """Where a narrow result is the exact one cut off toward zero, in nearly every element in which that shows.

    A few roundings to the nearest may give any one of those values, but not all of them.
    """
    format = DTYPES[dtype].format
    if not format or not _FEWEST_DIGITS <= format.digits < F32.digits or passed.expected.size < _TELLING:
        return None
    mantissa, exponent = np.frexp(passed.expected)
    cut, nearest = (
        np.ldexp(way(np.ldexp(mantissa, format.digits)), exponent - format.digits) for way in (np.trunc, np.rint)
    )
    shows = (cut != nearest) & (abs(cut) >= format.tiny) & np.isfinite(passed.bound) & np.isfinite(cut)
    is_cut = passed.actual == cut
    if not (shows.any() and is_cut[shows].mean() >= _NEARLY_ALL and is_cut[~shows].mean() >= _NEARLY_ALL):
        return None
    if len(np.unique(abs(cut[shows]))) < _TELLING:  # Equal values round alike.
        return None
    bound = np.ldexp(0.5, exponent - format.digits)
    return dataclasses.replace(passed, verdict="wrong", bound=bound, wrong=shows & is_cut, is_statistical=True)


def _by_worst_case(fills: Fills, fill: Fill, actual: np.ndarray, index: int) -> Comparison:
    enclosure = fill.evaluation.results[index]
    expected = enclosure.value
    bound = np.broadcast_to(enclosure.radius, expected.shape)
    wrong = outside(actual, enclosure)
    if not wrong.any():
        return Comparison("pass", actual, expected, bound, wrong)
    if fills.may_use_transforms:
        walk = fills.evaluate(fill.recipes, fill.as_drawn, fills.device, transforms=True)
        looser = walk.results[index].radius
        if fill.name in ("exact", "poison") and not walk.jumps and not fills.special:
            # It must still round to the right answer, as far as float32 can tell.
            noise = 16 * F32.roundoff * enclosure.magnitude.max(initial=0)
            looser = np.where(bound > 0, looser, np.minimum(looser, max(0.49 * enclosure.quantum, noise)))
        bound = np.broadcast_to(looser, expected.shape)
        wrong = outside(actual, dataclasses.replace(enclosure, error=bound, verbatim=False))
    return Comparison("wrong" if wrong.any() else "inexact", actual, expected, bound, wrong)


def outside(actual: np.ndarray, enclosure: Enclosure) -> np.ndarray:
    """Where `actual`, widened, is not among the enclosure's values."""
    expected = enclosure.value
    error = enclosure.error
    kind = DTYPES[enclosure.dtype].kind
    differs = np.asarray(actual != expected)
    if error is not None and differs.any():
        distance = gap(dataclasses.replace(enclosure, value=actual).numbers + 0.0, enclosure.numbers + 0.0)
        differs = differs & ~((error > 0) & (distance <= error) | np.isinf(error))
    if kind in ("float", "complex") and differs.any():
        differs = differs & ~(np.isnan(actual) & np.isnan(expected))
    if kind == "float" and enclosure.verbatim:
        differs = differs | (expected == 0) & (np.signbit(actual) != np.signbit(expected))
    return np.asarray(differs)
