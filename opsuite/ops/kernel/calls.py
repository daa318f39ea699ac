"""Steps that call a user's Python, once the values of their operands are known."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opsuite.errors import InputError
from opsuite.program.dtypes import DTYPES, F32, widen
from opsuite.program.enclosure import FRACTION, Enclosure, gap, pooled
from opsuite.program.evaluation import Site
from opsuite.program.graph import Program
from opsuite.program.step import Step
from opsuite.program.types import Type

Arrays = Sequence[np.ndarray]
# Each random change is also tried with the other sign, so that a value near a tie falls on both sides of it.
_CHANGES = 3
# The bound is so many times the furthest that a change moves the result.
_MARGIN = 4
_LEAST_ROUNDOFFS = 32
_OF_A_COPY = 3
# Roundoffs by which `1 + tanh(x)` may be off where it cancels, as the budget of tanh allows.
_OF_A_TAIL = 8
_SLIGHT = 1e-2


class _Values:
    """Arrays as the key of a cache."""

    def __init__(self, arrays: Arrays):
        self.arrays = arrays
        self._bytes = tuple(array.tobytes() for array in arrays)

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Values) and self._bytes == other._bytes


@functools.lru_cache(32)
def _remembered(function: Callable[..., Any], values: _Values, *others: Any) -> Any:
    """A fill is walked many times."""
    return function(values.arrays, *others)


def as_stored(x: Enclosure) -> np.ndarray:
    return np.asarray(x.numbers).astype(DTYPES[x.dtype].numpy)


@dataclasses.dataclass(frozen=True, eq=False)
class Call(Step):
    types: tuple[Type, ...]
    is_one_operation = False

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        return self.types

    def call(self, *operands: str) -> str:
        raise NotImplementedError("only the oracle calls it")


@dataclasses.dataclass(frozen=True, eq=False)
class Prepare(Call):
    """Gives the arguments of both the kernel and its reference. They get the same, so nothing in it is an error."""

    function: Callable[[Arrays], Arrays]

    @property
    def computes(self) -> bool:
        return False

    def arrays(self, drawn: Arrays) -> Arrays:
        return list(_remembered(self.function, _Values(drawn)))

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        arrays = self.arrays(list(map(as_stored, operands)))
        return [Enclosure.of(array, type.dtype) for array, type in zip(arrays, self.types)]


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluated(Call):
    """A reference, which is no list of steps until it is called."""

    terms: int
    """About how many its longest sum has."""
    run: Callable[[Arrays], Arrays]
    """Calls it as it stands."""

    @property
    def contracts(self) -> bool:
        return self.terms > 1

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * self.terms


@dataclasses.dataclass(frozen=True, eq=False)
class Retraced(Evaluated):
    """One that needs the values of some arguments in order to be traced, as a Python loop over lengths does."""

    fixed: tuple[int, ...]
    trace: Callable[[Arrays], Program]
    """From the values of the `fixed` operands. The program still takes every operand."""

    def program(self, operands: Sequence[Enclosure]) -> Program:
        program: Program = _remembered(self.trace, _Values([as_stored(operands[slot]) for slot in self.fixed]))
        return program

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        values: dict[Any, Enclosure] = {}
        results = at.walk.run(self.program(operands), operands, values)
        at.walk.values.update(values)  # Simulated rounding needs the exact value of each step.
        is_open = any(operands[slot].doubtful for slot in self.fixed)
        return [result.opened(is_open) for result in results]


@dataclasses.dataclass(frozen=True, eq=False)
class Estimated(Evaluated):
    """One that cannot be read as steps. It runs in float64, and perturbed arguments stand in for rounding."""

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        assert at.liberties
        change = 2 * at.liberties.operands.roundoff
        roundoff = min(at.liberties.operands.roundoff, F32.roundoff)
        change = max(change, roundoff * max(_LEAST_ROUNDOFFS, 4 * math.sqrt(self.terms)))
        arrays = [x.value if DTYPES[x.dtype].inexact else as_stored(x) for x in operands]
        doubts = [self._doubt(x, change, at.liberties.operand_bits) for x in operands]
        is_exact = not (at.liberties.operand_bits or any(x.doubtful for x in operands))
        return list(_remembered(self._estimate, _Values([*arrays, *doubts]), change, is_exact))

    @staticmethod
    def _doubt(x: Enclosure, change: float, bits: int | None) -> np.ndarray:
        if not DTYPES[x.dtype].inexact:
            return np.zeros(())
        return np.nan_to_num((x.quantised(bits) if bits else x).radius + change * abs(x.value), posinf=0)

    def _estimate(self, given: Arrays, change: float, is_exact: bool) -> list[Enclosure]:
        arrays = given[: len(given) // 2]
        doubts = given[len(given) // 2 :]
        random = np.random.default_rng(0)
        others = []
        for _ in range(_CHANGES):
            moves = [doubt * random.uniform(-1, 1, doubt.shape) for doubt in doubts]
            for sign in (1, -1):
                moved = [x + sign * move if move.any() else x for x, move in zip(arrays, moves)]
                others.append(self.run(moved))
        results = self.run(arrays)
        copies = [is_exact and _is_copied(result, moved) for result in others[-1]]
        if change >= F32.roundoff:
            # This shows what overflows, and what cancels inside the reference.
            narrow = self.run([x.astype(np.float32) if x.dtype == np.float64 else x for x in arrays])
            others += [narrow, *self._with_rounded_integers(arrays, results)]
            others.append([_with_tail(result, arrays) for result in results])
        return [_around(type, change, *rest) for type, *rest in zip(self.types, copies, results, *others)]

    def _with_rounded_integers(self, arrays: Arrays, results: Arrays) -> list[Arrays]:
        """A position is rounded once it is part of an angle. An index fails as a float, and a length moves far more."""
        if not any(x.dtype.kind in "iu" for x in arrays):
            return []
        try:
            moved = self.run([x * (1 + 2 * F32.roundoff) if x.dtype.kind in "iu" else x for x in arrays])
        except InputError:
            return []
        pairs = zip(moved, results)
        is_slight = all(np.allclose(a, b, 0, _SLIGHT * np.nanmax(abs(b * 1.0), initial=0), True) for a, b in pairs)
        return [moved] if is_slight else []


def _is_copied(result: np.ndarray, arguments: Arrays) -> bool:
    """Whether it holds only elements of these perturbed arguments, which no arithmetic would give again."""
    floats = [x.ravel() for x in arguments if x.dtype == np.float64]
    numbers = result[np.isfinite(result) & (result != 0)] if result.dtype == np.float64 else np.zeros(0)
    return bool(floats and numbers.size and np.isin(numbers, np.concatenate(floats)).all())


def _with_tail(result: np.ndarray, arguments: Arrays) -> np.ndarray:
    """An activation's factor may be off by roundings of 1, which a reference that NumPy widens does not show."""
    alike = [abs(x) for x in arguments if x.dtype == np.float64 and x.shape == result.shape]
    if len(alike) != 1 or result.dtype != np.float64:
        return result
    return result + _OF_A_TAIL / _MARGIN * F32.roundoff * np.nan_to_num(alike[0], posinf=0)


def _around(type: Type, change: float, is_copied: bool, result: np.ndarray, *others: np.ndarray) -> Enclosure:
    value = widen(result, type.dtype)
    distances = [np.nan_to_num(gap(widen(other, type.dtype), value), nan=np.inf, posinf=np.inf) for other in others]
    spread = np.max(distances, axis=0)
    if not (format := DTYPES[type.dtype].format):
        return Enclosure(value, type.dtype).opened(np.asarray(spread > 0))
    size = np.where(np.isfinite(value), abs(value), 0)
    error = _MARGIN * pooled(spread) + 2 * max(change, format.roundoff) * size + format.tiny
    if is_copied and format.digits < F32.digits:  # It may still be multiplied and divided, as by one key's weight.
        error = np.where(size > 0, _OF_A_COPY * format.roundoff * size + format.tiny, error)
    return Enclosure(value, type.dtype, FRACTION, np.asarray(error)).opened(np.asarray(size + error > format.largest))
