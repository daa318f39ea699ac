"""Operations on the bits of integers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from opsuite.program.constant import full
from opsuite.program.dtypes import DTYPES, wrap
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node
from opsuite.program.outside import BITS, INTEGERS, Draft
from opsuite.program.types import Role, Type
from opsuite.steps.elementwise import Elementwise

_MIXED_BITS = 0x9E3779B97F4A7C15


class Bitwise(Elementwise):
    takes: ClassVar[Sequence[str]] = BITS
    arity = 2
    on_bits: ClassVar[Callable[..., Any]]
    """Given the width, and each operand's bits as a uint64."""

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        width = DTYPES[at.dtype].bits
        mask = np.uint64(2**width - 1)
        value = np.asarray(type(self).on_bits(width, *(x.value.astype(np.uint64) & mask for x in operands)))
        result = Enclosure(wrap((value.astype(np.uint64) & mask).astype(np.int64), at.dtype), at.dtype)
        return result.opened(sum(x.radius for x in operands) > 0) if any(x.doubtful for x in operands) else result


class And(Bitwise):
    """Bitwise or logical AND."""

    kind = "and"
    function = "{} & {}"
    weight = 4
    inverses = ("or", "not", "shift_left", "select")
    on_bits = lambda width, a, b: a & b


class Or(Bitwise):
    """Bitwise or logical OR."""

    kind = "or"
    function = "{} | {}"
    weight = 3
    inverses = ("and", "not", "select")
    on_bits = lambda width, a, b: a | b


class Xor(Bitwise):
    """Bitwise or logical exclusive OR."""

    kind = "xor"
    function = "{} ^ {}"
    weight = 3
    inverses = ("not", "and")
    on_bits = lambda width, a, b: a ^ b


class Not(Bitwise):
    """Bitwise or logical NOT."""

    kind = "not"
    function = "~{}"
    arity = 1
    weight = 2
    inverses = ("select", "and", "add")
    on_bits = lambda width, a: ~a


class PopulationCount(Bitwise):
    """How many bits are set."""

    kind = "popcnt"
    function = "population_count"
    arity = 1
    takes = INTEGERS
    weight = 1
    on_bits = lambda width, a: sum(a >> np.uint64(bit) & np.uint64(1) for bit in range(width))


class LeadingZeros(Bitwise):
    """How many of the highest bits are clear."""

    kind = "count_leading_zeros"
    function = "clz"
    arity = 1
    takes = INTEGERS
    weight = 1
    on_bits = lambda width, a: sum(a >> np.uint64(bit) == 0 for bit in range(width))


class ShiftLeft(Bitwise):
    """A shift toward the high bits. StableHLO promises nothing of a shift by the width or more."""

    kind = "shift_left"
    function = "shift_left"
    takes = INTEGERS
    weight = 2
    inverses: ClassVar[tuple[str, ...]] = ("shift_right_logical", "shift_right_arithmetic", "or")
    on_bits = lambda width, a, by: a << by % np.uint64(64)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        by = operands[1].value
        return super().enclose(at, *operands).opened((by < 0) | (by >= DTYPES[at.dtype].bits))

    def role(self, slot: int, *operands: Type) -> Role | None:
        return Role("index", DTYPES[operands[0].dtype].bits, strict=True) if slot else None

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(INTEGERS)
        return g.apply(cls(), x, g.index(x.type.shape, DTYPES[x.type.dtype].bits, x.type.dtype))


class ShiftRightLogical(ShiftLeft):
    """A shift toward the low bits that brings in zeros."""

    kind = "shift_right_logical"
    function = "shift_right_logical"
    inverses = ("shift_left", "and")
    on_bits = lambda width, a, by: a >> by % np.uint64(64)


class ShiftRightArithmetic(ShiftLeft):
    """A shift toward the low bits that repeats the highest bit."""

    kind = "shift_right_arithmetic"
    function = "shift_right_arithmetic"
    inverses = ("shift_left", "and")
    on_bits = lambda width, a, by: (a << np.uint64(64 - width)).astype("i8") >> 64 - width >> (by % 64).astype("i8")


class MultiplyHigh(Elementwise):
    """The upper half of the bits of a product."""

    kind = "mulhi"
    function = "mulhi"
    arity = 2
    takes = INTEGERS
    reads = ("chlo.mulhi", "mhlo.mulhi")
    weight = 1
    inverses = ("shift_right_logical", "add")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        a, b = (x.numbers.astype(object) for x in operands)
        high = np.asarray((a * b >> DTYPES[at.dtype].bits) % 2**64).astype(np.uint64).astype(np.int64)
        return Enclosure(wrap(high, at.dtype), at.dtype).opened(sum(x.radius for x in operands) > 0)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        """One factor has high bits set, since the upper half of a small product is only its sign."""
        x = g.operand(INTEGERS)
        high = full(g.program, _MIXED_BITS >> 64 - DTYPES[x.type.dtype].bits, x.type)
        return g.apply(cls(), *g.choices.shuffled([x, g.apply(Xor(), g.like(x.type), high)]))
