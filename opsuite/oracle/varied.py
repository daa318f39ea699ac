"""Fills for a user's kernel, whose reference says nothing of what its arguments are for.

Each gives the recipes of some inputs, and the most telling come first.

| fill | what it catches |
|---|---|
| tiny, small, fractions | a misplaced epsilon |
| several units, large | an exponential that overflows |
| offset, negative offset | cancellation; a running maximum that starts at 0 |
| outliers | a stale maximum; a scale that is shared too widely |
| unequal scales | a term that is scaled twice or not at all |
| sparse, zeros | one dropped term in bfloat16; one wrong key in a mask |
"""

import collections
import itertools
import math

from opsuite.oracle.data import Picks, Recipe, WithSpecialValues
from opsuite.oracle.roles import Lengths, Mask
from opsuite.oracle.tailored import Tailored
from opsuite.program.dtypes import DTYPES, Format
from opsuite.program.graph import Program
from opsuite.program.types import Input

# So few terms in a sum keep each well above the rounding of bfloat16.
_TERMS = 4
# Powers of two. The squares of the smallest vanish beside any epsilon, and the exponential of the largest overflows.
_SCALES = {"small": -10, "large": 6, "tiny": -20, "fractions": -4, "several units": 2}
_LARGEST_OFFSET = 12
_FAR_ARGUMENTS = 2
_NEAR_ZERO = "The arguments are near zero, which shows an epsilon that is misplaced or of another size."
_FAR_BELOW = (
    "One argument lies far below zero, which shows cancellation, an exponential that vanishes, "
    "and a mask or a running maximum that does not start at -inf."
)
CAUSES = {
    "tiny": _NEAR_ZERO,
    "small": _NEAR_ZERO,
    "large": "The arguments are near 64, which shows an exponential or a narrow type that overflows.",
    "offset": "One argument lies far above zero, which shows cancellation, and an exponential that overflows.",
    "negative offset": _FAR_BELOW,
    "far below zero": _FAR_BELOW,
    "outliers": "A few elements are 256 times the rest, which shows a stale maximum, and a scale shared too widely.",
}
"""For each fill of extreme data, what a failure on it suggests."""


def varied_fills(program: Program, seed: int) -> Tailored:
    seeds = itertools.count((seed + 1) * 1000 + 500)
    free = [spec for spec in program.inputs.values() if not spec.constant]
    data = [spec for spec in free if not spec.role]
    floats = [spec for spec in data if spec.type.kind == "float" and DTYPES[spec.type.dtype].bits >= 16]
    terms = max(node.work // max(node.type.size, 1) for node in program.nodes)
    turns = collections.deque(spec for spec in floats if spec.serves != "cotangent")
    turns.rotate(seed)

    def steering(turn: int) -> dict[str, Recipe]:
        """Lengths and masks: at their widest, in whole tiles, and anywhere."""
        lengths = Lengths(next(seeds), (2**31, 1, 1)[turn % 3])
        mask = Mask(next(seeds), (1, 1, 3)[turn % 3], (8, 2, 4)[turn % 3], block=8 if turn % 3 == 1 else 1)
        by_role = {"length": lengths, "mask": mask}
        return {spec.name: by_role[spec.role.kind] for spec in free if spec.role and spec.role.kind in by_role}

    def sparse(spec: Input, period: float) -> dict[str, Recipe]:
        recipe = Recipe(next(seeds), 1, 1, spec.type.kind != "uint")
        return {spec.name: recipe.thinned(spec, math.ceil(period) or 1)}

    def few_cotangents(share: float) -> dict[str, Recipe]:
        """A gradient is a sum of sums. With about one cotangent in a row, or in all, only one of them is long."""
        specs = (spec for spec in data if spec.serves == "cotangent")
        return {
            k: r for x in specs for k, r in sparse(x, max(x.type.shape[-1:] or [1]) * x.type.size**share / 2).items()
        }

    def scaled(exponent: int) -> dict[str, Recipe]:
        return {spec.name: _scaled(spec, next(seeds), exponent) for spec in floats}

    def each_alone() -> Tailored:
        for turn, spec in enumerate(turns):
            others = [other for other in data if other is not spec and other.serves != "cotangent"]
            positive = {other.name: Recipe(next(seeds), 1, 3) for other in floats}
            yield "offset", scaled(0) | {spec.name: _offset(spec, next(seeds), 1)}
            yield "sparse", scaled(-1) | sparse(spec, terms / _TERMS) | few_cotangents(0) | steering(turn)
            yield "outliers", scaled(0) | {spec.name: _with_outliers(spec, next(seeds))}
            if others:
                zeros = {spec.name: Recipe(0, 0, 1)} | steering(turn + 1)
                yield "zeros", sparse(others[-1], terms / _TERMS) | few_cotangents(0.25) | zeros
            yield "negative offset", positive | {spec.name: _offset(spec, next(seeds), -1)}
            if others:
                yield "unequal scales", scaled(0) | {spec.name: _scaled(spec, next(seeds), (-10, 6)[(seed + turn) % 2])}

    together = ((name, scaled(exponent) | few_cotangents(0.25)) for name, exponent in _SCALES.items() if floats)
    for fills in itertools.zip_longest(together, each_alone()):
        yield from filter(None, fills)


def far_below_zero_fills(program: Program, seed: int) -> Tailored:
    """A narrow type holds no integers that are so far from zero and differ by little, so here they are all alike."""
    floats = [
        spec for spec in program.inputs.values() if spec.type.kind == "float" and not (spec.role or spec.constant)
    ]
    for spec in floats[:_FAR_ARGUMENTS]:
        if spec.type.dtype == "bfloat16" and spec.serves != "cotangent":
            positive = {other.name: Recipe(seed + turn, 2, 2) for turn, other in enumerate(floats)}
            yield "far below zero", positive | {spec.name: Recipe(seed, -(2**_LARGEST_OFFSET), 1)}


def signed_zero_fills(program: Program, seed: int) -> Tailored:
    """For a kernel that is just `abs`, the only one that must give a zero its sign."""
    if [node.step.kind for node in program.needed() if node.step and node.step.computes] == ["abs"]:
        floats = (spec for spec in program.inputs.values() if spec.type.kind == "float" and not spec.role)
        yield "signed zeros", {spec.name: Picks(seed, values="0.0 -0.0 -0.0 1 -1") for spec in floats}


def _format(spec: Input) -> Format:
    format = DTYPES[spec.type.dtype].format
    assert format
    return format


def _scaled(spec: Input, seed: int, exponent: int) -> Recipe:
    """Every mantissa bit in use, from a quarter of the power of two to twice it."""
    format = _format(spec)
    half = 1 << min(format.digits, 24) - 1
    exponent = max(exponent, round(math.log2(format.tiny)) + 2)
    return Recipe(seed, half, half, True, 2.0**exponent / half, 3)


def _with_outliers(spec: Input, seed: int) -> Recipe:
    """One element in a few, or in many, is 256 times what it was. The last is one, since tails break first."""
    return WithSpecialValues(seed, period=(9, 67)[seed % 2], base=_scaled(spec, seed, 0), value="256", with_last=True)


def _offset(spec: Input, seed: int, sign: int) -> Recipe:
    """Integers that differ by little, and lie far from zero."""
    return Recipe(seed, sign * 2 ** min(_format(spec).digits - 1, _LARGEST_OFFSET) - 3, 7)
