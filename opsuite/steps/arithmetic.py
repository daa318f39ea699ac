"""The four operations, and the parts of complex numbers."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from opsuite.errors import require
from opsuite.program.dtypes import DTYPES, F64, wrap
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Algebra, Linear
from opsuite.program.outside import FLOATS, INEXACT, NUMBERS, REAL, Operation
from opsuite.program.step import Composite, call
from opsuite.program.types import Shape, Type
from opsuite.steps.allowances import allowance, extended, is_direct, own_error, wide_ulps
from opsuite.steps.elementwise import Diagonal, Elementwise


class Add(Elementwise, Linear):
    """A sum; of booleans, their OR."""

    kind = "add"
    function = "{} + {}"
    arity = 2
    weight = 12
    inverses = ("subtract", "multiply")
    algebra: Algebra = "sum"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0] + operands[1]

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return operands[slot]


class Subtract(Elementwise, Linear):
    """A difference."""

    kind = "subtract"
    function = "{} - {}"
    arity = 2
    takes = NUMBERS
    weight = 7
    inverses = ("add", "negate")
    algebra: Algebra = "sum"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0] - operands[1]

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return -operands[slot] if slot else operands[slot]

    def absolute(self) -> Linear:
        return Add()


class Unchanged(Elementwise, Linear):
    """Its operand as it is: a place to put a sharding."""

    kind = "identity"
    function = "{}"
    reads = ()
    why_undrawn = "A graph puts a sharding on any step."
    algebra: Algebra = "move"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0]

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return self.evaluate(*operands)


class Negate(Unchanged):
    """The other sign."""

    kind = "negate"
    function = "-{}"
    takes = NUMBERS
    weight = 4
    inverses = ("abs", "subtract", "maximum")

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return -operands[0]

    def absolute(self) -> Linear:
        return Unchanged()

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        # It may be merged into a subtraction or a product, which loses the sign of a zero.
        return dataclasses.replace(super().enclose(at, *operands), verbatim=False)


class Multiply(Elementwise, Linear):
    """A product; of booleans, their AND."""

    kind = "multiply"
    function = "{} * {}"
    arity = 2
    weight = 12
    inverses = ("divide", "add", "reduce")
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


@dataclasses.dataclass(frozen=True)
class MultiplyAdd(Elementwise, Composite):
    """a * b + c. StableHLO's is rounded once, which is checked in every type but float64."""

    fused: bool = False
    """Whether it must be rounded once, as `lax.fma` is. Otherwise it may be rounded twice."""
    kind = "fma"
    arity = 3
    takes = FLOATS
    weight = 1
    function = "getattr(lax, 'fmuladd', lambda a, b, c: a * b + c)({}, {}, {})"  # Older releases lack it.

    def expand(self, program: Program, *operands: Node) -> Node:
        return program.apply(Add(), program.apply(Multiply(), *operands[:2]), operands[2])

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        a, b, c = operands
        return a * b + c

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        (twice,) = super().enclose(at, *operands)
        if not self.fused or at.liberties or at.walk.dice or at.walk.device.surveys:
            return [twice]
        # The reference's own product is exact only on points of a narrower type.
        if at.dtype == "float64" or any(x.doubtful for x in operands):
            return [twice]
        once = (at.roundoffs() * at.format.roundoff + F64.roundoff) * abs(twice.value) + at.format.tiny
        error = np.where(np.isinf(twice.radius), np.inf, np.fmin(twice.radius, once))
        return [dataclasses.replace(twice, error=error)]

    def call(self, *operands: str) -> str:
        return call("lax.fma", *operands) if self.fused else super().call(*operands)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(fused=True), *op.operands)


class Divide(Diagonal):
    """A quotient, which for integers is rounded toward zero."""

    kind = "divide"
    function = "div"
    arity = 2
    takes = NUMBERS
    weight = 6
    inverses = ("multiply", "remainder")

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        return operands[0] / operands[1] if result.kind == "float" else None

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        a, b = operands
        if not at.type.inexact:
            return _divided(at, a, b, lambda x, y: (x - np.fmod(x, y)) // y)
        # Compilers multiply by the reciprocal, and may then move that factor into a sum.
        size = abs(b.value)
        least = abs(b.value) - b.radius
        error = _share_of_reciprocal(at) / size + b.radius / (size * least)
        reciprocal = at.approximate(1 / b.value, np.where(least > 0, error, np.inf))
        result = Multiply().enclose(at, a, reciprocal)
        if is_direct(at):
            result = _as_one_quotient(at, a, b, result)
        if at.knows_signs(b) and at.type.kind == "float" and DTYPES[at.dtype].bits > 8 and not a.count:
            # IEEE 754 says which infinity.
            return dataclasses.replace(result, error=np.where((b.value == 0) & (a.radius == 0), 0, result.radius))
        return result

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        a, b = node.operands
        if slot == 0:
            return program.apply(self, tangent, b)
        scaled = program.apply(Multiply(), program.apply(Negate(), tangent), a)
        return program.apply(self, scaled, program.apply(Multiply(), b, b))


def _share_of_reciprocal(at: Site) -> float:
    if flat := at.walk.device.assumptions.ulps:
        return at.ulps(flat // 4, narrow=1)
    if at.type.kind == "complex":  # Smith's method takes two real quotients, and a few products and sums.
        return at.ulps(2 * wide_ulps(at, "div") + 4, 0)
    share = allowance(at, "div").share
    divisor = at.node.operands[1]
    while divisor.step and not divisor.step.computes and divisor.operands:
        divisor = divisor.operands[-1]
    if divisor.step and divisor.step.kind == "sqrt":  # XLA makes a / sqrt(b) into a * rsqrt(b).
        return max(share, allowance(at, "rsqrt").share)
    return share


def _as_one_quotient(at: Site, a: Enclosure, b: Enclosure, product: Enclosure) -> Enclosure:
    """The product with the reciprocal, held to the budget of a division wherever both operands are points."""
    size = abs(product.value)
    own = own_error(at, product.value, lambda: extended(a.value) / extended(b.value))
    error = allowance(at, "div").error(size) + own + at.format.tiny
    is_plain = (a.radius + b.radius == 0) & (size + error <= at.format.largest)
    return dataclasses.replace(product, error=np.where(is_plain, error, product.radius))


class Remainder(Elementwise):
    """What a division toward zero leaves, with the sign of the dividend."""

    kind = "remainder"
    function = "rem"
    arity = 2
    takes = REAL
    weight = 4
    inverses = ("add", "divide")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        a, b = operands
        if not at.type.inexact:
            return _divided(at, a, b, np.fmod)
        result = Enclosure.of(np.fmod(a.value, b.value), at.dtype)
        if not result.finite:
            at.met_nonfinite()
        unheld = np.isnan(result.value) & (not DTYPES[at.dtype].has_nan)
        moved = a.radius
        if at.walk.device.assumptions.remainder == "inexact":
            # It is a - trunc(a / b) * b. The errors of the quotient and the product count as errors of a.
            moved = moved + (allowance(at, "div").share + 4 * at.format.roundoff) * abs(a.value)
            unheld |= ~(abs(a.value / b.value) < at.format.largest) | np.isinf(b.value)
        error = np.where(moved + b.radius > 0, at.anywhere_within(_strayed_remainder(a.value, moved, b)), 0)
        return result.widened(error).opened(unheld)


def _strayed_remainder(a: np.ndarray, moved: np.ndarray, b: Enclosure) -> np.ndarray:
    """How far it may be from fmod(a, b) when a is `moved`. Where the quotient's whole part may change, it jumps."""
    least = abs(b.value) - b.radius
    most = abs(b.value) + b.radius
    fewest = np.floor(np.maximum(abs(a) - moved, 0) / most * (1 - 2.0**-50))
    times = np.floor((abs(a) + moved) / least * (1 + 2.0**-50))
    error = np.where(fewest == times, moved + times * b.radius, 2 * most + moved)
    return np.where((least > 0) & np.isfinite(a), error, np.inf)


def _divided(at: Site, a: Enclosure, b: Enclosure, function: Callable[..., np.ndarray]) -> Enclosure:
    """StableHLO leaves division by zero, and the one quotient that overflows, to the implementation."""
    undefined = (b.value == 0) | (at.type.kind == "int") & (a.value == DTYPES[at.dtype].least) & (b.value == -1)
    value = np.asarray(function(a.numbers, np.where(undefined, 1, b.numbers))).astype(np.int64)
    return Enclosure(wrap(value, at.dtype), at.dtype).opened(undefined | (a.radius + b.radius > 0))


class Conjugate(Elementwise, Linear):
    """The complex conjugate."""

    kind = "conjugate"
    function = "jnp.conj({})"
    reads = ("chlo.conj",)
    takes = ("complex",)
    weight = 1
    algebra: Algebra = "sum"

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.conj(operands[0])

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return np.conj(operands[0])


def part_of(type: Type) -> Type:
    return type.with_dtype({"complex64": "float32", "complex128": "float64"}.get(type.dtype, type.dtype))


class Real(Elementwise):
    """The real part."""

    kind = "real"
    function = "jnp.real({})"
    takes = INEXACT
    drawn_on = ("complex",)
    weight = 1

    def infer(self, *operands: Type) -> Type:
        return part_of(super().infer(*operands))

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        return dataclasses.replace(x, value=np.asarray(getattr(x.value, self.kind)), dtype=at.dtype, verbatim=False)


class Imaginary(Real):
    """The imaginary part."""

    kind = "imag"
    function = "jnp.imag({})"


class Complex(Elementwise):
    """A complex number from its two parts."""

    kind = "complex"
    function = "complex"
    arity = 2
    takes = FLOATS
    weight = 1
    inverses = ("real", "imag", "multiply")

    def infer(self, *operands: Type) -> Type:
        type = super().infer(*operands)
        require(type.dtype in ("float32", "float64"), "its parts are float32 or float64")
        return type.with_dtype("complex64" if type.dtype == "float32" else "complex128")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        real, imaginary = operands
        value = np.stack(np.broadcast_arrays(real.value, imaginary.value), -1).view(np.complex128)[..., 0]
        result = Enclosure(value, at.dtype, min(real.quantum, imaginary.quantum))
        return result.widened(real.radius + imaginary.radius) if real.doubtful or imaginary.doubtful else result
