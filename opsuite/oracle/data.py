"""Input data as a function of seed, input and index.

Stored cases replay on this data and reproducers embed the functions here, so none may change what it
returns. Different data needs a new `Case.data_version`, and this one kept for the findings that name it.
"""

import dataclasses
import zlib
from typing import Any

import numpy as np

from opsuite.program.constant import parsed, spelt
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure, quantum_of
from opsuite.program.step import call, dtype_source, listed
from opsuite.program.types import Input

# A large array repeats after this many elements: a prime, which no stride or tile will line up with by design.
REPEAT = 262139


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

    values: tuple[float, ...] = ()

    def _which(self, spec: Input) -> tuple[Any, ...]:
        return self.seed_for(spec), 0, len(self.values), False, 1, 1, 1, 0, 0

    def _table(self, spec: Input) -> np.ndarray:
        return parsed(" ".join(map(str, self.values)), spec.type.dtype)

    def array(self, spec: Input) -> np.ndarray:
        return np.asarray(self._table(spec)[data(spec.type.shape, int, *self._which(spec))])

    def source(self, spec: Input) -> str:
        table = call("np.array", listed(spelt(self._table(spec), spec.type.dtype)), dtype_source(spec.type.dtype))
        return f"{table}[{call('data', spec.type.shape, 'int', *self._which(spec))}]"


@dataclasses.dataclass(frozen=True)
class Shuffled(Recipe):
    """No value comes again until all of the span have come."""

    def array(self, spec: Input) -> np.ndarray:
        order = np.argsort(noise(np.arange(self.span), self.seed_for(spec)))
        return np.resize((order + self.low) * self.scale, spec.type.shape).astype(DTYPES[spec.type.dtype].numpy)

    def source(self, spec: Input) -> str:
        order = f"np.argsort(noise(np.arange({self.span}), {self.seed_for(spec)}))"
        values = f"np.resize(({order} + {self.low}) * {self.scale}, {spec.type.shape})"
        return f"{values}.astype({dtype_source(spec.type.dtype)})"


@dataclasses.dataclass(frozen=True)
class Sorted(Recipe):
    def array(self, spec: Input) -> np.ndarray:
        return np.sort(super().array(spec), None).reshape(spec.type.shape)

    def source(self, spec: Input) -> str:
        return f"np.sort({super().source(spec)}, None).reshape({spec.type.shape})"


@dataclasses.dataclass(frozen=True)
class EveryValue(Recipe):
    """Each finite value of a type of at most 8 bits, subnormals included, before any comes again."""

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
    """With `value` wherever the booleans of `kept` are false."""

    kept: Recipe
    value: float

    def array(self, spec: Input) -> np.ndarray:
        array = np.array(super().array(spec))
        array[~self.kept.array(spec)] = self.value
        return array

    def source(self, spec: Input) -> str:
        chosen = call("np.where", self.kept.source(spec), f"{super().source(spec)}.astype(float)", _number(self.value))
        return f"{chosen}.astype({dtype_source(spec.type.dtype)})"


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithSpecialValues(Recipe):
    """The data of `base`, with every `period`-th element, and at least one, multiplied by `value`."""

    base: Recipe
    value: float

    def _first(self, spec: Input) -> int:
        return self.seed_for(spec) % min(self.period, spec.type.size)

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return self.base.enclosure(spec, array)

    def array(self, spec: Input) -> np.ndarray:
        flat, chosen = self.base.array(spec).flatten(), slice(self._first(spec), None, self.period)
        flat[chosen] = flat[chosen].astype(float) * self.value
        return flat.reshape(spec.type.shape)

    def source(self, spec: Input) -> str:
        chosen = f"np.arange({spec.type.size}).reshape({spec.type.shape}) % {self.period} == {self._first(spec)}"
        product = f"{self.base.source(spec)}.astype(float) * np.where({chosen}, {_number(self.value)}, 1)"
        return f"np.asarray({product}).astype({dtype_source(spec.type.dtype)})"


def _number(value: float) -> str:
    return spelt(np.array(value), "float64")[0]
