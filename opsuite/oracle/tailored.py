"""Fills that follow from what an input is for.

Each gives the recipes of some inputs, and the most telling come first, since a large case gets only those.

| for | fill | what it catches |
|---|---|---|
| group sizes | empty groups; on or beside tiles | a miscounted group or an unwritten result; a tile of two groups |
| | short, no rows; even, one group | terms from beyond the last group; a faulty special path |
| scales | every value; small scales | wrong decoding, as of subnormals; a misread negative exponent |
| attention | mean; copy | one key wrongly dropped or included; a wrong query or key, or faulty rescaling |
| | low logits; hidden by bias | padding that counts as a logit of 0; NaN from a hidden key or tile |
| | few queries | a query that is dropped from a gradient |
| pools | below zero, above zero; distinct | padding with zeros; the wrong element chosen |
| matrices | poison; random, integers, sparse | a mask that multiplies; missing pivoting |
| | repeated, clustered | vectors that are not orthogonal |
| | ill conditioned, deficient rank, all ones, graded | a method that is not stable |
| | first is zero; large or small entries | a failure that spreads in a batch; overflow, or an absolute tolerance |
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import get_args

from opsuite.oracle.data import EveryValue, Overlaid, Recipe, Shuffled, WithSpecialValues
from opsuite.oracle.matrices import Family, Matrices, SpectrumOfReal
from opsuite.oracle.roles import Cuts, Lengths, Mask, Partition, Scales
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Node, Program
from opsuite.program.types import Input
from opsuite.steps.attention import Attention, Probabilities

Tailored = Iterator[tuple[str, dict[str, Recipe]]]
_ZERO = Recipe(0, 0, 1)
# So many keys add to one element of a mean, which keeps each well above the rounding of bfloat16.
_KEYS_IN_A_MEAN = 12
_KEYS_IN_A_DERIVATIVE = 3
_MAX_MEANS = 12


def tailored_fills(program: Program, seed: int) -> Tailored:
    inputs = _Inputs(program, (seed + 1) * 1000 + 100)
    for fills in (_partitions, _quantised, _ranked, _attention, _matrices, _signals):
        yield from fills(inputs)


def attention_in(program: Program) -> Node | None:
    return next((node for node in program.nodes if isinstance(node.step, Attention | Probabilities)), None)


@dataclasses.dataclass
class _Inputs:
    program: Program
    first_seed: int
    _seeds: int = 0

    def seed(self) -> int:
        """Another one each time."""
        self._seeds += 1
        return self.first_seed + self._seeds

    def those(self, *purposes: str | None) -> list[Input]:
        """The inputs that are not baked in, and have one of these roles or purposes. None is plain data."""
        specs = self.program.inputs.values()
        return [x for x in specs if not x.constant and (x.role.kind if x.role else x.serves) in purposes]

    def all(self, purpose: str | None, recipe: Recipe) -> dict[str, Recipe]:
        return {spec.name: recipe for spec in self.those(purpose)}

    def sparse(self, purpose: str | None, period: int, turn: int = 0) -> dict[str, Recipe]:
        """One element in `period` is 1 or -1. The turns partition the elements, and turn 0 has the last."""
        recipe = Recipe(self.first_seed, 1, 1, signed=True)
        return {spec.name: recipe.thinned(spec, max(1, period), turn) for spec in self.those(purpose)}


def _partitions(inputs: _Inputs) -> Tailored:
    if not inputs.those("partition"):
        return
    order: list[Cuts] = ["empty groups", "beside tiles", "short", *get_args(Cuts)[1:]]
    for cuts in order:
        yield cuts, inputs.all("partition", Partition(inputs.seed(), cuts=cuts))


def _quantised(inputs: _Inputs) -> Tailored:
    operands = inputs.those("quantised")
    scales = inputs.those("scale")
    sums = [x.work // max(x.type.size, 1) for x in inputs.program.nodes if getattr(x.step, "contracts", False)]
    for turn in range(3):
        for spec in [*operands, *scales]:
            narrow = DTYPES[spec.type.dtype].bits <= 8 and spec.type.kind != "bool"
            if (narrow or spec.role and spec.type.inexact and not turn) and (not turn or spec.type.size < 4096):
                # With about one product in each sum, the result shows each value alone.
                others = [x for x in operands if x is not spec]
                dense = {x.name: Recipe(inputs.seed(), 1, 1, signed=x.type.kind != "uint") for x in others}
                thin = {x.name: dataclasses.replace(dense[x.name], period=max([1, *sums])) for x in others[-1:]}
                unscaled = inputs.all("scale", Scales(0, 0, 1)) if spec.role else {}
                own = EveryValue(inputs.seed()) if narrow else Recipe(inputs.seed(), 128, 128, True, 2.0**-1, 13)
                yield "every value", dense | thin | unscaled | {spec.name: own}
        if not turn and (fractional := [x for x in scales if DTYPES[x.type.dtype].has_nan]):
            yield "small scales", {spec.name: Scales(inputs.seed(), -4, 5) for spec in fractional}


def _ranked(inputs: _Inputs) -> Tailored:
    """A maximum shows an element only where it wins, and has a derivative only where nothing ties."""

    def distinct(spec: Input, side: int) -> Recipe:
        dtype = DTYPES[spec.type.dtype]
        room = 2 ** min(dtype.format.digits, 24) if dtype.format else dtype.greatest
        span = int(max(1, min(spec.type.size, room, dtype.greatest)))
        low = {-1: -span, 0: -span // 2, 1: 1}[side if dtype.least < 0 else 1]
        return Shuffled(inputs.seed(), low, span) if dtype.kind != "bool" else Recipe(inputs.seed(), 0, 2, period=4)

    if ranked := inputs.those("ranked"):
        for name, side in (("below zero", -1), ("above zero", 1), *[("distinct", 0)] * 4):
            yield name, {spec.name: distinct(spec, side) for spec in ranked}


def _matrices(inputs: _Inputs) -> Tailored:
    """The plainer come first, so that a fault which needs no odd matrix is not reported with one."""
    if not (specs := inputs.those("matrix")):
        return
    if any(spec.role and spec.role.read not in ("all", "hermitian part") for spec in specs):
        yield "poison", inputs.all("matrix", Matrices(inputs.seed(), poisoned=True))
    if all(spec.role and spec.role.form in ("reflectors", "taus") for spec in specs):
        return
    for family in get_args(Family)[1:]:
        yield family, inputs.all("matrix", Matrices(inputs.seed(), family=family))
    for name, share in {"large": 0.3, "small": -0.3, "huge": 0.7, "tiny": -0.7}.items():
        yield f"{name} entries", inputs.all("matrix", Matrices(inputs.seed(), range=share))


def _signals(inputs: _Inputs) -> Tailored:
    """An impulse shows each twiddle factor alone, and an offset makes every other element cancel."""
    if specs := inputs.those("signal"):
        yield "impulses", inputs.sparse("signal", max(spec.type.size for spec in specs) // 2)
        yield "offset", inputs.all("signal", Recipe(inputs.seed(), 61, 7))
    if inputs.those("spectrum"):
        yield "precise", inputs.all("spectrum", SpectrumOfReal(inputs.seed(), 2**22, 2**22, True, 2.0**-22))


def _attention(inputs: _Inputs) -> Tailored:
    if not (node := attention_in(inputs.program)):
        return
    step = node.step.attention if isinstance(node.step, Probabilities) else node.step
    assert isinstance(step, Attention)
    (*_, queries, _, channels) = node.operands[0].type.shape
    keys = node.operands[1].type.shape[-3]
    scale = abs(step.factor(node.operands[0].type))
    differentiated = inputs.program.differentiated
    period = math.ceil(keys / (_KEYS_IN_A_DERIVATIVE if differentiated else _KEYS_IN_A_MEAN))

    def hiding(turn: int) -> dict[str, Recipe]:
        """Lengths and masks: at their widest first, then at their edges and in whole tiles, and then any."""
        seed = inputs.seed()
        block = min(128, max(2, 1 << max(keys.bit_length() - 3, 0)))
        masks = Mask(seed, 1, 8), Mask(seed, 1, 2, block=block), Mask(seed, 3, 4, diagonal=differentiated)
        lengths = Lengths(seed, 2**31), Lengths(seed, 0), Lengths(seed, 1)
        return inputs.all("mask", masks[turn % 3]) | inputs.all("length", lengths[turn % 3])

    def mean(turn: int) -> dict[str, Recipe]:
        """With equal logits each visible key counts alike, and an element that no such key adds to must be 0."""
        zeros = inputs.all("query", _ZERO)
        zeros |= {} if zeros and differentiated else inputs.all("key", _ZERO)
        cotangents = inputs.sparse(None, channels, turn) if differentiated else {}
        return zeros | inputs.all("bias", _ZERO) | inputs.sparse("value", period, turn) | cotangents | hiding(turn)

    def powers(factor: float, spread: int = 1) -> dict[str, Recipe]:
        """Queries and keys whose products come to `factor` after scaling. With a `spread` they are negative."""
        exponent = min(10, math.ceil(math.log2(factor / scale))) if scale else 0
        query = Recipe(inputs.seed(), 1, 1, spread == 1, 2.0 ** (exponent // 2))
        key = Recipe(inputs.seed(), -1, 1, spread == 1, 2.0 ** (exponent - exponent // 2) * (1 + (spread > 1)), spread)
        return inputs.all("query", query) | inputs.all("key", key)

    yield "mean", mean(0)
    yield "copy", powers(8) | hiding(1)
    yield "low logits", powers(32 / math.sqrt(channels), spread=7) | hiding(0)
    if differentiated:
        for turn in range(3):
            thin = inputs.sparse(None, queries * (channels if turn else 1) // _KEYS_IN_A_DERIVATIVE, turn)
            yield "few queries", inputs.all("key", _ZERO) | inputs.all("bias", _ZERO) | thin | hiding(turn)
    if biases := [spec for spec in inputs.those("bias") if DTYPES[spec.type.dtype].has_infinity]:
        hidden = Overlaid(inputs.seed(), 1, 3, True, kept=Mask(inputs.seed(), 1, 4))
        yield "hidden by bias", mean(0) | {spec.name: hidden for spec in biases}
    # Five turns of each channel leave out less than one key in a hundred.
    for turn in range(1, max(3, min(period, math.ceil(5 * period / channels), _MAX_MEANS))):
        yield "mean", mean(turn)


def equal_queries(program: Program, seed: int) -> dict[str, Recipe]:
    """The first mean of attention, but with keys that weigh differently. Empty for any other program."""
    node = attention_in(program)
    if not node or not isinstance(node.step, Attention):
        return {}
    inputs = _Inputs(program, (seed + 1) * 1000 + 100)
    _, mean = next(_attention(inputs))
    query = node.operands[0].type
    deviation = abs(node.step.factor(query)) * math.sqrt(query.shape[-1])
    exponent = min(10, max(-10, -round(math.log2(deviation)))) if deviation else 0
    queries = inputs.all("query", Recipe(0, 1, 1, scale=2.0**exponent))
    return mean | queries | inputs.all("key", Recipe(inputs.seed(), 1, 1, signed=True))


def nonfinite_fills(program: Program, seed: int, small: dict[str, Recipe]) -> Tailored:
    """NaN in one input and infinities in one, so rare that most elements of the result stay finite."""
    used = {node.name for node in program.needed()}
    floats = [x for x in program.inputs.values() if x.type.kind == "float" and x.type.size and x.name in used]
    terms = max(node.work // max(node.type.size, 1) for node in program.nodes)
    variable = [x for x in floats if not x.constant]
    with_nan = [x for x in variable if DTYPES[x.type.dtype].has_nan]
    with_infinity = [x for x in variable if DTYPES[x.type.dtype].has_infinity]
    for name, value, able, turn in (("NaN", "nan", with_nan, seed), ("infinity", "inf", with_infinity, seed // 2)):
        if able:
            chosen = able[turn % len(able)].name
            yield name, small | {chosen: WithSpecialValues(seed, period=3 * terms + 1, base=small[chosen], value=value)}
