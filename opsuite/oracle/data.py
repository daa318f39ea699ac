"""The recipes for an input's data. Findings store them, so none may change what it gives."""

import dataclasses
import math
import zlib
from typing import Any, ClassVar

import numpy as np

from opsuite.errors import require
from opsuite.oracle import arrays
from opsuite.oracle.expression import Call, Expression, evaluated
from opsuite.program import records
from opsuite.program.constant import parsed
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure, quantum_of
from opsuite.program.types import Input, Shape

_KINDS: dict[str, type["Recipe"]] = {}
_OPTIONAL = "signed", "scale", "spread", "period", "phase", "holes"


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Integers in [low, low + span), given a sign, scaled, and halved up to `spread - 1` times.

    With a `period`, one element in that many is kept; the phases partition the elements.
    """

    seed: int = 0
    low: int = 0
    span: int = 1
    signed: bool = False
    scale: float = 1
    spread: int = 1
    period: int = 1
    phase: int = 0
    holes: int = 0
    """One element in this many becomes a zero, of its own sign."""
    poisoned: bool = False
    kind: ClassVar[str] = "numbers"
    """Its name in JSON."""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def to_json(self) -> records.Json:
        return {"kind": self.kind, **records.encode(self)}

    @staticmethod
    def from_json(stored: Any) -> "Recipe":
        kinds = {Recipe.kind: Recipe, **_KINDS}
        require(isinstance(stored, dict), "a recipe must be an object")
        fields = dict(stored)
        kind = str(fields.pop("kind", None))
        require(kind in kinds, f"there is no kind of recipe {kind!r:.40}; choose from {', '.join(kinds)}")
        inner = [value for field in fields.values() if isinstance(field, dict) for value in field.values()]
        require(not any(isinstance(value, dict) for value in inner), "a recipe within a recipe holds no third")
        return records.decode_record(kinds[kind], fields, kind)

    def check(self, spec: Input) -> None:
        """Raises `CaseError` unless it can fill `spec`, with work in proportion to its size."""
        require(self.span >= 1 and self.period >= 1, "span and period must be positive")
        require(1 <= self.spread <= 1024, "spread must be from 1 to 1024")
        require(math.frexp(self.scale)[0] == 0.5, "scale must be a power of two")
        require(spec.live is not None or not self.poisoned, "only an input with unread elements can be poisoned")

    def expression(self, spec: Input) -> Expression:
        dtype = DTYPES[spec.type.dtype]
        if spec.constant == "identity":
            return Call(arrays.make_identity, spec.type.shape, dtype.numpy)
        options = {name: value for name, value in records.encode(self).items() if name in _OPTIONAL}
        numbers = Call(arrays.data, *self._leading(spec), self.low, self.span, **options)
        if not self.poisoned:
            return numbers
        integer = None if dtype.inexact else (1 << max(dtype.bits - 1, 1)) - 1
        return Call(arrays.poison, numbers, spec.offset, spec.live, integer)

    def array(self, spec: Input) -> np.ndarray:
        return evaluated(self.expression(spec))

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return Enclosure.of(array, spec.type.dtype, self.scale / 2.0 ** (self.spread - 1))

    def seed_for(self, spec: Input) -> int:
        return zlib.crc32(f"{self.seed} {spec.name}".encode())

    def thinned(self, spec: Input, period: int, turn: int = 0) -> "Recipe":
        """With one element in `period` kept. Turn 0 keeps the last one, since tails break first."""
        last = np.array([max(spec.type.size - 1, 0) % arrays.REPEAT])
        phase = int(arrays.noise(last, self.seed_for(spec) * 8 + 4)[0]) + turn
        return dataclasses.replace(self, period=period, phase=phase % period)

    def with_sign(self, sign: int) -> "Recipe":
        """Data of about the same size, which is all above zero or all below."""
        if type(self) is not Recipe:
            return Recipe(self.seed, 1, 3).with_sign(sign)
        low = max(self.low, 1 - self.low - self.span, 1)
        low = low if sign > 0 else 1 - low - self.span
        return dataclasses.replace(self, low=low, signed=False, period=1, phase=0, holes=0)

    def _leading(self, spec: Input) -> tuple[Shape, np.dtype, int]:
        """The arguments that most functions of `arrays` start with."""
        return spec.type.shape, DTYPES[spec.type.dtype].numpy, self.seed_for(spec)


@dataclasses.dataclass(frozen=True, eq=False)
class Given(Recipe):
    """A user's own values."""

    values: np.ndarray = dataclasses.field(kw_only=True)

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return Enclosure.of(array, spec.type.dtype)

    def expression(self, spec: Input) -> Expression:
        return np.asarray(self.values)

    def with_sign(self, sign: int) -> Recipe:
        return self


@dataclasses.dataclass(frozen=True)
class Picks(Recipe):
    """Each element is one of a few whole or special numbers."""

    values: str = "0"
    """Parted by spaces, as text, since JSON has no NaN."""
    kind = "picks"

    def expression(self, spec: Input) -> Expression:
        table = parsed(self.values, spec.type.dtype)
        places = Call(arrays.data, spec.type.shape, np.dtype("int64"), self.seed_for(spec), 0, len(table))
        return Call(arrays.make_picks, table, places)


class Shuffled(Recipe):
    """No value comes again until all of the span have come."""

    kind = "shuffled"

    def check(self, spec: Input) -> None:
        super().check(spec)
        most = max(4 * spec.type.size + 8, spec.role.extent if spec.role else 0)
        require(self.span <= most, f"span must be at most {most}")

    def expression(self, spec: Input) -> Expression:
        return Call(arrays.make_shuffled, *self._leading(spec), self.low, self.span, self.scale)


class Sorted(Recipe):
    kind = "sorted"

    def expression(self, spec: Input) -> Expression:
        return Call(arrays.make_sorted, super().expression(spec))


class Increasing(Sorted, Shuffled):
    kind = "increasing"


class EveryValue(Recipe):
    """Each finite value of a type of at most 8 bits, subnormals included, before any comes again."""

    kind = "every value"

    def check(self, spec: Input) -> None:
        require(DTYPES[spec.type.dtype].bits <= 8, "the type must have at most 8 bits")

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        dtype = DTYPES[spec.type.dtype]
        every = arrays.make_every_value((2**dtype.bits,), dtype.numpy, 0, dtype.bits)
        return Enclosure.of(array, dtype.name, quantum_of(every.astype(float)))

    def expression(self, spec: Input) -> Expression:
        return Call(arrays.make_every_value, *self._leading(spec), DTYPES[spec.type.dtype].bits)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Overlaid(Recipe):
    """With minus infinity wherever the booleans of `kept` are false."""

    kept: Recipe
    kind = "overlaid"

    def check(self, spec: Input) -> None:
        super().check(spec)
        self.kept.check(spec)

    def expression(self, spec: Input) -> Expression:
        return Call(arrays.make_hidden, super().expression(spec), self.kept.expression(spec))


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithSpecialValues(Recipe):
    """The data of `base`, with every `period`-th element, and at least one, multiplied by `value`."""

    base: Recipe
    value: str
    """As text, since JSON has no NaN."""
    with_last: bool = False
    """Whether the last element is among them."""
    kind = "special values"

    def check(self, spec: Input) -> None:
        super().check(spec)
        self.base.check(spec)

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return self.base.enclosure(spec, array)

    def with_sign(self, sign: int) -> Recipe:
        return dataclasses.replace(self, base=self.base.with_sign(sign))

    def expression(self, spec: Input) -> Expression:
        if self.with_last:
            first = (spec.type.size - 1) % self.period
        else:
            first = self.seed_for(spec) % min(self.period, spec.type.size)
        return Call(arrays.make_special, self.base.expression(spec), first, self.period, self.value)
