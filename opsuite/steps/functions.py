"""The transcendental functions, which no backend computes exactly.

Each may be off by some units in the last place, on an argument that is itself off by two. The second allowance covers
the reduction of a large angle, and an exponential that is computed through base 2.
"""

import importlib
import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from opsuite.program.dtypes import DTYPES, wrap
from opsuite.program.enclosure import Enclosure, gap
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import FLOATS, INEXACT, NUMBERS, Draft
from opsuite.steps.elementwise import Diagonal
from opsuite.steps.terms import Term

# A narrow type may be rounded after each of the few operations that make up a function.
_NARROW_ULPS = 3
_SINGLE_VALUED = (
    "exponential",
    "exponential_minus_one",
    "exp2",
    "sine",
    "cosine",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "logistic",
)


def from_scipy(name: str) -> Callable[..., np.ndarray]:
    """A function of `scipy.special`, which is imported only once a program needs it, since that is slow."""
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(x)


class Function(Diagonal):
    """Monotone or convex, so that it strays furthest at an end of an interval."""

    takes, drawn_on, weight = INEXACT, FLOATS, 1
    numpy: ClassVar[Callable[..., np.ndarray]]
    slope: ClassVar[Callable[..., Term] | None] = None
    """The derivative, from the argument and the result. It follows JAX's formula, so as to overflow where that does."""
    absolute_error: ClassVar[bool] = False
    """Whether its error does not shrink with a small result, because it is computed from a larger one."""
    argument_ulps: ClassVar[int] = 0
    """How far an argument of a narrow type may be off, in its own last place."""

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,), ulps = operands, at.ulps(at.walk.device.function_ulps, _NARROW_ULPS)
        value = np.asarray(type(self).numpy(x.value))
        size = np.where(np.isfinite(value), abs(value), 0)
        if at.type.kind == "complex":
            # The axes hold the branch cuts, where the sign of a zero decides.
            unsure = (x.radius > 0) | ~np.isfinite(x.value) | (x.value.real * x.value.imag == 0) & self._has_cuts
            return at.approximate(value, 8 * ulps * (size + 1) * (1 + abs(x.value))).opened(unsure)
        if at.liberties and x.summed is not None:  # Each term may be scaled first, as for an exponential to base 2.
            x = x.widened(at.ulps(2, 0) * x.summed)
        error = self.spread(value, *x.ends(at.ulps(2, self.argument_ulps)))
        error = np.where(np.isnan(value) & (x.radius == 0), 0, error)
        return at.approximate(value, error + ulps * (size + error + self.absolute_error))

    @property
    def _has_cuts(self) -> bool:
        return self.kind not in _SINGLE_VALUED

    def spread(self, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """How far it strays from `value` between two ends. NaN is anything."""
        return np.maximum(gap(type(self).numpy(low), value), gap(type(self).numpy(high), value))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        if not (slope := type(self).slope):
            return super().tangent(program, node, slot, tangent)
        return (Term(program, tangent) * slope(Term(program, node.operands[0]), Term(program, node))).node


class Exponential(Function):
    """e to the power of x."""

    kind, function, numpy, weight, inverses = "exponential", "exp", np.exp, 4, ("log", "multiply", "divide")
    drawn_on, slope = INEXACT, lambda x, y: y


class ExponentialMinusOne(Function):
    """exp(x) - 1, without cancellation."""

    kind, function, numpy, inverses = "exponential_minus_one", "expm1", np.expm1, ("log_plus_one",)
    slope = lambda x, y: y + 1


class Logarithm(Function):
    """The natural logarithm."""

    kind, function, numpy, weight, inverses = "log", "log", np.log, 3, ("exponential", "add")
    slope = lambda x, y: 1 / x


class PowerOfTwo(Function):
    """2 to the power of x."""

    kind, function, numpy, inverses = "exp2", "exp2", np.exp2, ("log2",)
    slope = lambda x, y: y * math.log(2)
    argument_ulps = 1  # JAX documents it as an exponential of a product, and the product rounds.


class BinaryLogarithm(Function):
    """The logarithm to base 2."""

    kind, function, numpy, inverses = "log2", "jnp.log2({})", np.log2, ("exp2",)
    slope = lambda x, y: 1 / (x * math.log(2))


class LogPlusOne(Function):
    """log(1 + x), without cancellation."""

    kind, function, numpy, inverses = "log_plus_one", "log1p", np.log1p, ("exponential_minus_one",)
    slope = lambda x, y: 1 / (x + 1)


class Logistic(Function):
    """1 / (1 + exp(-x)), which may be computed from a tanh."""

    kind, function, weight, absolute_error = "logistic", "logistic", 2, True
    numpy, slope = lambda x: 1 / (1 + np.exp(-x)), lambda x, y: y * (1 - y)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        """StableHLO defines it by that formula, whose exponential overflows to NaN in a type without an infinity."""
        (x,), dtype, result = operands, DTYPES[at.type.dtype], super().enclose(at, *operands)
        return result if dtype.has_infinity else result.opened(np.exp(-x.ends()[0]) > dtype.greatest)


class Tanh(Function):
    """The hyperbolic tangent."""

    kind, function, numpy, weight = "tanh", "tanh", np.tanh, 3
    slope = lambda x, y: (y + 1) * (1 - y)


class SquareRoot(Function):
    """The square root."""

    kind, function, numpy, weight, inverses = "sqrt", "sqrt", np.sqrt, 3, ("multiply", "divide", "log")
    slope = lambda x, y: 0.5 / y


class ReciprocalSquareRoot(Function):
    """1 / sqrt(x)."""

    kind, function, weight, inverses = "rsqrt", "rsqrt", 2, ("multiply", "divide", "power")
    numpy, slope = lambda x: 1 / np.sqrt(x), lambda x, y: y / x * -0.5

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        return super().enclose(at, x).opened((x.value == 0) & (not x.verbatim))


class CubeRoot(Function):
    """The real cube root."""

    kind, function, numpy, takes = "cbrt", "cbrt", np.cbrt, FLOATS
    slope = lambda x, y: (1 / 3) / (y * y)


class Sine(Function):
    """The sine."""

    kind, function, weight, inverses = "sine", "sin", 2, ("asin",)
    numpy: ClassVar[Callable[..., np.ndarray]] = np.sin
    slope = lambda x, y: x("cosine")

    def spread(self, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.minimum(gap(low, high) / 2, 2)


class Cosine(Sine):
    """The cosine."""

    kind, function, numpy, weight, inverses = "cosine", "cos", np.cos, 1, ("acos",)
    slope = lambda x, y: -x("sine")


class Tangent(Function):
    """The tangent."""

    kind, function, numpy, inverses = "tan", "tan", np.tan, ("atan",)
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
        cls.function, cls.reads = cls.kind, (f"chlo.{cls.kind}", f"mhlo.{cls.kind}", *cls.also_reads)
        super().__init_subclass__()


class Erf(Client):
    """The error function."""

    kind, numpy, takes, weight = "erf", from_scipy("erf"), FLOATS, 2
    slope = lambda x, y: (-(x * x))("exponential") * (2 / math.sqrt(math.pi))


class Erfc(Client):
    """1 - erf(x)."""

    kind, numpy, takes, absolute_error = "erfc", from_scipy("erfc"), FLOATS, True
    slope = lambda x, y: (-(x * x))("exponential") * (-2 / math.sqrt(math.pi))


class ErfInverse(Client):
    """The inverse of the error function."""

    kind, numpy, takes, weight, absolute_error = "erf_inv", from_scipy("erfinv"), FLOATS, 0, True


class Sinh(Client):
    """The hyperbolic sine."""

    kind, numpy, inverses, slope = "sinh", np.sinh, ("asinh",), lambda x, y: x("cosh")


class Cosh(Client):
    """The hyperbolic cosine."""

    kind, numpy, inverses, slope = "cosh", np.cosh, ("acosh",), lambda x, y: x("sinh")


class OfFraction(Client):
    """Defined from -1 to 1, where ordinary data seldom lies."""

    @classmethod
    def draw_operands(cls, g: Draft) -> Sequence[Node]:
        return [(Term(g.program, g.operand(FLOATS)) * 0.125).node]


class Arcsine(OfFraction):
    """The inverse of the sine."""

    kind, numpy, slope = "asin", np.arcsin, lambda x, y: (1 - x * x)("rsqrt")


class Arccosine(OfFraction):
    """The inverse of the cosine."""

    kind, numpy, slope = "acos", np.arccos, lambda x, y: -(1 - x * x)("rsqrt")


class Arctangent(Client):
    """The inverse of the tangent."""

    kind, numpy, slope = "atan", np.arctan, lambda x, y: 1 / (x * x + 1)


class Arcsinh(Client):
    """The inverse of the hyperbolic sine."""

    kind, numpy, slope = "asinh", np.arcsinh, lambda x, y: (x * x + 1)("rsqrt")


class Arccosh(Client):
    """The inverse of the hyperbolic cosine."""

    kind, numpy, slope = "acosh", np.arccosh, lambda x, y: (x - 1)("rsqrt") * (x + 1)("rsqrt")


class Arctanh(OfFraction):
    """The inverse of the hyperbolic tangent."""

    kind, numpy, slope = "atanh", np.arctanh, lambda x, y: 1 / (x + 1) / (1 - x)


class Power(Diagonal):
    """x to the power of y."""

    kind, function, arity, takes, drawn_on, weight = "power", "jnp.power({}, {})", 2, NUMBERS, FLOATS, 3
    inverses = ("log", "multiply", "divide")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        x, y = operands
        doubtful = x.radius + y.radius > 0
        if not at.type.inexact:
            value = np.power(x.value.astype(np.uint64), y.value.astype(np.uint64)).astype(np.int64)
            # `jnp.power` reads six bits of the exponent, since any more would overflow.
            too_high = (y.numbers >= 64) & (abs(x.numbers.astype(float)) > 1)
            return Enclosure(wrap(np.asarray(value), at.dtype), at.dtype).opened(doubtful | (y.numbers < 0) | too_high)
        value, logarithm = np.asarray(np.power(x.value, y.value)), abs(y.value * np.log(x.value + 0j))
        # It may be computed as exp(y log x), or from products and roots, and those differ at 0 and at infinity.
        relative = at.ulps(at.walk.device.function_ulps, _NARROW_ULPS) * (1 + logarithm)
        relative += np.expm1((abs(y.value) + y.radius) * -np.log1p(-x.radius / abs(x.value)))
        relative += (1 + relative) * np.expm1(y.radius * abs(np.log(abs(x.value))))
        on_cut = (x.value.real < 0) & (x.value.imag == 0) & ((y.radius > 0) | (at.type.kind == "complex"))
        unsure = on_cut | ~np.isfinite(logarithm) | np.isnan(value) & doubtful
        return at.approximate(value, np.where(unsure, np.inf, relative * np.nan_to_num(abs(value))))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        x, y = (Term(program, operand) for operand in node.operands)
        slope = x("log") * Term(program, node) if slot else y * x("power", y - 1)
        return (Term(program, tangent) * slope).node


class Atan2(Diagonal):
    """The angle of the point (x, y), given y first."""

    kind, function, arity, takes, weight = "atan2", "atan2", 2, FLOATS, 1

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        y, x = operands
        value, moved = np.asarray(np.arctan2(y.value, x.value)), x.radius + y.radius
        turn = np.arcsin(np.where(moved > 0, moved / np.hypot(x.value, y.value), 0))
        on_cut = (abs(y.value) <= y.radius) & (x.value <= x.radius) & (not (x.verbatim and y.verbatim))
        error = turn + at.ulps(at.walk.device.function_ulps, _NARROW_ULPS) * (np.nan_to_num(abs(value)) + turn)
        return at.approximate(value, np.where(on_cut, np.inf, error))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        y, x = (Term(program, operand) for operand in node.operands)
        return (Term(program, tangent) * ((-y if slot else x) / (x * x + y * y))).node
