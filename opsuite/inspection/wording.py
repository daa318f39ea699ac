"""What is said of a program that the compiler runs rightly."""

from collections.abc import Sequence

import numpy as np

from opsuite.inspection.estimates import ErrorSource
from opsuite.inspection.instability import Birth, Trouble
from opsuite.oracle.norms import sizes
from opsuite.program.promises import Device
from opsuite.results.inspection import NAMED_LINES, Share

_NARROWED = {"tf32": "TF32 in dots and convolutions", "bfloat16": "the use of bfloat16 in dots and convolutions"}
_CAUSES = {
    ErrorSource.OPERANDS: ("the narrowing of operands in dots", 'precision="highest" would cure that'),
    ErrorSource.NARROW: ("rounding to types narrower than float32", "computing those lines in float32 would lessen it"),
    ErrorSource.SUMS: ("the order and rounding of sums", "only a wider type would lessen it"),
    ErrorSource.ROUTINES: (
        "the rounding of factorisations and solves",
        "an ill-conditioned matrix magnifies that, and repeated eigenvalues or singular values leave the vectors free",
    ),
    ErrorSource.ARITHMETIC: (
        "the rounding of elementwise arithmetic and functions",
        "only a wider type or another formula would lessen it",
    ),
}
_BIRTHS = {
    Trouble.NAN: "a NaN is born in {kind}",
    Trouble.OVERFLOW: "{kind} overflows {dtype}",
    Trouble.POLE: "{kind} meets a pole",
    Trouble.CANCELLATION: "{kind} cancels, and the relative error grows {growth}",
    Trouble.GROWTH: "the relative error grows from step to step, and most in this {kind}, {growth}",
    Trouble.NARROW_SUM: "{kind} adds up in {dtype}, which loses the later terms",
}


def share_of(cause: ErrorSource, share: float, lines: Sequence[str], device: Device) -> Share:
    name, cure = _CAUSES[cause]
    if cause == ErrorSource.OPERANDS:
        name = _NARROWED.get(device.assumptions.precision, name)
    return Share(name, cure, share, tuple(lines[:NAMED_LINES]))


def instability(birth: Birth, result: np.ndarray, exact: np.ndarray, name: str) -> str:
    growth = f"{birth.growth:.0f}-fold" if birth.growth < 1e6 else f"{birth.growth:.0e}-fold"
    cause = _BIRTHS[birth.trouble].format(kind=birth.kind, dtype=birth.dtype, growth=growth)
    for word, found in (("NaN", np.isnan(result)), ("infinite", np.isinf(result))):
        if found.any():
            return f"{cause}: {int(found.sum())} of {result.size} elements of {name} are {word}"
    worst = np.unravel_index(np.argmax(sizes(result - exact)), result.shape)
    at = f" at {[int(i) for i in worst]}" if worst else ""
    return f"{cause}: {name} is {result[worst]:.7g}{at}, and {exact[worst]:.7g} in exact arithmetic"
