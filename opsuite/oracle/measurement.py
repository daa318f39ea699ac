"""How far the results of a sweep are from the exact ones, and where they are outside their bounds."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from opsuite.ops.accuracy.geometry import spelt_arguments
from opsuite.ops.accuracy.regions import REGIONS, leading, regions_of
from opsuite.ops.accuracy.steps import NEARLY_SUBNORMAL, Measurable, is_subnormal
from opsuite.oracle.compare import Comparison, outside
from opsuite.oracle.fills import Fill
from opsuite.oracle.pattern import Look
from opsuite.oracle.tightness import INFINITELY_FAR
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.enclosure import gap
from opsuite.steps.allowances import unit

Grade = Literal["wrong", "excusable"]
"""`excusable` is within the looser bound: that of the textbook's derivative, or of the function without a tolerance."""
_LISTED = 4
# The axis of the argument has so many bins for each doubling of the exponent, on either side of 1.
_BINS_PER_OCTAVE = 3
_REACH = 11 * _BINS_PER_OCTAVE
BINS = 2 * _REACH


@dataclasses.dataclass(frozen=True)
class Breach:
    """The elements of one region that are outside their bounds in one way."""

    region: str
    grade: Grade
    look: str
    """A `Look`, where they are not simply other numbers."""
    count: int
    arguments: str
    """Some of them, the worst first."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Measurement:
    budget: float
    ulps: float = 0.0
    """The largest error of a normal result on normal arguments. `INFINITELY_FAR` where that is no number."""
    at: str = ""
    """Its argument."""
    judged: int = 0
    unjudged: int = 0
    breaches: tuple[Breach, ...] = ()
    curve: str = ""
    """The largest error in each bin that has one, as `BIN:ULPS`. Those of negative arguments come after `BINS`."""

    @property
    def points(self) -> dict[int, float]:
        return {int(bin): float(ulps) for bin, _, ulps in (word.partition(":") for word in self.curve.split())}

    def outside(self, grade: Grade) -> int:
        return sum(breach.count for breach in self.breaches if breach.grade == grade)

    def joined(self, other: "Measurement") -> "Measurement":
        """With that of further arguments."""
        worst = other if other.ulps > self.ulps or not self.at else self
        points = self.points
        for bin, ulps in other.points.items():
            points[bin] = max(ulps, points.get(bin, 0))
        breaches: dict[tuple[str, ...], Breach] = {}
        for breach in (*self.breaches, *other.breaches):
            key = (breach.region, breach.grade, breach.look)
            first = breaches.get(key, dataclasses.replace(breach, count=0))
            breaches[key] = dataclasses.replace(first, count=first.count + breach.count)
        return dataclasses.replace(
            worst,
            judged=self.judged + other.judged,
            unjudged=self.unjudged + other.unjudged,
            breaches=tuple(breaches.values()),
            curve=_curve(points),
        )


def place_of(size: np.ndarray) -> np.ndarray:
    """On the axis of the argument, from 0 to `BINS`. It is the logarithm of the exponent, so that 1 gets most room."""
    exponent = np.log2(size)
    return _REACH + _BINS_PER_OCTAVE * np.copysign(np.log2(1 + abs(exponent)), exponent)


def _curve(points: dict[int, float]) -> str:
    return " ".join(f"{bin}:{min(ulps, 1e300):.2g}" for bin, ulps in sorted(points.items()))


class Errors:
    """Of the results of one run of a sweep. They all have one enclosure, and each element counts with its worst."""

    def __init__(self, fill: Fill, results: Sequence[np.ndarray]):
        enclosure = fill.evaluation.results[0]
        assert isinstance(enclosure, Measurable)
        self._enclosure = enclosure
        self._arguments = np.stack(list(fill.arrays.values()))
        self._dtype = self._arguments.dtype.name
        self._device = fill.evaluation.device
        with np.errstate(all="ignore"):
            self._operands = list(widen(self._arguments, self._dtype))
            self._leading = leading(self._arguments)
            self._take(results)
            self._grade()

    def _take(self, results: Sequence[np.ndarray]) -> None:
        enclosure = self._enclosure
        self.actual = widen(results[0], enclosure.dtype)
        self.positions = np.zeros(self.actual.shape, int)
        """Which result each element was taken from."""
        self.ulps = self._in_ulps(self.actual)
        self._outside = outside(self.actual, enclosure)
        for position, result in enumerate(results[1:], 1):
            if result.tobytes() == results[0].tobytes():
                continue
            actual = widen(result, enclosure.dtype)
            ulps = self._in_ulps(actual)
            is_outside = outside(actual, enclosure)
            is_worse = np.where(is_outside == self._outside, ulps > self.ulps, is_outside)
            self.actual = np.where(is_worse, actual, self.actual)
            self.ulps = np.where(is_worse, ulps, self.ulps)
            self.positions[is_worse] = position
            self._outside |= is_outside

    def _in_ulps(self, actual: np.ndarray) -> np.ndarray:
        enclosure = self._enclosure
        distance = np.maximum(gap(actual, enclosure.exact).astype(float) - enclosure.slack, 0)
        ulps = distance / unit(abs(enclosure.value), self._device.format_of(enclosure.dtype))
        return np.where(np.isfinite(ulps), ulps, INFINITELY_FAR)

    def _grade(self) -> None:
        self._wrong = self._outside
        self._looser_bound = self._enclosure.radius
        if self._outside.any() and (looser := self._enclosure.looser()):
            self._wrong = self._outside & outside(self.actual, looser)
            self._looser_bound = np.fmax(self._looser_bound, looser.radius - gap(looser.value, self._enclosure.value))

    def breaches(self) -> Iterator[tuple[Breach, np.ndarray]]:
        """Each with the places of its elements, the worst first. Wrong ones come before excusable ones."""
        places = np.flatnonzero(self._outside)
        places = places[np.argsort(-self.ulps[places], kind="stable")]
        regions = regions_of(self._leading[places], self._device.format_of(self._dtype))
        actual = self.actual[places]
        is_wrong = self._wrong[places]
        looks = np.select(
            [~is_wrong, np.isnan(actual), np.isinf(actual), actual == self._enclosure.value[places]],
            ["", Look.NAN.value, Look.INFINITE.value, Look.SIGN_OF_ZERO.value],
            "",
        )
        grades: dict[Grade, np.ndarray] = {"wrong": is_wrong, "excusable": ~is_wrong}
        for grade, is_of_grade in grades.items():
            for region in np.unique(regions[is_of_grade]):
                is_here = is_of_grade & (regions == region)
                for look in np.unique(looks[is_here]):
                    own = places[is_here & (looks == look)]
                    listed = own[np.unique(np.linspace(0, own.size // 2, _LISTED).astype(int))]
                    yield Breach(REGIONS[region], grade, str(look), own.size, self.arguments_at(listed)), own

    def arguments_at(self, places: Sequence[int] | np.ndarray) -> str:
        return spelt_arguments(self._arguments[:, places], self._dtype)

    def comparison(self, places: np.ndarray, grade: Grade) -> Comparison:
        """In which only these elements are wrong."""
        wrong = np.zeros(self.actual.shape, bool)
        wrong[places] = True
        bound = self._looser_bound if grade == "wrong" else self._enclosure.radius
        return Comparison("wrong", self.actual, self._enclosure.value, bound, wrong)

    def measurement(self) -> Measurement:
        enclosure = self._enclosure
        is_judged = np.isfinite(enclosure.radius)
        judged = int(is_judged.sum())
        breaches = tuple(breach for breach, _ in self.breaches())
        result = Measurement(
            budget=enclosure.budget, judged=judged, unjudged=is_judged.size - judged, breaches=breaches
        )
        with np.errstate(all="ignore"):
            places = np.flatnonzero(is_judged & self._is_normal())
            if not places.size:
                return result
            worst = int(places[self.ulps[places].argmax()])
            ulps = float(self.ulps[worst])
            curve = _curve(self._binned(places))
        shown = math.ceil(ulps * 100 - 0.1) / 100 if ulps < 1e6 else ulps
        return dataclasses.replace(result, ulps=shown, at=self.arguments_at([worst]), curve=curve)

    def _is_normal(self) -> np.ndarray:
        """Where neither an argument nor the result is subnormal, and nothing was flushed on the way."""
        enclosure = self._enclosure
        size = abs(enclosure.value)
        tiny = self._device.format_of(enclosure.dtype).tiny
        is_flushed = (self.ulps > enclosure.budget) & (gap(self.actual, enclosure.value) <= NEARLY_SUBNORMAL * tiny)
        result = (size >= tiny) & ~is_flushed | self._outside
        for x in self._operands:
            result &= ~is_subnormal(x, self._device.format_of(self._dtype))
        return result & (size <= DTYPES[enclosure.dtype].greatest)

    def _binned(self, places: np.ndarray) -> dict[int, float]:
        numbers = self._leading[places]
        bins = np.clip(np.nan_to_num(place_of(abs(numbers))), 0, BINS - 1).astype(int) + np.where(numbers < 0, BINS, 0)
        largest = np.full(2 * BINS, -1.0)
        np.maximum.at(largest, bins, self.ulps[places])
        return {int(bin): float(largest[bin]) for bin in np.flatnonzero(largest >= 0)}
