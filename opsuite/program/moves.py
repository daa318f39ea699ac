"""Steps that copy elements and compute nothing."""

import dataclasses
import math

import numpy as np

from opsuite.errors import require
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.graph import Shape, Step, Type, call, dtype_source


class Move(Step):
    algebra = "move"

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        # Moving the elements' own numbers shows where each one went; 0 marks the other operands.
        size, cotangent = math.prod(shape), operands[slot]
        numbers = [np.zeros(operand.shape, np.int64) for operand in operands]
        numbers[slot] = np.arange(1, size + 1).reshape(shape)
        total = np.zeros(size + 1, cotangent.dtype)
        np.add.at(total, self.evaluate(*numbers).ravel(), cotangent.ravel())
        return total[1:].reshape(shape)


@dataclasses.dataclass(frozen=True)
class Full(Move):
    """One number, rounded to the dtype, in every element."""

    value: complex
    type: Type

    @property
    def vanishes(self) -> bool:
        return self.value == 0

    def infer(self, *operands: Type) -> Type:
        return self.type

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        rounded = np.array(self.value).astype(DTYPES[self.type.dtype].numpy)
        return np.broadcast_to(widen(rounded, self.type.dtype), self.type.shape)

    def call(self, *operands: str) -> str:
        return call("jnp.full", self.type.shape, self.value, dtype_source(self.type.dtype))


@dataclasses.dataclass(frozen=True)
class Transpose(Move):
    order: tuple[int, ...]

    def infer(self, *operands: Type) -> Type:
        return operands[0].with_shape(tuple(operands[0].shape[axis] for axis in self.order))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0].transpose(self.order)

    def call(self, *operands: str) -> str:
        return call("lax.transpose", *operands, self.order)


@dataclasses.dataclass(frozen=True)
class Reshape(Move):
    shape: Shape

    def infer(self, *operands: Type) -> Type:
        require(operands[0].size == math.prod(self.shape), f"cannot reshape {operands[0]} to {self.shape}")
        return operands[0].with_shape(self.shape)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0].reshape(self.shape)

    def call(self, *operands: str) -> str:
        return call("lax.reshape", *operands, self.shape)


@dataclasses.dataclass(frozen=True)
class Slice(Move):
    axis: int
    start: int
    stop: int
    stride: int = 1

    def infer(self, *operands: Type) -> Type:
        require(0 <= self.start <= self.stop <= operands[0].shape[self.axis], f"{self} leaves {operands[0]}")
        return operands[0].with_axis(self.axis, len(range(self.start, self.stop, self.stride)))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0][(slice(None),) * self.axis + (slice(self.start, self.stop, self.stride),)]

    def call(self, *operands: str) -> str:
        return call("lax.slice_in_dim", *operands, self.start, self.stop, self.stride, axis=self.axis)


@dataclasses.dataclass(frozen=True)
class Pad(Move):
    """Pads its first operand with its second, a scalar, by (low, high, interior) on each axis."""

    config: tuple[tuple[int, int, int], ...]

    def _shape(self, shape: Shape) -> Shape:
        return tuple(lo + hi + n + max(n - 1, 0) * gap for n, (lo, hi, gap) in zip(shape, self.config))

    def infer(self, *operands: Type) -> Type:
        shape = self._shape(operands[0].shape)
        require(min(shape, default=0) >= 0, f"{self} removes more than all of {operands[0]}")
        return operands[0].with_shape(shape)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        array, value = operands
        result = np.full(self._shape(array.shape), value, np.result_type(array, value))
        places = [lo + np.arange(n) * (gap + 1) for n, (lo, _, gap) in zip(array.shape, self.config)]
        kept = [(place >= 0) & (place < n) for place, n in zip(places, result.shape)]
        result[np.ix_(*(place[keep] for place, keep in zip(places, kept)))] = array[np.ix_(*kept)]
        return result

    def call(self, *operands: str) -> str:
        return call("lax.pad", *operands, self.config)


@dataclasses.dataclass(frozen=True)
class Reverse(Move):
    axes: tuple[int, ...]

    def infer(self, *operands: Type) -> Type:
        return operands[0]

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.flip(operands[0], self.axes)

    def call(self, *operands: str) -> str:
        return call("lax.rev", *operands, self.axes)


@dataclasses.dataclass(frozen=True)
class Concatenate(Move):
    axis: int

    def infer(self, *operands: Type) -> Type:
        return operands[0].with_axis(self.axis, sum(operand.shape[self.axis] for operand in operands))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.concatenate(operands, self.axis)

    def call(self, *operands: str) -> str:
        return call("lax.concatenate", f"[{', '.join(operands)}]", self.axis)


@dataclasses.dataclass(frozen=True)
class Broadcast(Move):
    """Sends operand axis `i` to result axis `dimensions[i]`, and repeats along what is left."""

    shape: Shape
    dimensions: tuple[int, ...]

    def infer(self, *operands: Type) -> Type:
        return operands[0].with_shape(self.shape)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        in_order = operands[0].transpose([self.dimensions.index(d) for d in sorted(self.dimensions)])
        new_axes = tuple(axis for axis in range(len(self.shape)) if axis not in self.dimensions)
        return np.broadcast_to(np.expand_dims(in_order, new_axes), self.shape)

    def call(self, *operands: str) -> str:
        return call("lax.broadcast_in_dim", *operands, self.shape, self.dimensions)


@dataclasses.dataclass(frozen=True)
class Shard(Move):
    """Changes where the elements live, through `function`, and leaves their values."""

    function: str
    sharding: str

    def infer(self, *operands: Type) -> Type:
        return operands[0]

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0]

    def call(self, *operands: str) -> str:
        return call(self.function, *operands, self.sharding)
