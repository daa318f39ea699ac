"""Comparisons, and the steps that choose between values."""

import dataclasses
from typing import ClassVar, Literal

import numpy as np

from opsuite.errors import require
from opsuite.program.constant import full
from opsuite.program.dtypes import DTYPES, wrap
from opsuite.program.enclosure import Enclosure, gap, monotone
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Move
from opsuite.program.outside import ANY, FLOATS, ORDERED, REAL, Draft, Operation
from opsuite.program.promises import Device
from opsuite.program.step import KINDS, Step, call
from opsuite.program.types import Type
from opsuite.steps.allowances import allowance, extended, is_flat, own_error
from opsuite.steps.arithmetic import Negate, Subtract, part_of
from opsuite.steps.elementwise import Diagonal, Elementwise
from opsuite.steps.moves import spread_to

_RELATIONS = {"gt": np.greater, "lt": np.less, "ge": np.greater_equal, "le": np.less_equal}
_RELATIONS |= {"eq": np.equal, "ne": np.not_equal}
_SIGNS = dict(zip(_RELATIONS, (">", "<", ">=", "<=", "==", "!=")))


@dataclasses.dataclass(frozen=True)
class Compare(Elementwise):
    """One of the six relations."""

    direction: Literal["gt", "lt", "ge", "le", "eq", "ne"] = "gt"
    total: bool = False
    """Whether -0 lies below +0, and NaN at either end by its sign. Only an imported program has it."""
    kind = "compare"
    arity = 2
    drawn_on = ORDERED
    weight = 8
    inverses = ("select", "convert", "and", "or", "not")

    def infer(self, *operands: Type) -> Type:
        return super().infer(*operands).with_dtype("bool")

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        return np.asarray(_RELATIONS[self.direction](*operands), np.int64)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        a, b = operands
        result = Enclosure(np.asarray(_RELATIONS[self.direction](a.numbers, b.numbers), np.int64), "bool")
        if self.total:
            result = result.opened(np.isnan(a.value) | np.isnan(b.value) | (a.value == 0) & (b.value == 0))
        if at.liberties and at.liberties.differentiated and DTYPES[a.dtype].inexact:
            result = result.opened((a.value == b.value) & np.isfinite(a.value))  # A kink has no derivative.
        return result.opened(undecided(a, b))

    def call(self, *operands: str) -> str:
        return f" {_SIGNS[self.direction]} ".join(operands)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        total = op.attributes.get("compare_type") == "TOTALORDER"
        return program.apply(cls(op.attributes["comparison_direction"].lower(), total), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        return g.apply(cls(g.choices.pick(list(_RELATIONS))), *cls.draw_operands(g))  # type: ignore[arg-type]


def undecided(a: Enclosure, b: Enclosure) -> np.ndarray | bool:
    """Where rounding could decide a comparison either way."""
    if not (a.doubtful or b.doubtful):
        return False
    x, y, radius = (
        *(v.value if v.value.dtype.kind == "c" else v.numbers.astype(float) for v in (a, b)),
        a.radius + b.radius,
    )
    return (radius > 0) & (np.isinf(radius) | (abs(x.real - y.real) <= radius))


class Exceeds(Compare):
    """For derivatives: `a > b`, left open at a tie, where a maximum has no derivative."""

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return super().enclose(at, *operands).opened(operands[0].value == operands[1].value)


class MayExceed(Compare):
    """For derivatives: false where `a < b`, and else left open."""

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return super().enclose(at, *operands).opened(operands[0].value >= operands[1].value)


class IsFinite(Elementwise):
    """Neither NaN nor infinite."""

    kind = "is_finite"
    function = "is_finite"
    takes = FLOATS
    weight = 1
    inverses = ("select",)

    def infer(self, *operands: Type) -> Type:
        return super().infer(*operands).with_dtype("bool")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        return Enclosure(np.asarray(np.isfinite(x.value), np.int64), "bool").opened(np.isinf(x.radius))

    @classmethod
    def draw(cls, g: Draft) -> Node:
        """Of a value that is not finite in some places."""
        x = g.operand(FLOATS)
        if g.choices.chance(50):
            return g.apply(cls(), g.apply(KINDS[g.choices.pick(("sqrt", "log"))](), x))
        other = full(g.program, g.choices.pick((np.inf, -np.inf, np.nan)), x.type)
        return g.apply(cls(), g.apply(Select(), g.like(x.type.with_dtype("bool")), x, other))


@dataclasses.dataclass(frozen=True)
class Select(Move):
    """Its second operand where the first is true, and else its third."""

    kind = "select"
    weight = 8
    inverses = ("select", "reduce")
    pointwise = True

    def infer(self, *operands: Type) -> Type:
        mask, yes, no = operands
        require(yes == no and mask.dtype == "bool" and mask.shape in ((), yes.shape), "its operands must agree")
        return yes

    def is_data(self, slot: int) -> bool:
        return slot > 0

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.where(*operands)

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        return False

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (mask, yes, no) = operands
        result = super().enclose(at, *operands)
        if not mask.doubtful:
            return result
        either = gap(yes.numbers * 1.0, no.numbers * 1.0) + np.maximum(yes.radius, no.radius)
        either = either if at.type.inexact else np.maximum(either, yes.value != no.value)
        return result.widened(np.where(mask.radius > 0, either, 0))

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        return self.tangent(program, node, slot, cotangent)

    def call(self, *operands: str) -> str:
        return call("lax.select", *operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        if g.choices.chance(50):
            mask = g.operand(("bool",))
            first = g.like(mask.type.with_dtype(g.dtype()))
        else:
            first = g.operand(ANY)
            mask = g.like(Type(first.type.shape if g.choices.chance(85) else (), "bool"))
        return g.apply(cls(), mask, *g.choices.shuffled([first, g.like(first.type)]))


def _passed(program: Program, high: Node, low: Node, tangent: Node) -> Node:
    """The tangent where `high` exceeds `low`, and else 0."""
    require(high.type.kind == "float", "an order has no complex derivative")
    return program.apply(Select(), program.apply(Exceeds(), high, low), tangent, full(program, 0, tangent.type))


class Maximum(Diagonal):
    """The greater of two, or NaN if either is."""

    kind = "maximum"
    function = "max"
    arity = 2
    drawn_on = ORDERED
    weight = 6
    inverses: ClassVar[tuple[str, ...]] = ("minimum", "clamp", "compare")
    numpy: ClassVar[np.ufunc] = np.maximum

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        return self.numpy(*operands)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return monotone(self.numpy, at.dtype, *operands)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        own = node.operands[slot]
        other = node.operands[1 - slot]
        return _passed(program, *((own, other) if self.numpy is np.maximum else (other, own)), tangent)


class Minimum(Maximum):
    """The lesser of two, or NaN if either is."""

    kind = "minimum"
    function = "min"
    numpy = np.minimum
    weight = 5
    inverses = ("maximum", "clamp", "compare")


class Clamp(Diagonal):
    """Its second operand, raised to the first and then lowered to the third."""

    kind = "clamp"
    function = "clamp"
    arity = 3
    takes = ANY
    drawn_on = REAL
    weight = 3
    inverses = ("maximum", "minimum", "convert")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return monotone(lambda low, x, high: np.minimum(np.maximum(x, low), high), at.dtype, *operands)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        (low, x, high) = node.operands
        passed = tangent
        for greater, lesser in ([(low, x)], [(x, low), (high, x)], [(x, high)])[slot]:
            passed = _passed(program, greater, lesser, passed)
        # Where the bounds cross, JAX's description and StableHLO's disagree on which of them wins.
        crossed = program.apply(MayExceed(), low, high)
        return program.apply(Select(), crossed, program.apply(Subtract(), tangent, passed), passed)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(), *(spread_to(program, x, op.results[0].shape) for x in op.operands))


class Abs(Diagonal):
    """The absolute value."""

    kind = "abs"
    function = "abs"
    takes = ("int", "float", "complex")
    weight = 4
    inverses = ("negate", "sqrt", "compare", "sign")

    def infer(self, *operands: Type) -> Type:
        return part_of(super().infer(*operands))

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        value = np.asarray(abs(x.value))
        if x.value.dtype.kind == "c":
            own = own_error(at, value, lambda: abs(extended(x.value)))
            return at.approximate(value, x.radius + allowance(at, "abs").error(value) + own)
        if at.type.inexact:
            # XLA drops the abs of what it knows not to be negative, and that may still be -0.
            clears_sign = (x.verbatim or at.is_alone) and not (is_flat(at) or at.walk.differentiated)
            return Enclosure(value, at.dtype, x.quantum, x.error, verbatim=clears_sign)
        wrapped = wrap(value, at.dtype)
        at.walk.wraps |= bool((wrapped < 0).any())
        return Enclosure(wrapped, at.dtype).opened((x.radius > 0) | (wrapped < 0) & (not at.integers_wrap))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        require(node.operands[0].type.kind == "float", "abs has no complex derivative here")
        positive = program.apply(Exceeds(), node.operands[0], full(program, 0, node.type))
        return program.apply(Select(), positive, tangent, program.apply(Negate(), tangent))


@dataclasses.dataclass(frozen=True)
class Relu(Step):
    """Its first operand where its last is positive, else 0. With two operands it is ReLU's derivative, or a mask."""

    kind = "relu"
    reads = ()
    weight = 2
    inverses = ("add",)
    pointwise = True

    def infer(self, *operands: Type) -> Type:
        require(operands[-1].kind in ("float", "int"), f"no ReLU of {operands[-1].dtype}")
        require(len(operands) < 3 and operands[0].shape == operands[-1].shape, "its operands must agree")
        return operands[0]

    def is_data(self, slot: int) -> bool:
        return slot == 0

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        passed = operands[0]
        gate = operands[-1]
        shut = gate.value <= 0 if len(operands) == 1 else ~(gate.value > 0)
        result = Enclosure(np.where(shut, 0, passed.value), at.dtype, passed.quantum, passed.error, passed.magnitude)
        if len(operands) == 1:
            return result.opened(~np.isfinite(passed.value) & (passed.radius > 0)) if not passed.finite else result
        if not gate.doubtful:
            return result
        at.walk.jumps = True  # Rounding could decide the sign, and the derivative may pass or not.
        return result.widened(np.where((gate.radius > 0) & ~(abs(gate.value) > gate.radius), passed.magnitude, 0))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        return program.apply(self, tangent, node.operands[-1])

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        return self.tangent(program, node, slot, cotangent)

    def is_trivially_zero(self, *zeros: bool) -> bool:
        return any(zeros)

    def call(self, *operands: str) -> str:
        if len(operands) == 1:
            return call("jax.nn.relu", *operands)
        zeros = call("jnp.zeros_like", operands[0])
        return call("lax.select", f"{operands[1]} > {zeros}", operands[0], zeros)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        return g.apply(cls(), g.operand(("float", "int")))
