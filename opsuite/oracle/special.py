"""Fills for what small integers and ordinary floats cannot show.

| fill | what it catches |
|---|---|
| ties | the wrong choice among equal elements |
| positive, fractions | faults that a NaN from outside a function's domain would hide |
| distinct | a wrong derivative of a maximum |
| past the end, negative, far out of range | a missing clamp; a truncated index |
| wide | a function that is wrong for small or large arguments |
| extreme | a dropped NaN; saturation |
"""

import math
from collections.abc import Callable, Iterable, Iterator

from opsuite.oracle.data import Picks, Recipe, Shuffled
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Program
from opsuite.program.types import Input

_Rule = Callable[[Input, int], Recipe | None]
"""From an input and a seed. With None the input gets small integers."""


def special_fills(program: Program, singular: bool) -> Iterator[tuple[str, _Rule]]:
    """`singular` says that ordinary data took some function to a pole, or out of its domain."""
    inputs = [spec for spec in program.inputs.values() if not spec.constant]
    floats = any(spec.type.inexact for spec in inputs)
    linear = all(hasattr(node.step, "algebra") for node in program.nodes if node.operands)
    yield "ties", _ties
    if singular:
        yield from (("positive", _positive), ("fractions", _fractions))
    if program.differentiated and not linear:
        yield "distinct", _distinct
    if any(map(_may_stray, inputs)):
        yield from (("past the end", _past_the_end), ("negative", _negative), ("far out of range", _far))
    if floats and not linear:
        yield "wide", _wide
    if not program.differentiated:
        yield "extreme", _extreme


def _ties(spec: Input, seed: int) -> Recipe | None:
    if spec.role:
        return None if spec.role.order or spec.role.kind != "index" else Recipe(seed, 0, min(spec.role.extent, 2))
    return Recipe(seed, 0, 2, signed=spec.type.kind not in ("bool", "uint"))


def _positive(spec: Input, seed: int) -> Recipe | None:
    return None if spec.role or spec.type.kind == "bool" else Recipe(seed, 2, 6)


def _fractions(spec: Input, seed: int) -> Recipe | None:
    return Recipe(seed, 2, 6, scale=1 / 8) if spec.type.inexact and not spec.role else _positive(spec, seed)


def _distinct(spec: Input, seed: int) -> Recipe | None:
    """A maximum has a derivative only where nothing ties."""
    dtype = DTYPES[spec.type.dtype]
    if dtype.kind != "float" or not dtype.format or spec.role:
        return None
    span = min(4 * spec.type.size + 8, 2**dtype.format.digits)
    return Shuffled(seed, 1, span, scale=max(2.0 ** (2 - span.bit_length()), dtype.format.tiny))


def _may_stray(spec: Input) -> bool:
    return bool(spec.role and spec.role.kind == "index" and not spec.role.strict)


def _indices(spec: Input, seed: int, *outside: int) -> Recipe | None:
    if not (spec.role and _may_stray(spec)):
        return None
    dtype = DTYPES[spec.type.dtype]
    inside = (0, spec.role.extent // 2, spec.role.extent - 1) if spec.type.size > 2 else ()
    return Picks(seed, values=_text(min(max(n, dtype.least), dtype.greatest) for n in (*outside, *inside)))


def _past_the_end(spec: Input, seed: int) -> Recipe | None:
    extent = spec.role.extent if spec.role else 0
    return _indices(spec, seed, extent, extent + 1, 2 * extent + 3)


def _negative(spec: Input, seed: int) -> Recipe | None:
    return _indices(spec, seed, -1, -2, -2 * (spec.role.extent if spec.role else 0) - 3)


def _far(spec: Input, seed: int) -> Recipe | None:
    return _indices(spec, seed, -(2**63), 2**64, 2**32 + 1, 2**16 + 1)


def _wide(spec: Input, seed: int) -> Recipe | None:
    """From about 2**-12 to 2**7, as far as the type reaches."""
    format = DTYPES[spec.type.dtype].format
    if not format or spec.role:
        return None
    half = 1 << min(format.digits, 24) - 1
    top = min(6, int(math.log2(format.largest)) - 1)
    return Recipe(seed, half, half, True, 2.0**top / half, 1 + top + min(12, round(-math.log2(format.tiny))))


def _extreme(spec: Input, seed: int) -> Recipe | None:
    """NaN, infinities and both zeros; the ends of an integer's range."""
    dtype = DTYPES[spec.type.dtype]
    if spec.role or dtype.kind in ("bool", "complex"):
        return None
    if dtype.integer:
        ends = dtype.least, dtype.greatest, dtype.least + 1, dtype.greatest // 2 + 1, 0, 1, 2, -(dtype.kind == "int")
        return Picks(seed, values=_text(ends))
    infinities = (math.inf, -math.inf) if dtype.has_infinity else ()
    # The larger the array, the rarer they are, or every sum would be NaN.
    ordinary = (1.0, -1.0, 2.0, -3.0) * min(1 + spec.type.size // 12, 8)
    nans = (math.nan,) if dtype.has_nan else ()
    return Picks(seed, values=_text((*nans, *infinities, 0.0, -0.0, *ordinary)))


def _text(numbers: Iterable[float]) -> str:
    return " ".join(map(str, numbers))
