"""How wrong values relate to the right ones."""

import dataclasses
import enum
import itertools
from typing import Any

import numpy as np

from opsuite.errors import CaseError
from opsuite.oracle.compare import Comparison
from opsuite.program.dtypes import DType

_PATTERN_ELEMENTS = 1 << 18
_ROWS_LOOKED_AT = 32
_FEW_VALUES = 4
_MANY_VALUES = 32
NOISE = 0.02
"""An error below this share of a result's size is taken for rounding."""


class Look(enum.StrEnum):
    """Findings store these words."""

    NAN_LOST = "NaN lost"
    NAN = "NaN"
    INFINITE = "infinite"
    SIGN_OF_ZERO = "the sign of zero"
    ZERO = "zero"
    NOT_ZERO = "data where zeros belong"
    SATURATED = "saturated"
    SCALED = "scaled by"
    CONJUGATED = "conjugated"
    LOST_PRECISION = "lost precision"
    ROWS_SCALED = "by one factor in each row"
    TRUNCATED = "rounded toward zero"
    TRANSPOSED = "transposed"
    REVERSED = "reversed"
    SHIFTED = "shifted by"
    REORDERED = "the right values in another order"


@dataclasses.dataclass(frozen=True)
class Pattern:
    look: Look
    detail: str = ""
    """The factor or the axes."""

    def __str__(self) -> str:
        return f"{self.look} {self.detail}".strip()

    def to_json(self) -> str:
        return str(self)

    @staticmethod
    def from_json(stored: Any) -> "Pattern":
        for look in Look:
            if isinstance(stored, str) and stored.startswith(look):
                return Pattern(look, stored.removeprefix(look).strip())
        raise CaseError(f"{stored!r:.60} is no pattern of wrong values")


def pattern_of(c: Comparison, dtype: DType) -> Pattern | None:
    actual = c.actual[c.wrong]
    expected = c.expected[c.wrong]
    if np.isnan(actual).all():
        return Pattern(Look.NAN)
    if np.isnan(expected).all():
        return Pattern(Look.NAN_LOST)
    if np.isinf(actual).all():
        return Pattern(Look.INFINITE)
    if (actual == expected).all():
        return Pattern(Look.SIGN_OF_ZERO)
    if not actual.any():
        return Pattern(Look.ZERO)
    if not expected.any():
        return Pattern(Look.NOT_ZERO)
    half = 1 << dtype.bits - 1
    ends = {-half, half - 1} if dtype.kind == "int" else {2 * half - 1}
    if dtype.integer and set(np.unique(actual).tolist()) <= ends:
        return Pattern(Look.SATURATED)
    with np.errstate(all="ignore"):
        ratio = actual / expected
        telling = (expected != expected[0]).any() and np.isfinite(expected).all()
        if telling and np.allclose(ratio, ratio[0], 1e-6, 0) and abs(ratio[0] - 1) > 0.02:
            return Pattern(Look.SCALED, f"{ratio[0]:.4g}")
        if np.iscomplexobj(actual) and (actual == expected.conj()).all():
            return Pattern(Look.CONJUGATED)
        # Even bfloat16 holds the integers up to 256.
        if (abs(ratio - 1) < NOISE).all() and ((expected != np.round(expected)) | (abs(expected) > 256)).all():
            return Pattern(Look.LOST_PRECISION)
    return _rearrangement(c.actual, c.expected) if len(actual) > 1 else None


def bias_of(c: Comparison, dtype: DType) -> Pattern | None:
    """Of small errors, where they are too regular for the noise of rounding."""
    if dtype.kind != "float" or not dtype.format or not c.wrong.ndim:
        return None
    with np.errstate(all="ignore"):
        errors = c.actual / c.expected - 1
    rows = np.argwhere(c.wrong.any(-1))[:_ROWS_LOOKED_AT]
    if all(_has_one_factor(errors[tuple(row)], c.expected[tuple(row)]) for row in rows):
        return Pattern(Look.ROWS_SCALED)
    is_cut = (errors[c.wrong] < 0) & (errors[c.wrong] > -2 * dtype.format.roundoff)
    is_varied = len(np.unique(abs(c.expected[c.wrong]))) >= _MANY_VALUES
    return Pattern(Look.TRUNCATED) if is_cut.all() and is_varied else None


def _has_one_factor(errors: np.ndarray, expected: np.ndarray) -> bool:
    """Equal values round alike, so it takes a few different ones."""
    known = np.isfinite(errors)
    if len(np.unique(abs(expected[known]))) < _FEW_VALUES:
        return False
    typical = np.median(errors[known])
    return bool(abs(errors[known] - typical).max() < abs(typical) / 4)


def _rearrangement(actual: np.ndarray, expected: np.ndarray) -> Pattern | None:
    # A large result is only sorted. That is enough to give it the signature that a small one has.
    axes = [axis for axis, size in enumerate(expected.shape) if size > 1 and expected.size <= _PATTERN_ELEMENTS]
    for a, b in itertools.combinations(axes, 2):
        if np.array_equal(actual.ravel(), expected.swapaxes(a, b).ravel()):
            return Pattern(Look.TRANSPOSED, f"(axes {a} and {b})")
    for axis in axes:
        if np.array_equal(actual, np.flip(expected, axis)):
            return Pattern(Look.REVERSED, f"along axis {axis}")
        got = np.moveaxis(actual, axis, 0)
        want = np.moveaxis(expected, axis, 0)
        for shift in range(1, min(5, len(got))):
            for a_part, e_part, sign in ((got[shift:], want[:-shift], ""), (got[:-shift], want[shift:], "-")):
                if np.count_nonzero(e_part) > 2 and np.array_equal(a_part, e_part):
                    return Pattern(Look.SHIFTED, f"{sign}{shift} along axis {axis}")
    return Pattern(Look.REORDERED) if np.array_equal(np.sort(actual, None), np.sort(expected, None)) else None
