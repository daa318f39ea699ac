"""What a function may get wrong where it stands: its budget, and what its neighbours add to that."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from opsuite.errors import require
from opsuite.program.dtypes import F32, F64, Format
from opsuite.program.enclosure import gap
from opsuite.program.evaluation import Site
from opsuite.program.step import call
from opsuite.steps.budgets import budget, of_folding, through_float32, without_fma

# Under `ulps=N` a narrow type may be rounded after each of the few operations that make up a function.
_NARROW_ULPS = 3
# A result that is rounded from a wider one misses correct rounding by a hair.
_HAIR = 2.0**-10


@dataclasses.dataclass(frozen=True)
class Accuracy:
    """StableHLO's `result_accuracy`, which JAX's functions take as `accuracy`."""

    mode: Literal["default", "highest", "tolerance"] = "default"
    atol: float = 0.0
    rtol: float = 0.0
    ulps: int = 0

    def __post_init__(self) -> None:
        tolerances = (self.atol, self.rtol, self.ulps)
        require(all(0 <= each < math.inf for each in tolerances), "a tolerance must be finite, and not negative")
        require(any(tolerances) == (self.mode == "tolerance"), "atol, rtol or ulps goes with the mode `tolerance`")

    @classmethod
    def read(cls, attribute: dict[str, Any] | None) -> "Accuracy":
        if not attribute:
            return cls()
        return cls(attribute["mode"].lower(), attribute["atol"], attribute["rtol"], attribute["ulps"])

    def describe(self) -> str:
        tolerances = {"atol": self.atol, "rtol": self.rtol, "ulps": self.ulps}
        return ", ".join(f"{name}={value:g}" for name, value in tolerances.items() if value) or self.mode

    @property
    def source(self) -> str | None:
        if self.mode == "tolerance":
            return call("lax.Tolerance", atol=self.atol or None, rtol=self.rtol or None, ulps=self.ulps or None)
        return "lax.AccuracyMode.HIGHEST" if self.mode == "highest" else None


DEFAULT = Accuracy()
HIGHEST = Accuracy("highest")


@dataclasses.dataclass(frozen=True)
class Allowance:
    format: Format
    ulps: float = 0.0
    """In the last place of the result's binade."""
    ulps_near_one: float | None = None
    """Where `ulps` is reached only far from 1, by an exponential whose argument was rounded twice."""
    relative: float = 0.0
    floor: float = 0.0
    """`relative` is a share of the result's size plus this."""
    absolute: float = 0.0
    """What is allowed however small the result is."""
    argument: float = 0.0
    """The share of itself by which the argument may be off."""

    def error(self, size: np.ndarray) -> np.ndarray:
        """Of a result of this size."""
        error = self.relative * (size + self.floor)
        if self.ulps:
            error = error + self._ulps_at(size) * unit(size, self.format)
        return np.maximum(error, self.absolute)

    def _ulps_at(self, size: np.ndarray) -> np.ndarray | float:
        if self.ulps_near_one is None:
            return self.ulps
        return np.fmin(self.ulps, self.ulps_near_one + 2 * abs(np.log(size)))

    @property
    def share(self) -> float:
        """The most that it comes to of a normal result, without what is absolute."""
        return self.relative + 2 * self.ulps * self.format.roundoff


def unit(size: np.ndarray, format: Format) -> np.ndarray:
    """One in the last place of a number of this size."""
    exponent = np.frexp(np.fmin(np.fmax(size, format.tiny), format.largest))[1]
    return np.ldexp(1.0, exponent - format.digits)


def is_flat(at: Site) -> bool:
    """Whether one budget stands for all functions. Data is chosen under such a budget, so its rules must not change."""
    return at.walk.device.assumptions.ulps is not None


def allowance(at: Site, function: str, accuracy: Accuracy = DEFAULT, alone: bool | None = None) -> Allowance:
    """For JAX's `function` here. `alone` overrules the site."""
    alone = at.is_alone if alone is None else alone
    if flat := at.walk.device.assumptions.ulps:
        allowed = Allowance(at.format, relative=at.ulps(flat, _NARROW_ULPS), argument=at.ulps(2, 0))
    else:
        allowed = _of_table(at, function, accuracy, alone)
    if accuracy.mode == "tolerance":
        allowed = _within_tolerance(at, allowed, accuracy)
    return allowed if alone or is_flat(at) else _among_others(at, allowed)


def wide_ulps(at: Site, function: str) -> float:
    """The budget in float32, or in float64 for a result of that type. It is for a step that has the function inside."""
    assumptions = at.walk.device.assumptions
    dtype = "float64" if at.format.digits > F32.digits else "float32"
    return assumptions.ulps or budget(function, dtype, assumptions.functions)


def is_direct(at: Site) -> bool:
    """Whether a quotient or a power is one operation of a CPU or a GPU. XLA rewrites one by a broadcast."""
    is_native = at.walk.device.assumptions.functions in ("cpu", "gpu") and at.type.kind == "float"
    return at.is_alone and is_native and not is_flat(at) and not at.node.operands[1].step


def own_error(at: Site, value: np.ndarray, precise: Callable[[], np.ndarray], ulps: int = 0) -> np.ndarray | float:
    """Of the reference's `value`, where that counts: its distance from a `precise` one that is `ulps` off."""
    if is_flat(at) or at.format.digits < F64.digits:
        return 0.0
    exact = precise()
    error = gap(value, exact) + 4 * np.finfo(np.longdouble).eps * abs(value) + ulps * unit(abs(value), F64)
    barely_overflows = np.isinf(value) & (abs(exact) / 4 < F64.largest)
    return np.select([np.isfinite(value), barely_overflows], [error, np.inf], 0).astype(float)


def extended(value: np.ndarray) -> np.ndarray:
    return value.astype(np.clongdouble if value.dtype.kind == "c" else np.longdouble)


def _of_table(at: Site, function: str, accuracy: Accuracy, alone: bool) -> Allowance:
    hardware = at.walk.device.assumptions.functions
    published = budget(function, at.dtype, hardware, accuracy.mode == "highest")
    ulps = max(published, through_float32(function, at.dtype, hardware))
    if not at.walk.device.has_fma:
        ulps = max(ulps, without_fma(function, at.dtype))
    if not alone:
        ulps = max(ulps, of_folding(function, at.dtype))
    return Allowance(at.format, ulps + _HAIR)


def _within_tolerance(at: Site, allowed: Allowance, accuracy: Accuracy) -> Allowance:
    """The largest of the tolerances holds, and no result is asked to be better than correctly rounded."""
    relative = max(accuracy.rtol, 2 * accuracy.ulps * at.format.roundoff)
    if at.walk.differentiated:  # JAX hands the tolerance on to some of a derivative's functions, and not to others.
        return dataclasses.replace(allowed, relative=allowed.relative + relative, absolute=accuracy.atol)
    ulps = 0.5 + _HAIR if relative <= at.format.roundoff else _HAIR
    return Allowance(at.format, ulps, relative=relative, absolute=accuracy.atol, argument=allowed.argument)


def _among_others(at: Site, allowed: Allowance) -> Allowance:
    """XLA merges functions, as exp(a) * exp(b) into exp(a + b), which rounds the argument once more."""
    if at.liberties:  # A kernel may take another way, such as an exponential to base 2.
        return dataclasses.replace(allowed, ulps=allowed.ulps + 1, argument=at.ulps(2, 0))
    if at.walk.differentiated:  # The formula of a derivative differs between releases.
        return dataclasses.replace(allowed, ulps=allowed.ulps + 2, argument=at.ulps(2, 0))
    return dataclasses.replace(allowed, argument=at.ulps(1, 0))
