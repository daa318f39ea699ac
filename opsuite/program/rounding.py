"""What rounding does to an operand that is narrowed, and to a sum or a product."""

import dataclasses
import math

import numpy as np

from opsuite.program.dice import Summation
from opsuite.program.dtypes import DTYPES, F64, Format
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.promises import Promise
from opsuite.program.survey import MASKING

# How often the partial sums of shards may be rounded to the result's type, each at the size of the whole.
_SHARD_ROUNDINGS = 8


def narrowed(at: Site, x: Enclosure, formats: Promise, roundoffs: int, as_a_whole: bool = False) -> Enclosure:
    """`x` once it is held in the format that a step may compute on. Unless `as_a_whole`, its terms may be instead."""
    format = formats.operands
    own = DTYPES[x.dtype].format
    if own and format.holds(own):
        return x
    inexact = may_round(x, x.magnitude, format)
    if inexact is None:
        return x
    most = x.radius + (np.fmin(x.magnitude, abs(x.value.real) + abs(x.value.imag)) if as_a_whole else x.magnitude)
    relative = 2.0 ** (1 - formats.split_digits) if formats.split_digits else roundoffs * format.roundoff
    limit = format.largest if at.walk.device.assumptions.rounding == "faithful" else format.overflows_at
    overflows = (most >= limit) & (most > format.largest)  # A tie goes to the even neighbour, beyond the range.
    overflows = overflows & ~_is_masked(at, x, format)
    return x.widened(np.where(inexact, np.where(overflows, np.inf, relative * most + format.tiny), 0))


def _is_masked(at: Site, x: Enclosure, format: Format) -> np.ndarray:
    """Where a kernel's value is a mask that `format` holds, beside which all its other terms vanish."""
    if not at.liberties or at.walk.device.surveys:
        return np.zeros((), bool)
    size = -x.value.real
    return np.asarray((size > MASKING) & (size <= format.largest) & (x.magnitude <= size * (1 + format.roundoff)))


def may_round(x: Enclosure, peak: np.ndarray, format: Format) -> np.ndarray | None:
    """Where `format` may have to round `x`, whose partial results reach `peak`. None is nowhere."""
    beyond = peak > format.exact_up_to(x.quantum)
    if x.error is not None:
        return beyond | (x.error > 0)
    return beyond if beyond.any() else None


@dataclasses.dataclass(frozen=True)
class Rounding:
    """Of the sums or products `x`."""

    at: Site
    formats: Promise
    x: Enclosure
    peak: np.ndarray
    """What no partial result exceeds, in any order."""
    operations: np.ndarray
    roundoffs: int
    """Of each operation."""
    rounds_products: bool = True
    """Where the accumulator is wider than the result: whether each product may be rounded to the result's format."""

    @property
    def _unit(self) -> float:
        """The reference itself sums in float64."""
        return self.roundoffs * (self.x.accumulator.roundoff + F64.roundoff)

    @property
    def _is_stored_narrower(self) -> bool:
        return not self.formats.result.holds(self.x.accumulator)

    @property
    def _flushed(self) -> np.ndarray:
        """What subnormals may lose."""
        return self.operations * self.x.accumulator.tiny + (self.formats.result.tiny if self._is_stored_narrower else 0)

    def worst_case(self) -> np.ndarray:
        relative = self.operations * self._unit
        # To the nearest, there are no terms of higher order (Jeannerod and Rump, SIAM J. Matrix Anal. Appl. 34, 2013).
        if self.roundoffs > 1:
            relative = np.expm1(np.minimum(relative, 50))
        error = relative * self.peak
        if self.formats.rounds_once:
            shards = np.minimum(self.operations, _SHARD_ROUNDINGS) if self.at.walk.sharded else 0
            return self._stored(error, self.peak * (self.rounds_products + shards))
        if self._is_stored_narrower:
            error = error + 2 * self.formats.result.roundoff * (self.peak + error)
        return error + self._flushed

    def likely(self, sums: Summation) -> np.ndarray:
        """The bound of a single error that is as large as all of its roundings together are likely to be."""
        roundings = np.maximum(np.sqrt(self.operations), sums.roundings)
        if self.at.walk.device.assumptions.rounding != "nearest" and self.roundoffs > 1:
            roundings = np.maximum(roundings, self.operations / 4)  # Truncation errs toward zero each time.
        size = abs(self.x.value)
        error = self._unit / self.roundoffs * (roundings * sums.partial + size) + sums.absorbed / 2
        if not self._is_stored_narrower:
            return error + self._flushed
        shards = math.sqrt(_SHARD_ROUNDINGS) if self.at.walk.sharded else 0
        return self._stored(error, 2 * sums.partial * (self.rounds_products + shards))

    def _stored(self, error: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """With the rounding to the result's format: of the whole, and of `parts` of so much together."""
        roundoff = self.at.roundoffs() * self.formats.result.roundoff
        error = error + roundoff * parts
        flushed = self._flushed
        if self.rounds_products:
            flushed = flushed + self.operations * self.formats.result.tiny
        return error + roundoff * (abs(self.x.value) + self.x.radius + error) + flushed

    def may_overflow(self, error: np.ndarray) -> np.ndarray | bool:
        narrowest = self.x.accumulator.meet(self.formats.result)
        if self.peak.max(initial=0) <= narrowest.largest / 2:
            return False
        if self.formats.rounds_once and not (self.at.walk.sharded or self.rounds_products):
            return (abs(self.x.value) + error > narrowest.largest) | (self.peak + error > self.x.accumulator.largest)
        # One addition is rounded once. That lets a mask of the most negative float pass through it.
        once = (np.maximum(self.operations, self.x.terms) <= 2) & (self.peak <= DTYPES[self.at.dtype].greatest)
        is_harmless = once & (narrowest == self.formats.result) | _is_masked(self.at, self.x, narrowest)
        return (2 * self.peak > narrowest.largest) & ~is_harmless
