"""Input data as a function of seed, input and index.

Stored cases replay on this data and reproducers embed the functions here, so none may change what it
returns. Different data needs a new `Case.data_version`, and this one kept for the findings that name it.
"""

import dataclasses
import math
import zlib
from typing import Any, ClassVar

import numpy as np

from opsuite.errors import require
from opsuite.program import records
from opsuite.program.constant import parsed, spelt
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure, quantum_of
from opsuite.program.step import call, dtype_source, listed
from opsuite.program.types import Input

# A large array repeats after this many elements: a prime, which no stride or tile will line up with by design.
REPEAT = 262139
_KINDS: dict[str, type["Recipe"]] = {}


def noise(index: Any, seed: int) -> Any:
    z = (index.astype("u8") + np.uint64(seed << 29)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((z ^ z >> np.uint64(29)) >> np.uint64(1)).astype("i8")


def data(shape: Any, dtype: Any, seed: int, low: int, span: int, signed: bool, *more: Any) -> Any:
    index, (scale, spread, period, phase, holes) = np.arange(min(np.prod(shape, dtype=int), REPEAT)), more
    parts = []
    for k in (0, 2) if np.dtype(dtype).kind == "c" else (0,):
        z = noise(index, seed * 8 + k)
        x = ((z >> 1) % span + low) * (1 - 2 * (z & signed))
        parts.append(x * scale / 2.0 ** (noise(index, seed * 8 + k + 1) % spread) if scale != 1 else x)
    x = parts[0] + 1j * parts[1] if parts[1:] else parts[0]
    x = x * (noise(index, seed * 8 + 4) % period == phase) if period > 1 else x
    return np.resize((x * (noise(index, seed * 8 + 5) % holes > 0) if holes else x).astype(dtype), shape)


def poison(array: Any, value: Any, offset: int, live: Any) -> Any:
    index = offset + sum(np.ix_(*(np.arange(count) * stride for count, stride in live)))
    result = np.full(array.size, value).astype(array.dtype)
    result[index] = array.ravel()[index]
    return result.reshape(array.shape)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Integers in [low, low + span), given a sign, scaled, and halved up to `spread - 1` times.

    With a `period`, one element in that many is kept; the phases partition the elements.
    """

    seed: int
    low: int
    span: int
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
        return records.decode_record(kinds[kind], fields, kind)

    def check(self, spec: Input) -> None:
        """Raises `CaseError` unless it can fill `spec`, with work in proportion to its size."""
        for name in ("low", "span", "period", "phase", "holes"):
            require(-(2**63) <= getattr(self, name) < 2**63, f"{name} must fit 64 bits")
        require(self.span >= 0 and self.period >= 1, "span must not be negative, and period must be positive")
        require(1 <= self.spread <= 1024, "spread must be from 1 to 1024")
        require(math.frexp(self.scale)[0] == 0.5, "scale must be a power of two")
        require(spec.live is not None or not self.poisoned, "only an input with unread elements can be poisoned")

    @property
    def quantum(self) -> float:
        """A power of two that divides every element."""
        return self.scale / 2.0 ** (self.spread - 1)

    def seed_for(self, spec: Input) -> int:
        return zlib.crc32(f"{self.seed} {spec.name}".encode())

    def _arguments(self, spec: Input) -> tuple[Any, ...]:
        seed = self.seed_for(spec)
        return seed, self.low, self.span, self.signed, self.scale, self.spread, self.period, self.phase, self.holes

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return Enclosure.of(array, spec.type.dtype, self.quantum)

    def last_phase(self, spec: Input) -> int:
        """The phase that keeps the last element."""
        return int(noise(np.array([max(spec.type.size - 1, 0) % REPEAT]), self.seed_for(spec) * 8 + 4)[0] % self.period)

    def _poison(self, spec: Input) -> tuple[Any, ...]:
        dtype = DTYPES[spec.type.dtype]
        return np.nan if dtype.inexact else (1 << max(dtype.bits - 1, 1)) - 1, spec.offset, spec.live

    def array(self, spec: Input) -> np.ndarray:
        shape, dtype = spec.type.shape, DTYPES[spec.type.dtype].numpy
        if spec.constant == "identity":
            return np.broadcast_to(np.eye(shape[-2], shape[-1]) if len(shape) > 1 else 1, shape).astype(dtype)
        array = data(shape, dtype, *self._arguments(spec))
        return poison(array, *self._poison(spec)) if self.poisoned else array

    def source(self, spec: Input) -> str:
        """An expression for `array(spec)`."""
        shape, dtype = spec.type.shape, dtype_source(spec.type.dtype)
        if spec.constant == "identity":
            return f"np.broadcast_to({call('np.eye', *shape[-2:]) if len(shape) > 1 else 1}, {shape}).astype({dtype})"
        source = call("data", shape, dtype, *self._arguments(spec))
        return call("poison", source, *self._poison(spec)).replace("nan", "np.nan") if self.poisoned else source


@dataclasses.dataclass(frozen=True, eq=False)
class Given(Recipe):
    """A user's own values."""

    values: np.ndarray = dataclasses.field(kw_only=True)

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return Enclosure.of(array, spec.type.dtype)

    def array(self, spec: Input) -> np.ndarray:
        return self.values


@dataclasses.dataclass(frozen=True)
class Picks(Recipe):
    """Each element is one of a few whole or special numbers."""

    values: str = "0"
    """Parted by spaces, as text, since JSON has no NaN."""
    kind = "picks"

    def _which(self, spec: Input) -> tuple[Any, ...]:
        return self.seed_for(spec), 0, len(self.values.split()), False, 1, 1, 1, 0, 0

    def _table(self, spec: Input) -> np.ndarray:
        return parsed(self.values, spec.type.dtype)

    def array(self, spec: Input) -> np.ndarray:
        return np.asarray(self._table(spec)[data(spec.type.shape, int, *self._which(spec))])

    def source(self, spec: Input) -> str:
        table = call("np.array", listed(spelt(self._table(spec), spec.type.dtype)), dtype_source(spec.type.dtype))
        return f"{table}[{call('data', spec.type.shape, 'int', *self._which(spec))}]"


@dataclasses.dataclass(frozen=True)
class Shuffled(Recipe):
    """No value comes again until all of the span have come."""

    kind = "shuffled"

    def check(self, spec: Input) -> None:
        super().check(spec)
        most = max(4 * spec.type.size + 8, spec.role.extent if spec.role else 0)
        require(1 <= self.span <= most, f"span must be from 1 to {most}")

    def array(self, spec: Input) -> np.ndarray:
        order = np.argsort(noise(np.arange(self.span), self.seed_for(spec)))
        return np.resize((order + self.low) * self.scale, spec.type.shape).astype(DTYPES[spec.type.dtype].numpy)

    def source(self, spec: Input) -> str:
        order = f"np.argsort(noise(np.arange({self.span}), {self.seed_for(spec)}))"
        values = f"np.resize(({order} + {self.low}) * {self.scale}, {spec.type.shape})"
        return f"{values}.astype({dtype_source(spec.type.dtype)})"


@dataclasses.dataclass(frozen=True)
class Sorted(Recipe):
    kind = "sorted"

    def array(self, spec: Input) -> np.ndarray:
        return np.sort(super().array(spec), None).reshape(spec.type.shape)

    def source(self, spec: Input) -> str:
        return f"np.sort({super().source(spec)}, None).reshape({spec.type.shape})"


@dataclasses.dataclass(frozen=True)
class Increasing(Sorted, Shuffled):
    kind = "increasing"


@dataclasses.dataclass(frozen=True)
class EveryValue(Recipe):
    """Each finite value of a type of at most 8 bits, subnormals included, before any comes again."""

    kind = "every value"

    def check(self, spec: Input) -> None:
        require(DTYPES[spec.type.dtype].bits <= 8, "the type must have at most 8 bits")

    def _table(self, spec: Input) -> np.ndarray:
        dtype = DTYPES[spec.type.dtype]
        codes = np.argsort(noise(np.arange(2**dtype.bits), self.seed_for(spec)))
        values = codes.astype("u1").view(dtype.numpy)
        return values[np.isfinite(values.astype(float))]

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return Enclosure.of(array, spec.type.dtype, quantum_of(self._table(spec).astype(float)))

    def array(self, spec: Input) -> np.ndarray:
        return np.resize(self._table(spec), spec.type.shape)

    def source(self, spec: Input) -> str:
        codes = call("np.array", self._table(spec).view("u1").tolist(), "'u1'")
        return f"np.resize({codes}.view({dtype_source(spec.type.dtype)}), {spec.type.shape})"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Overlaid(Recipe):
    """With minus infinity wherever the booleans of `kept` are false."""

    kept: Recipe
    kind = "overlaid"

    def check(self, spec: Input) -> None:
        super().check(spec)
        self.kept.check(spec)

    def array(self, spec: Input) -> np.ndarray:
        array = np.array(super().array(spec))
        array[~self.kept.array(spec)] = -np.inf
        return array

    def source(self, spec: Input) -> str:
        chosen = call("np.where", self.kept.source(spec), f"{super().source(spec)}.astype(float)", "-np.inf")
        return f"{chosen}.astype({dtype_source(spec.type.dtype)})"


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithSpecialValues(Recipe):
    """The data of `base`, with every `period`-th element, and at least one, multiplied by `value`."""

    base: Recipe
    value: str
    """As text, since JSON has no NaN."""
    kind = "special values"

    def check(self, spec: Input) -> None:
        super().check(spec)
        self.base.check(spec)

    def _first(self, spec: Input) -> int:
        return self.seed_for(spec) % min(self.period, spec.type.size)

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return self.base.enclosure(spec, array)

    def array(self, spec: Input) -> np.ndarray:
        flat, chosen = self.base.array(spec).flatten(), slice(self._first(spec), None, self.period)
        flat[chosen] = flat[chosen].astype(float) * float(self.value)
        return flat.reshape(spec.type.shape)

    def source(self, spec: Input) -> str:
        chosen = f"np.arange({spec.type.size}).reshape({spec.type.shape}) % {self.period} == {self._first(spec)}"
        product = f"{self.base.source(spec)}.astype(float) * np.where({chosen}, {_number(self.value)}, 1)"
        return f"np.asarray({product}).astype({dtype_source(spec.type.dtype)})"


def _number(value: str) -> str:
    return spelt(np.array(float(value)), "float64")[0]
