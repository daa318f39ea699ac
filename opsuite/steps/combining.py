"""Steps that combine groups of elements, and the error rules that they share."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import numpy as np

from opsuite.errors import CaseError, require
from opsuite.program.block import Block
from opsuite.program.constant import known
from opsuite.program.dtypes import DTYPES, wrap
from opsuite.program.enclosure import Enclosure, monotone
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Algebra, Linear, Move
from opsuite.program.outside import ANY, BITS
from opsuite.program.promises import Device
from opsuite.program.types import Type
from opsuite.steps.arithmetic import Divide, Multiply

Combiner = Literal["add", "maximum", "minimum", "multiply", "and", "or", "xor"]
"""Each is also the kind of the step that combines two elements."""
TAKES = {"add": ANY, "multiply": ANY, "maximum": ANY, "minimum": ANY, "and": BITS, "or": BITS, "xor": BITS}
_UFUNCS = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


def identity(combiner: str, dtype: str) -> complex:
    """The value that changes nothing."""
    own = DTYPES[dtype]
    if combiner in ("maximum", "minimum"):
        least, greatest = (-math.inf, math.inf) if own.has_infinity else (own.least, own.greatest)
        return least if combiner == "maximum" else greatest
    return {"multiply": 1, "and": -1 if own.kind == "int" else own.greatest}.get(combiner, 0)


def combiner_of(region: Block) -> Combiner:
    """What a reducer does."""
    if len(region.steps) == 1 and region.steps[0].step.kind in TAKES and len(set(region.steps[0].operands)) == 2:
        return region.steps[0].step.kind  # type: ignore[return-value]
    raise CaseError("its reducer is no single operation")


def is_identity(init: Node, combiner: str) -> bool:
    value = known(init)
    return value is not None and bool((value == identity(combiner, init.type.dtype)).all())


@dataclasses.dataclass(frozen=True, kw_only=True)
class Combining(Linear):
    """A subclass says only which elements go together."""

    combiner: Combiner = "add"
    identity_competes = False
    """Whether the identity counts as an element of each group, with which a winner may tie."""

    @property
    def algebra(self) -> Algebra:
        return "sum"

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            named = {f"{cls.kind}_{name}": f"A {cls.kind} step combines by {name}." for name in TAKES}
            cls.traits = {**named, **vars(cls).get("traits", {})}
            cls.traits_for_outsiders = {f"{cls.kind}_{name}": f"A {cls.kind} combines by {name}." for name in TAKES}
        super().__init_subclass__()

    @abc.abstractmethod
    def combined(self, ufunc: np.ufunc, start: complex, *operands: np.ndarray) -> np.ndarray:
        """Each group combined by `ufunc`, whose identity is `start`."""

    def check(self, x: Type) -> None:
        require(x.kind in TAKES[self.combiner], f"{self.combiner} does not take {x.dtype}")

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return self.combined(np.add, 0, *operands)

    @property
    def rounds(self) -> bool:
        return self.combiner == "add"

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        if self.combiner in ("maximum", "minimum") and result.kind == "float":
            return self.combined(getattr(np, self.combiner), identity(self.combiner, result.dtype), *operands)
        return super().on_points(result, *operands) if self.combiner == "add" else None

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        if self.combiner == "add":
            return super().enclose(at, *operands)
        data = self.data(operands)

        def over(ufunc: np.ufunc, start: complex, *arrays: np.ndarray) -> np.ndarray:
            given = iter(arrays)
            filled = (next(given) if self.is_data(slot) else x.numbers for slot, x in enumerate(operands))
            return np.asarray(self.combined(ufunc, start, *filled))

        ufunc = _UFUNCS.get(self.combiner) or getattr(np, self.combiner)
        start = identity(self.combiner, at.dtype)
        if self.combiner in ("maximum", "minimum"):
            result = monotone(functools.partial(over, ufunc, start), at.dtype, *data)
        elif at.type.inexact:
            result = _product(at, over, data)
        else:
            value = over(ufunc, start, *(x.numbers for x in data)).astype(np.int64)
            result = Enclosure(wrap(value, at.dtype), at.dtype)
            result = result.opened(over(np.add, 0, *(x.radius for x in data)) > 0)
            if self.combiner == "multiply" and not at.integers_wrap:
                result = at.unless_overflowing(
                    result, value, over(ufunc, 1, *(np.maximum(x.magnitude, 1) for x in data))
                )
        return result.opened(self.unspecified(at.walk.device, None, *operands))

    def is_trivially_zero(self, *zeros: bool) -> bool:
        return self.combiner == "add" and super().is_trivially_zero(*zeros)

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return [f"{self.kind}_{self.combiner}"]

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        if self.combiner == "add":
            return super().tangent(program, node, slot, tangent)
        if self.combiner != "multiply":
            require(node.type.kind == "float", "an order has no complex derivative")
            return program.apply(Winner(self, slot), tangent, *node.operands)
        shares = self.alone(program, node, slot, program.apply(Divide(), tangent, node.operands[slot]))
        return program.apply(Multiply(), node, program.apply(self.replace(combiner="add"), *shares))

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        return super().cotangent(program, node, slot, cotangent) if self.combiner == "add" else NotImplemented


def _product(at: Site, over: Callable[..., np.ndarray], data: Sequence[Enclosure]) -> Enclosure:
    def product(arrays: Iterable[np.ndarray]) -> np.ndarray:
        return over(np.multiply, 1, *arrays)

    format = at.format
    sizes = [abs(x.value.real) + abs(x.value.imag) for x in data]
    value = product(x.value for x in data)
    factors = over(np.add, 0, *(np.ones(x.value.shape) for x in data))
    # No partial product, in any order, lies outside these two.
    most = product(np.maximum(size + x.radius, 1) for size, x in zip(sizes, data))
    least = product(np.where(size > 0, np.minimum(size, 1), 1) for size in sizes)
    is_complex = at.type.kind == "complex"
    if all(x.quantum >= 1 for x in data):
        peak = 2 * most if is_complex else most
        points = not any(x.doubtful for x in data)
        at.surveyor.whole_product(at.dtype, product(np.maximum(size, 1) for size in sizes), points)
        if points and peak.max(initial=0) <= format.exact_up_to(1.0):
            return Enclosure(value, at.dtype).opened(~np.isfinite(value))
    roundings = 4 if is_complex else 1
    growth = np.exp(factors * roundings * 2 * format.roundoff)
    error = product(size + x.radius for size, x in zip(sizes, data)) * growth - product(sizes)
    return at.approximate(value, np.where((most * growth < format.largest) & (least > format.tiny), error, np.inf))


@dataclasses.dataclass(frozen=True)
class Winner(Move):
    """The derivative of a maximum or minimum: from its first operand, the element whose place won in each group.

    The other operands are those of `forward`. At a tie there is no derivative, and nothing is promised.
    """

    forward: Combining
    slot: int

    def infer(self, *operands: Type) -> Type:
        result = self.forward.infer(*operands[1:])
        assert isinstance(result, Type)
        return result

    def is_data(self, slot: int) -> bool:
        return slot == 0

    def _winners(self, keys: Sequence[np.ndarray], last: bool) -> np.ndarray:
        """For each group the winner's place among all data, or -1. `keys` has ranks in place of the data."""
        data = [slot for slot in range(len(keys)) if self.forward.is_data(slot)]
        starts = np.cumsum([0, *(keys[slot].size for slot in data)])
        count = max(int(starts[-1]), 1)
        arrays = list(keys)
        for slot, start in zip(data, starts):
            places = start + np.arange(keys[slot].size).reshape(keys[slot].shape)
            arrays[slot] = keys[slot] * count + (places if last else count - 1 - places)
        best = np.asarray(self.forward.combined(np.maximum, -1, *arrays))
        return np.where(best < 0, -1, best % count if last else count - 1 - best % count)

    def _ranked(self, operands: Sequence[Enclosure]) -> tuple[list[np.ndarray], np.ndarray]:
        """The operands with ranks for data, and all ranks flat. Intervals that overlap share a rank."""
        data = self.forward.data(operands)
        sign = 1 if self.forward.combiner == "maximum" else -1
        value, radius = (
            np.concatenate([part(x).ravel() for x in data]) for part in (lambda x: x.numbers * 1.0, lambda x: x.radius)
        )
        order = np.argsort(sign * value - radius)
        lows = (sign * value - radius)[order]
        highs = np.maximum.accumulate((sign * value + radius)[order])
        ranks = np.zeros(len(value), np.int64)
        ranks[order[1:]] = np.cumsum(lows[1:] > highs[:-1])
        pieces = iter(np.split(ranks, np.cumsum([x.value.size for x in data])))
        keys = [
            next(pieces).reshape(x.value.shape) if self.forward.is_data(i) else x.numbers
            for i, x in enumerate(operands)
        ]
        return keys, ranks

    def _start(self, operands: Sequence[np.ndarray]) -> int:
        return sum(x.size for slot, x in enumerate(operands[: self.slot]) if self.forward.is_data(slot))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        tangent, *primals = operands
        keys, _ = self._ranked([Enclosure(x, "float64") for x in primals])
        places = self._winners(keys, last=False) - self._start(primals)
        return np.append(tangent, 0)[np.where((places >= 0) & (places < tangent.size), places, -1)]

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        primals = operands[1:]
        if np.any(self.forward.unspecified(device, None, *primals)) or not all(x.finite for x in primals):
            return True
        keys, ranks = self._ranked(primals)
        first = self._winners(keys, last=False)
        tied = first != self._winners(keys, last=True)
        if self.forward.identity_competes:
            x = primals[0]
            # It is an ordinary number in a type that has no infinity.
            at_identity = abs(x.numbers.astype(float) - identity(self.forward.combiner, x.dtype)) <= x.radius
            tied = tied | np.append(at_identity, False)[first]
        return tied if slot is None else np.isin(keys[self.slot], ranks[first[tied]])

    def work(self, result: Type, *operands: Type) -> int:
        return 4 * self.forward.work(result, *operands[1:])

    def call(self, *operands: str) -> str:
        raise NotImplementedError("JAX derives its own derivatives")
