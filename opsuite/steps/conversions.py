"""Changes of type, and rounding."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import ClassVar

import numpy as np

from opsuite.errors import require
from opsuite.program.dtypes import DTYPES, F16, F32, widen
from opsuite.program.edits import DTYPE
from opsuite.program.enclosure import Enclosure, monotone, quantum_of
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Algebra, Linear
from opsuite.program.outside import FLOATS, NUMBERS, REAL, Draft, Operation
from opsuite.program.promises import Promise
from opsuite.program.sampling import Sampler
from opsuite.program.step import Step, call, dtype_source
from opsuite.program.types import Shape, Type
from opsuite.steps.comparisons import undecided
from opsuite.steps.elementwise import Stepped

# Of a complex number: an absolute value, and a division of each part.
_SIGN_ULPS = 8


@dataclasses.dataclass(frozen=True)
class Convert(Linear):
    """The same number in another type. With excess precision, a compiler may skip the rounding to a narrower float."""

    dtype: str = dataclasses.field(metadata=DTYPE)
    kind = "convert"
    weight = 9
    inverses = ("compare", "reduce", "add", "dot_general")
    traits = {
        "float_to_integer": "A float is converted to an integer.",
        "narrowing": "A value is converted to a type with fewer bits.",
    }
    algebra: Algebra = "sum"
    only_rounds = True
    pointwise = True

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        return x.with_dtype(self.dtype)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0]

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return operands[0]

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        return super().on_points(result, *operands) if result.inexact else None

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        new = DTYPES[self.dtype]
        if new.kind == "bool":
            zero = Enclosure(np.zeros(()), x.dtype)
            return Enclosure(np.asarray(x.value != 0, np.int64), "bool").opened(undecided(x, zero))
        if new.inexact or not DTYPES[x.dtype].inexact:
            result = super().enclose(at, x)
            return _really_rounded(at, x, result) if at.walk.device.assumptions.excess_precision == "none" else result
        # StableHLO leaves open what a float beyond the integer's range becomes.
        whole = monotone(np.trunc, "float64", dataclasses.replace(x, value=x.value.real))
        fits = (whole.value - whole.radius >= new.least) & (whole.value + whole.radius < float(new.greatest + 1))
        at.surveyor.values_follow_errors = True
        value = np.where(fits, whole.value, 0).astype(np.uint64 if self.dtype == "uint64" else np.int64)
        return Enclosure(value.astype(np.int64), self.dtype, error=whole.error).opened(~fits)

    def rounded(self, at: Site, formats: Promise, operands: list[Enclosure], value: np.ndarray) -> Enclosure:
        (x,) = operands
        result = Enclosure(value, at.dtype, x.quantum, x.error, x.magnitude)
        # Most fp8 types have no infinity, and complex numbers no rule for one.
        keeps_them = at.type.kind == "float" and DTYPES[at.dtype].bits > 8 and x.value.dtype.kind == "f"
        return result if x.finite or keeps_them else result.opened(~np.isfinite(x.value))

    def traits_of(self, *operands: Type) -> Iterable[str]:
        old = DTYPES[operands[0].dtype]
        new = DTYPES[self.dtype]
        traits = []
        if old.inexact and new.integer:
            traits.append("float_to_integer")
        if new.bits < old.bits:
            traits.append("narrowing")
        return traits

    def call(self, *operands: str) -> str:
        return call("lax.convert_element_type", *operands, dtype_source(self.dtype))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.results[0].dtype), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand()
        earlier = x.operands[0].type.dtype if isinstance(x.step, Convert) and g.choices.chance(50) else None
        dtype = earlier or (g.dtype(("complex",)) if x.type.kind == "complex" else g.dtype())
        require(dtype != x.type.dtype and (x.type.kind != "complex" or DTYPES[dtype].kind == "complex"), "no change")
        return g.apply(cls(dtype), x)


def _really_rounded(at: Site, x: Enclosure, result: Enclosure) -> Enclosure:
    """The conversion of `x`, where it may not be skipped: each point that rounds to a normal number gives a point."""
    if at.type.kind != "float" or DTYPES[x.dtype].kind != "float" or not result.doubtful or at.roundoffs() > 1:
        return result
    nearest = widen(x.value.astype(DTYPES[at.dtype].numpy), at.dtype)
    # It may pass through a type in between, and so be rounded twice next to a tie.
    between = F16.roundoff if DTYPES[at.dtype].bits <= 8 else F32.roundoff
    twice = [(x.value * (1 + side * between)).astype(DTYPES[at.dtype].numpy) for side in (-1, 1)]
    is_sure = (x.radius == 0) & (twice[0] == twice[1]) & np.isfinite(result.radius) & (abs(x.value) > at.format.tiny)
    at.surveyor.values_follow_errors = True
    value = np.where(is_sure, nearest, result.value)
    magnitude = np.maximum(result.magnitude, np.where(is_sure, abs(nearest), 0))
    return dataclasses.replace(result, value=value, error=np.where(is_sure, 0, result.radius), summed=magnitude)


@dataclasses.dataclass(frozen=True)
class Bitcast(Step):
    """The same bits in another type. A narrower type gains a last axis, and a wider one loses it."""

    dtype: str = dataclasses.field(metadata=DTYPE)
    kind = "bitcast_convert"
    weight = 2
    inverses = ("and", "shift_right_logical")

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        old = DTYPES[x.dtype]
        new = DTYPES[self.dtype]
        require(all(dtype.kind in REAL and dtype.bits >= 8 for dtype in (old, new)), "it takes whole bytes of reals")
        if new.bits > old.bits:
            require(x.shape[-1:] == (new.bits // old.bits,), "the last axis must make up one wider element")
            return Type(x.shape[:-1], self.dtype)
        return Type((*x.shape, old.bits // new.bits) if new.bits < old.bits else x.shape, self.dtype)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        old = DTYPES[operands[0].dtype]
        new = DTYPES[self.dtype]
        bits = np.ascontiguousarray(x.value.astype(old.numpy)).reshape(-1).view(new.numpy).reshape(at.type.shape)
        # Neither the payload of a NaN nor the sign of a computed zero is promised.
        unsure = (x.radius > 0) | old.inexact & (np.isnan(x.value) | (x.value == 0) & (not at.knows_signs(x)))
        if new.bits > old.bits:
            unsure = unsure.any(-1)
        elif new.bits < old.bits:
            unsure = unsure[..., None]
        result = dataclasses.replace(Enclosure.of(bits, self.dtype), verbatim=False)
        return result.opened(np.broadcast_to(unsure, at.type.shape))

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        (x,) = node.operands
        if node.type.size > x.type.size:
            parts = node.type.shape[-1]
            split = sampler.apply(self, sampler.at(x, places // parts))
            return sampler.picked(np.arange(places.size).reshape(places.shape) * parts + places % parts, split)
        if node.type.size < x.type.size:
            parts = x.type.shape[-1]
            return sampler.apply(self, sampler.at(x, places[..., None] * parts + np.arange(parts)))
        return sampler.apply(self, sampler.at(x, places))

    def call(self, *operands: str) -> str:
        return call("lax.bitcast_convert_type", *operands, dtype_source(self.dtype))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.results[0].dtype), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(REAL)
        dtype = g.dtype(REAL)
        require(dtype != x.type.dtype, "no change")
        return g.apply(cls(dtype), x)


class Floor(Stepped):
    """The greatest integer that is not above x."""

    kind = "floor"
    function = "floor"
    takes = FLOATS
    weight = 2
    inverses = ("convert", "subtract")
    numpy: ClassVar[Callable[..., np.ndarray]] = np.floor

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return dataclasses.replace(monotone(type(self).numpy, at.dtype, *operands), quantum=1.0)


class Ceiling(Floor):
    """The least integer that is not below x."""

    kind = "ceil"
    function = "ceil"
    numpy = np.ceil
    weight = 1


class RoundToEven(Floor):
    """The nearest integer, and the even one at a tie."""

    kind = "round_nearest_even"
    function = "jnp.round({})"
    numpy = np.rint
    weight = 1


class RoundAwayFromZero(Floor):
    """The nearest integer, and the one further from zero at a tie."""

    kind = "round_nearest_afz"
    function = "round"
    weight = 1
    numpy = lambda x: np.where(abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


class Sign(Floor):
    """-1, 0 or 1; of a complex number, its direction."""

    kind = "sign"
    function = "sign"
    numpy = np.sign
    takes = NUMBERS
    drawn_on = REAL
    inverses = ("multiply", "abs")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        if at.type.kind != "complex":
            return super().enclose(at, *operands)
        (x,) = operands
        size = abs(x.value)
        error = at.ulps(at.walk.device.assumptions.ulps or _SIGN_ULPS, 0) + np.where(
            x.radius > 0, 2 * x.radius / size, 0
        )
        return at.approximate(x.value / np.where(size > 0, size, 1), error).opened(~(size < at.format.largest))


@dataclasses.dataclass(frozen=True)
class ReducePrecision(Stepped):
    """Rounds to a narrower float and back. Unlike a conversion, it may not be skipped."""

    exponent_bits: int = 8
    mantissa_bits: int = 7
    kind = "reduce_precision"
    takes = FLOATS
    weight = 1

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        require(0 < self.exponent_bits < 64 and 0 <= self.mantissa_bits < 64, "its widths are out of range")

        def rounded(value: np.ndarray) -> np.ndarray:
            fraction, exponent = np.frexp(value)
            return np.ldexp(np.rint(np.ldexp(fraction, self.mantissa_bits + 1)), exponent - self.mantissa_bits - 1)

        result = monotone(rounded, at.dtype, x)
        top = min(2 ** (self.exponent_bits - 1), 1023)
        if x.doubtful and not at.walk.device.surveys:  # It makes exact values of a fraction that had no quantum.
            result = dataclasses.replace(result, quantum=min(result.quantum, quantum_of(result.value)))
        size = abs(result.value) + result.radius
        tiny = math.ldexp(1, 2 - top)
        result = result.widened(np.where((size > 0) & (size - 2 * result.radius < tiny), tiny, 0))
        # With no mantissa there is no even neighbour, and no NaN.
        return result.opened(~(size < min(math.ldexp(1, top), at.format.largest)) | (self.mantissa_bits == 0))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        return program.apply(self, tangent)

    def call(self, *operands: str) -> str:
        return call("lax.reduce_precision", *operands, self.exponent_bits, self.mantissa_bits)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.attributes["exponent_bits"], op.attributes["mantissa_bits"]), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        return g.apply(cls(*g.choices.pick(((8, 7), (5, 10), (5, 2), (4, 3), (8, 1)))), g.operand(FLOATS))
