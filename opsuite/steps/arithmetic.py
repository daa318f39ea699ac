"""The four operations, and the parts of complex numbers."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from opsuite.errors import require
from opsuite.program.dtypes import DTYPES, wrap
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Algebra, Linear
from opsuite.program.outside import FLOATS, INEXACT, NUMBERS, REAL, Operation
from opsuite.program.step import Composite
from opsuite.program.types import Shape, Type
from opsuite.steps.elementwise import Diagonal, Elementwise


class Add(Elementwise, Linear):
    """A sum; of booleans, their OR."""

    kind, function, arity, weight, inverses = "add", "{} + {}", 2, 12, ("subtract", "multiply")
    algebra: Algebra = "sum"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0] + operands[1]

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return operands[slot]


class Subtract(Elementwise, Linear):
    """A difference."""

    kind, function, arity, takes, weight, inverses = "subtract", "{} - {}", 2, NUMBERS, 7, ("add", "negate")
    algebra: Algebra = "sum"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0] - operands[1]

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return -operands[slot] if slot else operands[slot]

    def absolute(self) -> Linear:
        return Add()


class Unchanged(Elementwise, Linear):
    """Its operand as it is: a place to put a sharding."""

    kind, function, reads = "identity", "{}", ()
    algebra: Algebra = "move"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0]

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return self.evaluate(*operands)


class Negate(Unchanged):
    """The other sign."""

    kind, function, takes, weight, inverses = "negate", "-{}", NUMBERS, 4, ("abs", "subtract", "maximum")

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return -operands[0]

    def absolute(self) -> Linear:
        return Unchanged()

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        # It may be merged into a subtraction or a product, which loses the sign of a zero.
        return dataclasses.replace(super().enclose(at, *operands), verbatim=False)


class Multiply(Elementwise, Linear):
    """A product; of booleans, their AND."""

    kind, function, arity, weight, inverses = "multiply", "{} * {}", 2, 12, ("divide", "add", "reduce")
    reads = "stablehlo.multiply", "chlo.square"
    algebra: Algebra = "product"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0] * operands[1]

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return self.evaluate(*operands)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        if not (at.liberties and at.type.kind == "float"):
            return super().enclose(at, *operands)
        a, b = operands if operands[0].factors else operands[::-1]
        if a is b:  # Multiplying out the square of a difference is the very cancellation that is to be found.
            return super().enclose(at, a, dataclasses.replace(b, summed=None))
        result = super().enclose(at, a, b)
        if not a.factors or b.factors:
            return result
        # The factor may be moved into the sum of products, and one of its operands then be rounded again.
        rounds = (b.radius > 0) | (np.frexp(abs(b.value))[0] > 0.5)
        if not rounds.any():
            return dataclasses.replace(result, factors=a.factors)
        return result.widened(np.where(rounds, 2 * a.factors.roundoff * a.magnitude * abs(b.value), 0))

    def terms(self, operands: Sequence[Enclosure]) -> np.ndarray:
        # A factor may be moved inside a sum, but two sums are never multiplied out.
        return np.maximum(operands[0].terms, operands[1].terms)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(), op.operands[0], op.operands[-1])


class MultiplyAdd(Elementwise, Composite):
    """a * b + c. Whether it is rounded once or twice is not told apart."""

    kind, function, arity, takes = "fma", "{} * {} + {}", 3, FLOATS

    def expand(self, program: Program, *operands: Node) -> Node:
        return program.apply(Add(), program.apply(Multiply(), *operands[:2]), operands[2])


class Divide(Diagonal):
    """A quotient, which for integers is rounded toward zero."""

    kind, function, arity, takes, weight, inverses = "divide", "div", 2, NUMBERS, 6, ("multiply", "remainder")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        a, b = operands
        if not at.type.inexact:
            return _divided(at, a, b, lambda x, y: (x - np.fmod(x, y)) // y)
        # Compilers multiply by the reciprocal, and may then move that factor into a sum.
        size, least = abs(b.value), abs(b.value) - b.radius
        error = at.ulps(at.walk.device.function_ulps // 4, narrow=1) / size + b.radius / (size * least)
        reciprocal = at.approximate(1 / b.value, np.where(least > 0, error, np.inf))
        result = Multiply().enclose(at, a, reciprocal)
        if b.verbatim and at.type.kind == "float" and DTYPES[at.dtype].bits > 8 and not a.count:
            # IEEE 754 says which infinity.
            return dataclasses.replace(result, error=np.where((b.value == 0) & (a.radius == 0), 0, result.radius))
        return result

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        a, b = node.operands
        if slot == 0:
            return program.apply(self, tangent, b)
        scaled = program.apply(Multiply(), program.apply(Negate(), tangent), a)
        return program.apply(self, scaled, program.apply(Multiply(), b, b))


class Remainder(Elementwise):
    """What a division toward zero leaves, with the sign of the dividend."""

    kind, function, arity, takes, weight, inverses = "remainder", "rem", 2, REAL, 4, ("add", "divide")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        a, b = operands
        if not at.type.inexact:
            return _divided(at, a, b, np.fmod)
        result = Enclosure.of(np.fmod(a.value, b.value), at.dtype)
        if not result.finite:
            at.met_nonfinite()
        unheld = np.isnan(result.value) & (not DTYPES[at.dtype].has_nan)
        return result.opened(unheld | (a.radius + b.radius > 0)).widened(0.0)


def _divided(at: Site, a: Enclosure, b: Enclosure, function: Callable[..., np.ndarray]) -> Enclosure:
    """StableHLO leaves division by zero, and the one quotient that overflows, to the implementation."""
    undefined = (b.value == 0) | (at.type.kind == "int") & (a.value == DTYPES[at.dtype].least) & (b.value == -1)
    value = np.asarray(function(a.numbers, np.where(undefined, 1, b.numbers))).astype(np.int64)
    return Enclosure(wrap(value, at.dtype), at.dtype).opened(undefined | (a.radius + b.radius > 0))


class Conjugate(Elementwise, Linear):
    """The complex conjugate."""

    kind, function, reads, takes, weight = "conjugate", "jnp.conj({})", ("chlo.conj",), ("complex",), 1
    algebra: Algebra = "sum"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.conj(operands[0])

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return np.conj(operands[0])


def part_of(type: Type) -> Type:
    return type.with_dtype({"complex64": "float32", "complex128": "float64"}.get(type.dtype, type.dtype))


class Real(Elementwise):
    """The real part."""

    kind, function, takes, drawn_on, weight = "real", "jnp.real({})", INEXACT, ("complex",), 1

    def infer(self, *operands: Type) -> Type:
        return part_of(super().infer(*operands))

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        return dataclasses.replace(x, value=np.asarray(getattr(x.value, self.kind)), dtype=at.dtype, verbatim=False)


class Imaginary(Real):
    """The imaginary part."""

    kind, function = "imag", "jnp.imag({})"


class Complex(Elementwise):
    """A complex number from its two parts."""

    kind, function, arity, takes, weight, inverses = "complex", "complex", 2, FLOATS, 1, ("real", "imag", "multiply")

    def infer(self, *operands: Type) -> Type:
        type = super().infer(*operands)
        require(type.dtype in ("float32", "float64"), "its parts are float32 or float64")
        return type.with_dtype("complex64" if type.dtype == "float32" else "complex128")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        real, imaginary = operands
        value = np.stack(np.broadcast_arrays(real.value, imaginary.value), -1).view(np.complex128)[..., 0]
        result = Enclosure(value, at.dtype, min(real.quantum, imaginary.quantum))
        return result.widened(real.radius + imaginary.radius) if real.doubtful or imaginary.doubtful else result
