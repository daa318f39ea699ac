"""Steps that copy, add and multiply, and the one error rule that serves them all.

Beside each value goes its magnitude, which no partial sum in any order exceeds. All values are multiples of a known
power of two, their quantum. While magnitude / quantum fits a format, arithmetic in that format is exact. Past that,
each operation rounds, by the rules in `rounding`.
"""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from opsuite.program.constant import full
from opsuite.program.dice import Summation
from opsuite.program.dtypes import DTYPES, F32, Format, wrap
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.promises import Device, Promise
from opsuite.program.rounding import Rounding, may_round, narrowed
from opsuite.program.step import Step, Unsampled
from opsuite.program.streams import Box, Factor, Stream
from opsuite.program.types import Role, Shape, Type

if TYPE_CHECKING:
    from opsuite.program.sampling import Sampler

Algebra = Literal["move", "sum", "product"]
# FFT and Winograd errors, in roundoffs of the largest magnitude. The transforms of F(4x4, 3x3) alone
# amplify by about 20 along each axis, and an FFT by a small multiple of the logarithm of its length.
_TRANSFORM_GROWTH = 64


class Linear(Step):
    """`evaluate` and `adjoint` get arrays widened to float64, complex128 or int64, and never round."""

    contracts: bool = False
    """Whether it is a sum of products, which backends compute at a precision of their own."""
    may_use_transforms: bool = False
    """Whether a backend may compute it by FFT or Winograd."""
    only_rounds: bool = False
    """Whether it does no arithmetic. It then has a rule of its own in `rounded`, which serves its adjoint too."""

    @property
    @abc.abstractmethod
    def algebra(self) -> Algebra:
        """A `move` copies elements, a `sum` adds elements of its operands, and a `product` is linear in each."""

    @abc.abstractmethod
    def evaluate(self, *operands: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        """The cotangent, of `shape`, for operand `slot`; the result's cotangent stands in that slot."""

    @property
    def computes(self) -> bool:
        return not self.only_rounds and (self.algebra != "move" or self.absolute() is not self)

    def sampled_adjoint(self, sampler: "Sampler", adjoint: "Adjoint", node: Node, places: np.ndarray) -> Node:
        """As `sampled`, for a node whose step is an adjoint of this one."""
        if not self.pointwise:
            raise Unsampled(f"the derivative of {self.kind or type(self).__name__} is not judged by samples")
        operands = [sampler.at(operand, places) for operand in node.operands]
        return sampler.apply(adjoint.replace(type=node.type.with_shape(places.shape)), *operands)

    def adjoint_checksum(
        self, adjoint: "Adjoint", box: Box, weights: Sequence[Factor], *operands: Stream
    ) -> int | None:
        """As `checksum`, for an adjoint of this step."""
        return None

    def absolute(self) -> "Linear":
        """The step with every coefficient made positive."""
        return self

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        """The elements that nothing promises: of the result, or of the cotangent of operand `slot`."""
        return any(x.doubtful for i, x in enumerate(operands) if not self.is_data(i))

    def promise(self, node: Node, device: Device, sharded: bool, cotangent: Format | None = None) -> Promise:
        """For a float or complex result. JAX computes an adjoint in its `cotangent`'s format."""
        result = DTYPES[node.type.dtype].format
        assert result
        narrowest = result.meet(cotangent or result).meet(device.widest)
        return Promise(narrowest, narrowest, result)

    def is_trivially_zero(self, *zeros: bool) -> bool:
        data = [zero for slot, zero in enumerate(zeros) if self.is_data(slot)]
        return any(data) if self.algebra == "product" else all(data)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        return program.apply(self, *self.alone(program, node, slot, tangent))

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        return program.apply(Adjoint(self, slot, node.operands[slot].type), *self.alone(program, node, slot, cotangent))

    def alone(self, program: Program, node: Node, slot: int, value: Node) -> list[Node]:
        """The node's operands with `value` in `slot`. A product keeps the other data, and a sum drops it."""
        operands = []
        for i, x in enumerate(node.operands):
            if i == slot:
                operands.append(value)
            elif self.algebra == "product" or not self.is_data(i):
                operands.append(x)
            else:
                operands.append(full(program, 0, x.type))
        return operands

    @property
    def rounds(self) -> bool:
        """Whether its float results are sums or products."""
        return self.algebra != "move"

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        value = np.asarray(self.evaluate(*operands))
        if not result.inexact:
            return wrap(value, result.dtype) if self.computes else value
        return value if isinstance(self, Move) else _as_kind_of(value, result)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        if not at.type.inexact:
            result = self._integers(at, operands)
        elif self.algebra == "move":
            result = self._moved(at, operands)
        else:
            result = self._floats(at, [as_float(at, x) if self.is_data(i) else x for i, x in enumerate(operands)])
        if at.liberties and self.algebra != "product":
            factors = next((x.factors for x in self.data(operands) if x.factors), None)
            result = dataclasses.replace(result, factors=factors)
        if DTYPES[at.dtype].is_exponent:
            result = result.opened(result.value <= result.radius)
        return result.opened(self.unspecified(at.walk.device, None, *operands))

    def _floats(self, at: Site, operands: Sequence[Enclosure]) -> Enclosure:
        formats = self.promise(at.node, at.walk.device, at.walk.sharded)
        held = [self._held(at, x, formats) if self.is_data(i) else x for i, x in enumerate(operands)]
        result = self.rounded(at, formats, held, self._values(at, held))
        if self.contracts and at.liberties:
            result = dataclasses.replace(result, factors=formats.operands)

        surveyed = self.promise(at.node, at.surveyor.device, at.walk.sharded)
        data = self.data(operands)
        for x in data:
            at.surveyor.operand(x, surveyed)
        if self.only_rounds:
            return result
        return at.surveyor.arithmetic(result, data, surveyed, self.algebra == "product")

    def _held(self, at: Site, x: Enclosure, formats: Promise) -> Enclosure:
        """An operand as the step may compute on it."""
        # Shards and kernels may convert the terms of a sum, where the program converts the sum.
        as_a_whole = self.only_rounds and not (at.walk.sharded or at.walk.takes_liberties or at.walk.device.surveys)
        x = narrowed(at, x, formats, at.roundoffs(self.contracts), as_a_whole)
        if at.liberties:
            x = self._in_a_kernel(at, x)
        return x if self.only_rounds else at.walk.settled(x)

    def _in_a_kernel(self, at: Site, x: Enclosure) -> Enclosure:
        assert at.liberties
        if self.contracts and at.liberties.operand_bits:
            x = x.quantised(at.liberties.operand_bits)
        if not _is_long(at):
            return x
        if at.walk.dice and at.walk.takes_liberties:  # It may get the terms from other values that it has rounded.
            x = x.widened(at.liberties.operands.roundoff * abs(x.value))
        # No author merges a long sum of long sums into one line of additions.
        return dataclasses.replace(x, count=None)

    def _on(self, operands: Sequence[Enclosure], part: Callable[[Enclosure], np.ndarray]) -> np.ndarray:
        return np.asarray(self.evaluate(*(part(x) if self.is_data(i) else x.numbers for i, x in enumerate(operands))))

    def data(self, operands: Sequence[Enclosure]) -> list[Enclosure]:
        return [x for slot, x in enumerate(operands) if self.is_data(slot)]

    def _values(self, at: Site, operands: Sequence[Enclosure]) -> np.ndarray:
        return _as_kind_of(self._on(operands, lambda x: x.value), at.type)

    def _integers(self, at: Site, operands: Sequence[Enclosure]) -> Enclosure:
        value = self._on(operands, lambda x: x.value)
        copies = self.algebra == "move" and self.absolute() is self
        if at.dtype == "bool" and value.size and not copies:
            at.surveyor.booleans(value)
        wrapped = value if copies else wrap(value, at.dtype)
        at.walk.wraps |= at.dtype != "bool" and wrapped is not value and not np.array_equal(wrapped, value)
        result = Enclosure(wrapped, at.dtype)
        error = self._inherited(at, operands)
        if not copies and not at.integers_wrap:
            result = at.unless_overflowing(result, value, self.absolute()._on(operands, lambda x: x.magnitude))
        if error is None:
            return result
        return result.widened(error) if copies else result.opened(error != 0)

    def _inherited(self, at: Site, operands: Sequence[Enclosure]) -> np.ndarray | None:
        """The error that the operands' errors cause, if the step itself is exact."""
        doubtful = [i for i, x in enumerate(operands) if x.error is not None and self.is_data(i)]
        absolute = self.absolute()
        if not doubtful:
            return None
        if self.algebra != "product":
            return absolute._on(operands, lambda x: x.radius)

        # A compiler may work out one factor anew, and otherwise, for each term of the other. A kernel does so once.
        # Terms that cancel still leave some error, which marks the result as one that rounds.
        def size(x: Enclosure) -> np.ndarray:
            cancels = at.liberties and x.summed is not None and x.finite
            return abs(x.value) + F32.roundoff * x.magnitude if cancels else x.magnitude

        most = [size(x) + x.radius if self.is_data(i) else x.numbers for i, x in enumerate(operands)]
        return np.asarray(sum(absolute.evaluate(*most[:i], operands[i].radius, *most[i + 1 :]) for i in doubtful))

    def _moved(self, at: Site, operands: Sequence[Enclosure]) -> Enclosure:
        data = self.data(operands)
        quantum = min(x.quantum for x in data)
        # Resharding may add zeros to move data, and a derivative multiply by a mask, which loses the sign of a zero.
        verbatim = all(x.verbatim for x in data) and not (at.walk.sharded or at.walk.differentiated)
        error = self._inherited(at, operands)
        result = Enclosure(self._values(at, operands), at.dtype, quantum, error, verbatim=verbatim)
        if all(x.summed is None for x in data):
            return result
        return dataclasses.replace(
            result,
            summed=self.absolute()._on(operands, lambda x: x.magnitude),
            count=lambda: self.terms(operands),
            accumulator=functools.reduce(Format.meet, (x.accumulator for x in data)),
            surveyed_in=functools.reduce(Format.meet, (x.surveyed_in for x in data)),
        )

    def terms(self, operands: Sequence[Enclosure]) -> np.ndarray:
        return self.absolute()._on(operands, lambda x: x.terms)

    def rounded(self, at: Site, formats: Promise, operands: list[Enclosure], value: np.ndarray) -> Enclosure:
        """`value` with the errors of the arithmetic, on operands that are in the step's own format already."""
        data = self.data(operands)
        if self.algebra == "product":
            accumulator = formats.accumulator
            quantum = math.prod(x.quantum for x in data)
        else:
            accumulator = functools.reduce(Format.meet, (x.accumulator for x in data), formats.accumulator)
            quantum = min(x.quantum for x in data)
        magnitude = self.absolute()._on(operands, lambda x: x.magnitude)
        # A kernel's running mean, as in Welford's algorithm, rounds at a term that is zero too.
        may_run = at.liberties and not (self.contracts or at.walk.device.surveys) and accumulator.digits >= F32.digits
        least = at.node.work // at.type.size if may_run and _is_long(at) else 0
        count = functools.cache(lambda: np.maximum(self.terms(operands), least))
        result = Enclosure(value, at.dtype, quantum, self._inherited(at, operands), magnitude, count, accumulator)
        # Gauss's three-multiplication complex product has partial results of up to twice the magnitude.
        peak = 2 * result.magnitude if self._is_complex_product(at) else result.magnitude
        inexact = may_round(result, peak, accumulator.meet(formats.result))
        if at.walk.transforms and self.may_use_transforms:
            largest = max(peak.max(initial=0), math.prod(x.magnitude.max(initial=0) for x in data))
            wide = not at.walk.device.runs_on_cpu or formats.operands.digits > F32.digits
            result = result.widened(_TRANSFORM_GROWTH * (formats.operands if wide else F32).roundoff * largest)
            inexact = np.ones(value.shape, bool)
        if inexact is not None:
            result = self._with_rounding(at, formats, operands, result, peak, inexact)
        return result if all(x.finite for x in data) else self._beyond_finite(at, formats, result, data)

    def _is_complex_product(self, at: Site) -> bool:
        return self.algebra == "product" and at.type.kind == "complex"

    def _with_rounding(
        self,
        at: Site,
        formats: Promise,
        operands: Sequence[Enclosure],
        x: Enclosure,
        peak: np.ndarray,
        where: np.ndarray,
    ) -> Enclosure:
        roundoffs = at.roundoffs(self.contracts)
        if self._is_complex_product(at):
            operations = 2 * x.terms + 3
        elif self.algebra == "sum" and roundoffs == 1:
            operations = np.maximum(x.terms - 1, 1)
        else:
            operations = np.maximum(x.terms, 1)
        if at.liberties and self.contracts and x.accumulator.digits < F32.digits:
            # A kernel sums each tile of eight terms or more in float32, and rounds to nearest between tiles.
            operations = np.minimum(operations, operations / 16 + 2)
            x = dataclasses.replace(x, count=None)
        rule = Rounding(at, formats, x, x.radius + peak, operations, roundoffs)
        if formats.rounds_once:
            rule = dataclasses.replace(rule, rounds_products=self._may_round_products(at, formats, self.data(operands)))
            # No later sum can be merged into it without its accumulator, so there it counts as one term.
            x = dataclasses.replace(x, count=functools.partial(np.sign, x.magnitude))
        error = rule.worst_case()
        if at.walk.dice and _is_long(at):
            error = np.fmin(error, rule.likely(self._summation(at, operands, x.accumulator)))
        return x.widened(np.where(where, error, 0)).opened(rule.may_overflow(error))

    def products(self, result: Type, *operands: Type) -> int:
        """How many it sums in all. Its `work` may also count the elements of the result that get none."""
        return self.work(result, *operands)

    def _may_round_products(self, at: Site, formats: Promise, factors: Sequence[Enclosure]) -> bool:
        """To the result's format. XLA does so where it writes a dot with a vector as a product and a sum."""
        if any(x.doubtful or x.summed is not None for x in factors):
            return True
        products = self.products(at.type, *at.node.operand_types)
        is_xla_matmul = products >= 2 * max(x.value.size for x in factors) and not at.walk.device.has_target
        if is_xla_matmul and not (self.may_use_transforms or at.walk.sharded):
            return False
        largest = math.prod(float(x.magnitude.max(initial=0)) for x in factors)
        return largest > formats.result.exact_up_to(math.prod(x.quantum for x in factors))

    def _summation(self, at: Site, operands: Sequence[Enclosure], accumulator: Format) -> Summation:
        assert at.walk.dice

        def total(*data: np.ndarray) -> np.ndarray:
            given = iter(data)
            return np.asarray(
                self.evaluate(*(next(given) if self.is_data(i) else x.numbers for i, x in enumerate(operands)))
            )

        resolution = 2 * accumulator.roundoff * at.node.work / at.type.size
        data = [x.value for x in self.data(operands)]
        return at.walk.dice.summation(total, data, self.algebra == "product", resolution)

    def _beyond_finite(self, at: Site, formats: Promise, result: Enclosure, data: Sequence[Enclosure]) -> Enclosure:
        """NaN spreads in any order of work, and so does an infinity through a sum. In a product that is less sure."""
        at.met_nonfinite()
        if at.walk.transforms and self.may_use_transforms:  # A transform mixes each element with many others.
            return result.opened(~np.isnan(result.value) | (at.type.kind == "complex") | _has_infinity(data))
        dtype = DTYPES[at.dtype]
        unsure = np.zeros((), bool)
        if dtype.kind == "complex" or not dtype.has_nan:
            unsure = ~np.isfinite(result.value)
        elif _has_infinity(data):
            # An operand that is split into terms, or is itself a sum, may give infinities of both signs.
            split = formats.split_digits or at.walk.device.assumptions.precision == "bfloat16" and self.contracts
            fragile = self.algebra == "product" and (split or any(x.doubtful or x.count for x in data))
            unsure = (
                ~np.isfinite(result.value) if fragile or dtype.bits <= 8 else np.isnan(result.value) & self.contracts
            )
        return result.opened(np.asarray(unsure))


class Move(Linear):
    algebra: Algebra = "move"
    is_strided: ClassVar[bool] = False
    """Whether it has one operand, and a step along any axis of its result is a fixed step through that operand."""

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        """For each operand, the place in it of each of these elements, or `NOWHERE`. A later operand wins."""
        raise Unsampled(f"{self.kind or type(self).__name__} is not judged by samples")

    def sampled(self, sampler: "Sampler", node: Node, places: np.ndarray) -> Node:
        if self.pointwise:
            return super().sampled(sampler, node, places)
        origins = [np.broadcast_to(x, places.shape) for x in self.origins(places, node.type, *node.operand_types)]
        if len(origins) == 1:
            return sampler.moved(node.operands[0], origins[0])
        return sampler.merged(node.operands, origins)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        # Moving the elements' own numbers shows where each one went; 0 marks the other operands.
        size = math.prod(shape)
        cotangent = operands[slot]
        numbers = [np.zeros(x.shape, np.int64) if self.is_data(i) else x for i, x in enumerate(operands)]
        numbers[slot] = np.arange(1, size + 1).reshape(shape)
        total = np.zeros(size + 1, cotangent.dtype)
        np.add.at(total, np.ravel(self.evaluate(*numbers)), cotangent.ravel())
        return total[1:].reshape(shape)


@dataclasses.dataclass(frozen=True)
class Adjoint(Linear):
    """`forward` transposed in operand `slot`, where the result's cotangent now stands."""

    forward: Linear
    slot: int
    type: Type

    def __post_init__(self) -> None:
        for name in ("contracts", "may_use_transforms", "only_rounds"):
            object.__setattr__(self, name, getattr(self.forward, name))

    @property
    def algebra(self) -> Algebra:
        return "product" if self.forward.algebra == "product" else "sum"

    def infer(self, *operands: Type) -> Type:
        return self.type

    def is_data(self, slot: int) -> bool:
        return self.forward.is_data(slot)

    def role(self, slot: int, *operands: Type) -> Role | None:
        return self.forward.role(slot, *operands[: self.slot], self.type, *operands[self.slot + 1 :])

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return self.forward.adjoint(self.slot, self.type.shape, *operands)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        raise NotImplementedError("`cotangent` goes back to the forward step")

    def sampled(self, sampler: "Sampler", node: Node, places: np.ndarray) -> Node:
        return self.forward.sampled_adjoint(sampler, self, node, places)

    def checksum(self, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        return self.forward.adjoint_checksum(self, box, weights, *operands)

    def absolute(self) -> Linear:
        return self.replace(forward=self.forward.absolute())

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        blank = Enclosure(np.broadcast_to(0.0, self.type.shape), self.type.dtype)
        return self.forward.unspecified(device, self.slot, *operands[: self.slot], blank, *operands[self.slot + 1 :])

    def promise(self, node: Node, device: Device, sharded: bool, cotangent: Format | None = None) -> Promise:
        return self.forward.promise(node, device, sharded, DTYPES[node.operands[self.slot].type.dtype].format)

    def rounded(self, at: Site, formats: Promise, operands: list[Enclosure], value: np.ndarray) -> Enclosure:
        rule = self.forward.rounded if self.forward.only_rounds else super().rounded
        return rule(at, formats, operands, value)

    def is_trivially_zero(self, *zeros: bool) -> bool:
        return self.forward.is_trivially_zero(*zeros)

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        operands = self.alone(program, node, self.slot, cotangent)
        if slot == self.slot:
            return program.apply(self.forward, *operands)
        operands[slot] = node.operands[self.slot]
        return program.apply(Adjoint(self.forward, slot, node.operands[slot].type), *operands)

    def call(self, *operands: str) -> str:
        raise NotImplementedError("JAX derives its own adjoints")

    def work(self, result: Type, *operands: Type) -> int:
        return self.forward.work(*self._forward_types(operands)) + result.size

    def products(self, result: Type, *operands: Type) -> int:
        return self.forward.products(*self._forward_types(operands))

    def _forward_types(self, operands: Sequence[Type]) -> list[Type]:
        """The result of the forward step, and its operands."""
        return [operands[self.slot], *(self.type if i == self.slot else type for i, type in enumerate(operands))]


def _as_kind_of(value: np.ndarray, type: Type) -> np.ndarray:
    if type.kind == "float":
        return value.real.astype(np.float64, copy=False)
    return value.astype(np.complex128, copy=False)


def _is_long(at: Site) -> bool:
    """Whether its sums have more than two terms."""
    return at.node.work > 2 * at.type.size > 0


def _has_infinity(operands: Sequence[Enclosure]) -> bool:
    return any(np.isinf(x.value).any() for x in operands)


def as_float(at: Site, x: Enclosure) -> Enclosure:
    dtype = DTYPES[x.dtype]
    if dtype.inexact:
        return x
    # An integer that may be anything is no noise around its value, so dice cannot stand for it.
    reach = np.inf if at.walk.dice else at.anywhere_within(2.0**dtype.bits)
    error = None if x.error is None else np.minimum(x.error, reach)
    return Enclosure(x.numbers.astype(np.float64), x.dtype, error=error)
