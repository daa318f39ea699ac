"""Judges one result against one fill."""

import dataclasses
from typing import Literal

import numpy as np

from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.promises import forward_step
from opsuite.program.arithmetic import Gate
from opsuite.program.dtypes import DTYPES, F32, widen


@dataclasses.dataclass(frozen=True)
class Comparison:
    verdict: Literal["pass", "inexact", "wrong"]
    actual: np.ndarray
    expected: np.ndarray
    bound: np.ndarray
    wrong: np.ndarray
    """True at each element that breaks its bound."""


def type_mismatch(fills: Fills, shape: tuple[int, ...], dtype: str) -> tuple[str, str] | None:
    """What differs, `shape` or `dtype`, and how."""
    expected = fills.program.output.type
    if tuple(shape) != expected.shape:
        return "shape", f"the result has shape {tuple(shape)}, not {expected.shape}"
    if dtype != expected.dtype:
        return "dtype", f"the result is {dtype}, not {expected.dtype}"
    return None


def compare(fills: Fills, fill: Fill, result: np.ndarray) -> Comparison:
    """Compares every element of a result that has the right shape and dtype."""
    estimate, dtype = fill.evaluation.result, fills.program.output.type.dtype
    with np.errstate(all="ignore"):
        actual, expected = widen(result, dtype), estimate.value
        bound = np.broadcast_to(0.0 if estimate.error is None else estimate.error, expected.shape)
        wrong = _outside(actual, expected, estimate.error)
        if fill.bitwise and DTYPES[dtype].kind == "float":
            wrong = wrong | (np.signbit(actual) != np.signbit(expected))
        if not wrong.any():
            return Comparison("pass", actual, expected, bound, wrong)
        if DTYPES[dtype].inexact and _may_use_transforms(fills):
            looser = fills.evaluate(fill.recipes, fill.arrays, transforms=True).result.error
            assert looser is not None
            if fill.name in ("exact", "poison") and not _may_flip(fills):
                # It must still round to the right answer, as far as float32 can tell.
                noise = 16 * F32.roundoff * estimate.magnitude.max(initial=0)
                looser = np.where(bound > 0, looser, np.minimum(looser, max(0.49 * estimate.quantum, noise)))
            bound, wrong = np.asarray(looser), _outside(actual, expected, looser)
    return Comparison("wrong" if wrong.any() else "inexact", actual, expected, bound, wrong)


def _outside(actual: np.ndarray, expected: np.ndarray, bound: np.ndarray | None) -> np.ndarray:
    outside = np.asarray(actual != expected if bound is None else ~(abs(actual - expected) <= bound))
    if expected.dtype.kind != "i" and outside.any():  # Poison that should stay in place is NaN on both sides.
        return np.asarray(outside & ~(np.isnan(actual) & np.isnan(expected)))
    return outside


def _may_use_transforms(fills: Fills) -> bool:
    floats = (node for node in fills.program.needed() if DTYPES[node.type.dtype].inexact)
    return fills.device.may_use_transforms and any(getattr(forward_step(n), "may_use_transforms", 0) for n in floats)


def _may_flip(fills: Fills) -> bool:
    """Whether the least noise around a computed 0 can open a ReLU's derivative."""
    return any(isinstance(n.step, Gate) and len(n.operands) > 1 and n.operands[1].step for n in fills.program.needed())
