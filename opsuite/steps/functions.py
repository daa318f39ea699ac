"""The transcendental functions, which no backend computes exactly. `allowances` says how far each may be off."""

import dataclasses
import importlib
import math
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

import numpy as np

from opsuite.program.dtypes import DTYPES, F32, Format, wrap
from opsuite.program.enclosure import Enclosure, gap
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import FLOATS, INEXACT, NUMBERS, Draft, Operation
from opsuite.program.step import call
from opsuite.program.types import Type
from opsuite.steps.allowances import (
    DEFAULT,
    HIGHEST,
    Accuracy,
    Allowance,
    allowance,
    extended,
    is_direct,
    is_flat,
    own_error,
    wide_ulps,
)
from opsuite.steps.elementwise import Diagonal
from opsuite.steps.terms import Term

_ENTIRE = ("exponential", "exponential_minus_one", "exp2", "sine", "cosine", "sinh", "cosh")
_SINGLE_VALUED = (*_ENTIRE, "tan", "tanh", "logistic")
# XLA ignores a tolerance on a CPU or GPU, so a graph asks only for those that the budgets meet anyway.
_TOLERANCES = (Accuracy("tolerance", ulps=8), Accuracy("tolerance", atol=1e-6, ulps=16))


def from_scipy(name: str) -> Callable[..., np.ndarray]:
    """A function of `scipy.special`, which is imported only once a program needs it, since that is slow."""
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(x)


def from_math(function: Callable[[float], float]) -> Callable[..., np.ndarray]:
    """The C library's, which is slow but keeps the last digits that SciPy's loses."""
    return lambda x: np.vectorize(function, [float])(x.astype(float))


class Function(Diagonal):
    """Monotone or convex, so that it strays furthest at an end of an interval."""

    takes = INEXACT
    drawn_on = FLOATS
    weight = 1
    numpy: ClassVar[Callable[..., np.ndarray]]
    precise: ClassVar[Callable[..., np.ndarray] | None] = None
    """For a float64 result, where `numpy` does not take `np.longdouble`."""
    reference_ulps: ClassVar[int] = 0
    """How far `precise` may be off, in the last place of a float64."""
    slope: ClassVar[Callable[..., Term] | None] = None
    """The textbook's derivative, from the argument and the result. It overflows and cancels where that does."""
    absolute_error: ClassVar[bool] = False
    """Under one budget for all: whether its error does not shrink with a small result."""
    argument_ulps: ClassVar[int] = 0
    """Under one budget for all: how far an argument of a narrow type may be off, in its own last place."""
    complement_of: ClassVar[str] = ""
    """A function that a kernel may compute it from, by a difference with 1."""
    accuracy: Accuracy = DEFAULT

    @property
    def name(self) -> str:
        """JAX's."""
        return self.function

    def exact(self, x: np.ndarray) -> np.ndarray:
        """With more digits than `numpy` gives, where they can be had."""
        return np.asarray((type(self).precise or type(self).numpy)(extended(x)))

    def reference_noise(self, x: np.ndarray) -> np.ndarray | float:
        """An error of `exact` that does not shrink with its result."""
        return 0.0

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        return type(self).numpy(*operands) if result.kind == "float" else None

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        allowed = self.allowed(at)
        value = np.asarray(type(self).numpy(x.value))
        size = np.where(np.isfinite(value), abs(value), 0)
        if at.type.kind == "complex":
            return self._of_complex(at, allowed, x, value, size)
        if at.liberties and x.summed is not None:  # Each term may be scaled first, as for an exponential to base 2.
            x = x.widened(at.ulps(2, 0) * x.summed)
        error = self.strayed(at, x, value, allowed.argument)
        error = np.where(np.isnan(value) & (x.radius == 0), 0, error)
        error = error + own_error(at, value, lambda: self.exact(x.value), self.reference_ulps)
        return at.approximate(value, error + allowed.error(size + error))

    def allowed(self, at: Site) -> Allowance:
        allowed = allowance(at, self.name, self.accuracy)
        if is_flat(at):
            floor = 1.0 if self.absolute_error else 0.0
            return dataclasses.replace(allowed, floor=floor, argument=at.ulps(2, self.argument_ulps))
        if self.complement_of and at.liberties and not at.is_alone:
            noise = at.format.roundoff + wide_ulps(at, self.complement_of) * min(at.format.roundoff, F32.roundoff)
            return dataclasses.replace(allowed, absolute=allowed.absolute + noise)
        return allowed

    def strayed(self, at: Site, x: Enclosure, value: np.ndarray, slack: float) -> np.ndarray:
        """How far the errors of the argument move the result. The `slack` takes no argument out of the domain."""
        if not (slack or x.doubtful):
            return np.zeros(value.shape)
        error = self.spread(value, *x.ends(slack))
        if is_flat(at) or not np.isnan(error).any():
            return error
        return np.where(np.isnan(error), self.spread(value, *x.ends()), error)

    def spread(self, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """How far it strays from `value` between two ends. NaN is anything."""
        return np.maximum(gap(type(self).numpy(low), value), gap(type(self).numpy(high), value))

    def _of_complex(self, at: Site, allowed: Allowance, x: Enclosure, value: np.ndarray, size: np.ndarray) -> Enclosure:
        """The axes hold the branch cuts, where the sign of a zero decides."""
        function = type(self).numpy
        on_axis = (x.value.real * x.value.imag == 0) & (self.kind not in _SINGLE_VALUED)
        if is_flat(at):
            result = at.approximate(value, 8 * allowed.relative * (size + 1) * (1 + abs(x.value)))
            return result.opened((x.radius > 0) | ~np.isfinite(x.value) | on_axis)
        error = complex_spread(function, x.value, value, at.ulps(2, 0))
        error = error + own_error(at, value, lambda: self.exact(x.value))
        if x.doubtful:
            # Each of these is a sum of exponentials, none of them larger than this.
            moved = (2 * size + 1) * np.expm1(x.radius) if self.kind in _ENTIRE else np.inf
            error = error + np.where(x.radius > 0, moved, 0)
        result = at.approximate(value, error + allowed.error(size + error) + at.format.tiny)  # Either part may flush.
        return result.opened(near_overflow(x.value, at.format) | near_overflow(value, at.format))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        if not (slope := type(self).slope):
            return super().tangent(program, node, slot, tangent)
        return (Term(program, tangent) * slope(Term(program, node.operands[0]), Term(program, node))).node


def near_overflow(x: np.ndarray, format: Format) -> np.ndarray:
    """Of complex numbers, whose parts a backend may add before it halves them. XLA's own tests leave these out."""
    return ~(abs(x) < format.largest / 4)


def complex_spread(function: Callable[..., np.ndarray], x: np.ndarray, value: np.ndarray, slack: float) -> np.ndarray:
    """How far a holomorphic function strays when `x` is off by that share, or has a zero of the other sign."""
    mirrored = np.array(x)
    nearer = np.array(x)
    for part in ("real", "imag"):
        own = getattr(x, part)
        # A part that is lost beside the other may as well be a zero of its own sign.
        setattr(mirrored, part, own * np.select([own == 0, abs(own) < slack * slack * abs(x)], [-1, 0], 1))
        setattr(nearer, part, own * (1 - slack))
    return gap(function(nearer), value) + gap(function(mirrored), value)


@dataclasses.dataclass(frozen=True)
class Tunable(Function):
    """A program may ask it for an accuracy."""

    accuracy: Accuracy = DEFAULT
    traits = {
        "highest_accuracy": "A function is asked for its highest accuracy.",
        "tolerance": "A function is asked to keep to a tolerance.",
    }
    accuracies: ClassVar[tuple[Accuracy, ...]] = (HIGHEST, HIGHEST, *_TOLERANCES)
    """Those that are drawn. It has none where older releases of JAX have no such keyword."""

    def call(self, *operands: str) -> str:
        if self.accuracy == DEFAULT:
            return super().call(*operands)
        return call(f"lax.{self.name}", *operands, accuracy=self.accuracy.source)

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return {"default": [], "highest": ["highest_accuracy"], "tolerance": ["tolerance"]}[self.accuracy.mode]

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(Accuracy.read(op.attributes.get("result_accuracy"))), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        operands = cls.draw_operands(g)
        if cls.accuracies and operands[0].type.kind == "float" and g.choices.chance(12):
            return g.apply(cls(g.choices.pick(cls.accuracies)), *operands)
        return g.apply(cls(), *operands)


class WithSlopeFromOne(Tunable):
    """The textbook's derivative adds 1 to the result, and JAX may compute it by an exponential instead."""

    def allowed(self, at: Site) -> Allowance:
        allowed = super().allowed(at)
        if is_flat(at) or not at.walk.differentiated or not self.may_take_exponential:
            return allowed
        noise = 4 * allowance(at, "exp", self.accuracy).error(np.ones(()))
        return dataclasses.replace(allowed, absolute=allowed.absolute + float(noise))

    @property
    def may_take_exponential(self) -> bool:
        return self.accuracy == HIGHEST


class Exponential(Tunable):
    """e to the power of x."""

    kind = "exponential"
    function = "exp"
    numpy = np.exp
    weight = 4
    inverses = ("log", "multiply", "divide")
    drawn_on = INEXACT
    slope = lambda x, y: y

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return _open_past_float64(at, super().enclose(at, *operands), np.isfinite(operands[0].value))


def _open_past_float64(at: Site, result: Enclosure, has_value: np.ndarray) -> Enclosure:
    """The reference itself may overflow. XLA need not, since it cancels a later logarithm and merges powers."""
    if at.is_alone or at.walk.device.surveys:
        return result
    return result.opened(has_value & np.isinf(result.value))


class ExponentialMinusOne(WithSlopeFromOne):
    """exp(x) - 1, without cancellation."""

    kind = "exponential_minus_one"
    function = "expm1"
    numpy = np.expm1
    inverses = ("log_plus_one",)
    slope = lambda x, y: y + 1

    @property
    def may_take_exponential(self) -> bool:
        return True


class Logarithm(Tunable):
    """The natural logarithm."""

    kind = "log"
    function = "log"
    numpy = np.log
    weight = 3
    inverses = ("exponential", "add")
    slope = lambda x, y: 1 / x


class PowerOfTwo(Tunable):
    """2 to the power of x."""

    kind = "exp2"
    function = "exp2"
    numpy = np.exp2
    inverses = ("log2",)
    slope = lambda x, y: y * math.log(2)
    argument_ulps = 1  # JAX documents it as an exponential of a product, and the product rounds.
    accuracies = (HIGHEST,)

    def allowed(self, at: Site) -> Allowance:
        return dataclasses.replace(super().allowed(at), ulps_near_one=allowance(at, "exp").ulps + 1)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        """Once that product has lost the units of a complex argument, the result may point anywhere."""
        (x,) = operands
        return super().enclose(at, x).opened((abs(x.value.imag) * at.ulps(2, 0) > 1) & (not is_flat(at)))


class BinaryLogarithm(Tunable):
    """The logarithm to base 2."""

    kind = "log2"
    function = "jnp.log2({})"
    numpy = np.log2
    inverses = ("exp2",)
    slope = lambda x, y: 1 / (x * math.log(2))
    accuracies = ()

    @property
    def name(self) -> str:
        return "log2"


def _log_plus_one(x: np.ndarray) -> np.ndarray:
    """NumPy's loses the real part of a small complex number."""
    if x.dtype.kind != "c":
        return np.log1p(x)
    small = np.log1p(x.real * (2 + x.real) + x.imag**2) / 2 + 1j * np.arctan2(x.imag, 1 + x.real)
    return np.where(abs(x) < 0.5, small, np.log1p(x))


class LogPlusOne(Tunable):
    """log(1 + x), without cancellation."""

    kind = "log_plus_one"
    function = "log1p"
    numpy = _log_plus_one
    inverses = ("exponential_minus_one",)
    slope = lambda x, y: 1 / (x + 1)


class Logistic(WithSlopeFromOne):
    """1 / (1 + exp(-x)), which may be computed from a tanh."""

    kind = "logistic"
    function = "logistic"
    weight = 2
    absolute_error = True
    numpy = lambda x: 1 / (1 + np.exp(-x))
    slope = lambda x, y: y * (1 - y)
    complement_of = "tanh"

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        """StableHLO defines it by that formula, whose exponential overflows to NaN in a type without an infinity."""
        (x,) = operands
        dtype = DTYPES[at.type.dtype]
        result = super().enclose(at, *operands)
        return result if dtype.has_infinity else result.opened(np.exp(-x.ends()[0]) > dtype.greatest)


class Tanh(WithSlopeFromOne):
    """The hyperbolic tangent."""

    kind = "tanh"
    function = "tanh"
    numpy = np.tanh
    weight = 3
    slope = lambda x, y: (y + 1) * (1 - y)


class SquareRoot(Tunable):
    """The square root."""

    kind = "sqrt"
    function = "sqrt"
    numpy = np.sqrt
    weight = 3
    inverses = ("multiply", "divide", "log")
    slope = lambda x, y: 0.5 / y


class ReciprocalSquareRoot(Tunable):
    """1 / sqrt(x)."""

    kind = "rsqrt"
    function = "rsqrt"
    weight = 2
    inverses = ("multiply", "divide", "power")
    numpy = lambda x: 1 / np.sqrt(x)
    slope = lambda x, y: y / x * -0.5

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        return super().enclose(at, x).opened((x.value == 0) & (not at.knows_signs(x)))


class CubeRoot(Tunable):
    """The real cube root."""

    kind = "cbrt"
    function = "cbrt"
    numpy = np.cbrt
    takes = FLOATS
    slope = lambda x, y: (1 / 3) / (y * y)


class Sine(Tunable):
    """The sine."""

    kind = "sine"
    function = "sin"
    weight = 2
    inverses = ("asin",)
    numpy: ClassVar[Callable[..., np.ndarray]] = np.sin

    def strayed(self, at: Site, x: Enclosure, value: np.ndarray, slack: float) -> np.ndarray:
        moved = super().strayed(at, x, value, slack)
        if is_flat(at):
            return moved
        steepest = np.sqrt(1 - value * value + 1e-15) + moved
        return np.where(steepest < 1, moved * steepest, moved)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        cosine = Term(program, program.apply(Cosine(self.accuracy), node.operands[0]))
        return (Term(program, tangent) * cosine).node

    def spread(self, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.minimum(gap(low, high) / 2, 2)


class Cosine(Sine):
    """The cosine."""

    kind = "cosine"
    function = "cos"
    numpy = np.cos
    weight = 1
    inverses = ("acos",)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        sine = Term(program, program.apply(Sine(self.accuracy), node.operands[0]))
        return (Term(program, tangent) * -sine).node


class Tangent(Tunable):
    """The tangent."""

    kind = "tan"
    function = "tan"
    numpy = np.tan
    inverses = ("atan",)
    reads = "stablehlo.tan", "chlo.tan"
    slope = lambda x, y: y * y + 1

    def spread(self, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        pole = (high - low > 1) | (np.tan(low) > np.tan(high))
        return np.where(pole, np.inf, super().spread(value, low, high))


class Client(Function):
    """One of CHLO's functions, which XLA takes apart or hands to a library."""

    also_reads: ClassVar[tuple[str, ...]] = ()
    """The custom calls that JAX lowers it to."""

    def __init_subclass__(cls) -> None:
        cls.function = cls.kind
        cls.reads = (f"chlo.{cls.kind}", f"mhlo.{cls.kind}", *cls.also_reads)
        super().__init_subclass__()


class Erf(Client):
    """The error function."""

    kind = "erf"
    numpy = from_scipy("erf")
    takes = FLOATS
    weight = 2
    precise = from_math(math.erf)
    reference_ulps = 1
    slope = lambda x, y: (-(x * x))("exponential") * (2 / math.sqrt(math.pi))


class Erfc(Client, Tunable):
    """1 - erf(x)."""

    kind = "erfc"
    numpy = from_scipy("erfc")
    takes = FLOATS
    absolute_error = True
    precise = from_math(math.erfc)
    reference_ulps = 4
    complement_of = "erf"
    accuracies = ()
    slope = lambda x, y: (-(x * x))("exponential") * (-2 / math.sqrt(math.pi))


def _erf_inv(x: np.ndarray) -> np.ndarray:
    """SciPy takes hundreds of times as long to refuse an argument outside the domain as to pass a NaN on."""
    return from_scipy("erfinv")(np.where(abs(x) > 1, np.nan, x))


class ErfInverse(Client):
    """The inverse of the error function."""

    kind = "erf_inv"
    numpy = _erf_inv
    takes = FLOATS
    absolute_error = True
    precise = lambda x: _erf_inv(x.astype(float))
    reference_ulps = 4

    @classmethod
    def draw(cls, g: Draft) -> Node:
        """Small integers are scaled into its domain."""
        return g.apply(cls(), (Term(g.program, g.operand(FLOATS)) * 0.125).node)


class Sinh(Client):
    """The hyperbolic sine."""

    kind = "sinh"
    numpy = np.sinh
    inverses = ("asinh",)
    slope = lambda x, y: x("cosh")


class Cosh(Client):
    """The hyperbolic cosine."""

    kind = "cosh"
    numpy = np.cosh
    inverses = ("acosh",)
    slope = lambda x, y: x("sinh")


class OfFraction(Client):
    """Defined from -1 to 1, where ordinary data seldom lies."""

    @classmethod
    def draw_operands(cls, g: Draft) -> Sequence[Node]:
        return [(Term(g.program, g.operand(FLOATS)) * 0.125).node]


class Arcsine(OfFraction):
    """The inverse of the sine."""

    kind = "asin"
    numpy = np.arcsin
    slope = lambda x, y: (1 - x * x)("rsqrt")


class Arccosine(OfFraction):
    """The inverse of the cosine."""

    kind = "acos"
    numpy = np.arccos
    slope = lambda x, y: -(1 - x * x)("rsqrt")


class Arctangent(Client):
    """The inverse of the tangent."""

    kind = "atan"
    numpy = np.arctan
    slope = lambda x, y: 1 / (x * x + 1)


class Arcsinh(Client):
    """The inverse of the hyperbolic sine."""

    kind = "asinh"
    numpy = np.arcsinh
    slope = lambda x, y: (x * x + 1)("rsqrt")


class Arccosh(Client):
    """The inverse of the hyperbolic cosine."""

    kind = "acosh"
    numpy = np.arccosh
    slope = lambda x, y: (x - 1)("rsqrt") * (x + 1)("rsqrt")


class Arctanh(OfFraction):
    """The inverse of the hyperbolic tangent."""

    kind = "atanh"
    numpy = np.arctanh
    slope = lambda x, y: 1 / (x + 1) / (1 - x)


class Power(Diagonal):
    """x to the power of y."""

    kind = "power"
    function = "jnp.power({}, {})"
    arity = 2
    takes = NUMBERS
    drawn_on = FLOATS
    weight = 3
    inverses = ("log", "multiply", "divide")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        x, y = operands
        doubtful = x.radius + y.radius > 0
        if not at.type.inexact:
            value = np.power(x.value.astype(np.uint64), y.value.astype(np.uint64)).astype(np.int64)
            # `jnp.power` reads six bits of the exponent, since any more would overflow.
            too_high = (y.numbers >= 64) & (abs(x.numbers.astype(float)) > 1)
            return Enclosure(wrap(np.asarray(value), at.dtype), at.dtype).opened(doubtful | (y.numbers < 0) | too_high)
        value = np.asarray(np.power(x.value, y.value))
        logarithm = abs(y.value * np.log(x.value + 0j))
        own = own_error(at, value, lambda: np.power(extended(x.value), extended(y.value)))
        # It may be computed as exp(y log x), or from products and roots, and those differ at 0 and at infinity.
        relative = _share_of_power(at, logarithm, abs(y.value))
        relative += np.expm1((abs(y.value) + y.radius) * -np.log1p(-x.radius / abs(x.value)))
        relative += (1 + relative) * np.expm1(y.radius * abs(np.log(abs(x.value))))
        on_cut = (x.value.real < 0) & (x.value.imag == 0) & ((y.radius > 0) | (at.type.kind == "complex"))
        unsure = on_cut | ~np.isfinite(logarithm) | np.isnan(value) & doubtful
        size = np.nan_to_num(abs(value))
        error = np.where(unsure, np.inf, relative * size + own)
        if is_direct(at):  # IEEE 754 says what each special case gives. XLA's tests excuse only those of NaN.
            is_plain = ~(doubtful | np.isnan(x.value) | np.isnan(y.value))
            error = np.where(is_plain, allowance(at, "pow").error(size) + own, error)
        if at.type.kind == "float" and not np.isfinite(error).all():
            error = np.where(np.isfinite(error), error, at.anywhere_within(size + _largest_power(x, y)))
        return _open_past_float64(at, at.approximate(value, error), np.isfinite(logarithm))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        x, y = (Term(program, operand) for operand in node.operands)
        slope = x("log") * Term(program, node) if slot else y * x("power", y - 1)
        return (Term(program, tangent) * slope).node


def _share_of_power(at: Site, logarithm: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """The relative error of a power that XLA may have taken apart, or merged with its neighbours."""
    allowed = allowance(at, "pow", alone=False)
    if is_flat(at):
        return allowed.share * (1 + logarithm)
    # A constant exponent may make it a root, or a few products.
    root = allowance(at, "rsqrt", alone=True).share
    return (allowed.share + allowed.argument) * (1 + logarithm) + root + np.fmin(exponent, 4) * at.format.roundoff


def _largest_power(x: Enclosure, y: Enclosure) -> np.ndarray:
    """Of a base that may be 0. It is infinite unless the power is sure to be a number."""
    is_whole = (y.radius == 0) & (y.value == np.round(y.value))
    is_number = (y.value > y.radius) & (is_whole | (x.value >= x.radius))
    base = abs(x.value) + x.radius
    largest = np.maximum(base ** (y.value - y.radius), base ** (y.value + y.radius))
    return np.where(is_number & np.isfinite(base + y.value), 2 * largest, np.inf)


class Atan2(Diagonal):
    """The angle of the point (x, y), given y first."""

    kind = "atan2"
    function = "atan2"
    arity = 2
    takes = FLOATS
    weight = 1

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        y, x = operands
        value = np.asarray(np.arctan2(y.value, x.value))
        moved = x.radius + y.radius
        turn = np.arcsin(np.where(moved > 0, moved / np.hypot(x.value, y.value), 0))
        on_cut = (abs(y.value) <= y.radius) & (x.value <= x.radius) & (not (at.knows_signs(x) and at.knows_signs(y)))
        allowed = allowance(at, "atan2")
        size = np.nan_to_num(abs(value))
        own = own_error(at, value, lambda: np.arctan2(extended(y.value), extended(x.value)))
        error = turn + allowed.error(size + turn) + own
        any_angle = np.where(np.isinf(moved), np.inf, size + math.pi + allowed.error(np.array(math.pi)))
        return at.approximate(value, np.where(on_cut | np.isnan(turn), at.anywhere_within(any_angle), error))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        y, x = (Term(program, operand) for operand in node.operands)
        return (Term(program, tangent) * ((-y if slot else x) / (x * x + y * y))).node
