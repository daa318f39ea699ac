"""Steps that take matrices out of a flat buffer and put them back.

Where they can, they reshape and slice, which XLA folds into the dot. Matrices that overlap or interleave
need a gather or a scatter.
"""

import dataclasses

import numpy as np

from opsuite.ops.gemm.storage import Storage
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Move
from opsuite.program.places import NOWHERE, coordinates_of, places_within
from opsuite.program.step import call
from opsuite.program.types import Type
from opsuite.steps.moves import Broadcast, Reshape, reshaped, sliced

Axes = tuple[tuple[int, int], ...]


def _places(axes: Axes) -> np.ndarray:
    return np.asarray(sum(np.ix_(*(np.arange(count) * stride for count, stride in axes))))


def _places_source(axes: Axes) -> str:
    return f"sum(jnp.ix_({', '.join(f'jnp.arange({count}) * {stride}' for count, stride in axes)}))"


@dataclasses.dataclass(frozen=True)
class StridedRead(Move):
    """The elements of a flat array along axes of (count, stride)."""

    axes: Axes

    def infer(self, *operands: Type) -> Type:
        return operands[0].with_shape(tuple(count for count, _ in self.axes))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0][_places(self.axes)]

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        coordinates = coordinates_of(places, result.shape)
        return [np.asarray(sum(at * stride for at, (_, stride) in zip(coordinates, self.axes)))]

    def call(self, *operands: str) -> str:
        return f"{operands[0]}[{_places_source(self.axes)}]"


@dataclasses.dataclass(frozen=True)
class StridedWrite(Move):
    """Its first operand, with the second in the places that `StridedRead` reads."""

    axes: Axes

    def infer(self, *operands: Type) -> Type:
        return operands[0]

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        result = operands[0].astype(np.result_type(*operands))
        result[_places(self.axes)] = operands[1]
        return result

    def call(self, *operands: str) -> str:
        return f"{operands[0]}.at[{_places_source(self.axes)}].set({operands[1]}, unique_indices=True)"


@dataclasses.dataclass(frozen=True)
class Update(Move):
    """Its first operand, with the second written at `start`."""

    start: tuple[int, ...]

    def infer(self, *operands: Type) -> Type:
        return operands[0]

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        result = operands[0].astype(np.result_type(*operands))
        result[tuple(slice(at, at + size) for at, size in zip(self.start, operands[1].shape))] = operands[1]
        return result

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        coordinates = [at - start for at, start in zip(coordinates_of(places, result.shape), self.start)]
        written = places_within(coordinates, operands[1].shape)
        return [np.where(written == NOWHERE, places, NOWHERE), written]

    def call(self, *operands: str) -> str:
        return call("lax.dynamic_update_slice", *operands, self.start)


def _head(program: Program, node: Node, axis: int, count: int, step: int = 1) -> Node:
    whole = node.type.shape[axis] == count
    return node if whole else sliced(program, node, axis, 0, count * step, step)


def _updated(program: Program, node: Node, head: Node) -> Node:
    return head if node.type == head.type else program.apply(Update((0,) * node.type.rank), node, head)


def _slots(program: Program, buffer: Node, storage: Storage, count: int) -> Node:
    """The buffer with one row for each of `count` matrices."""
    return reshaped(program, buffer, (count, max(storage.stride, storage.span)))


def _padded(program: Program, slots: Node, storage: Storage) -> Node:
    """The matrices with the padding of their columns."""
    shape = slots.type.shape[0], storage.columns, storage.ld
    return reshaped(program, _head(program, slots, 1, storage.span), shape)


def read(program: Program, buffer: Node, storage: Storage) -> Node:
    """The matrices as an array of (batch, stored column, stored row)."""
    if storage.stride and not storage.nested:
        return program.apply(StridedRead(storage.axes), buffer)
    node = buffer
    count = max(storage.batch, 1) if storage.stride else 1
    if (storage.stride or storage.span) != storage.span:
        node = _head(program, _slots(program, node, storage, count), 1, storage.span)
    node = reshaped(program, node, (count, storage.columns, storage.ld))
    node = _head(program, node, 0, min(count, storage.batch))
    node = _head(program, node, 2, storage.rows if storage.step else min(storage.rows, 1), max(storage.step, 1))
    shape = storage.batch, storage.columns, storage.rows
    return node if node.type.shape == shape else program.apply(Broadcast(shape, (0, 1, 2)), node)


def write(program: Program, buffer: Node, storage: Storage, matrices: Node) -> Node:
    """The buffer with `matrices`, shaped as `read` gives them, in place of its own. Always a new node."""
    if matrices.type.size and (not storage.nested or storage.step != 1):
        return program.apply(StridedWrite(storage.axes), buffer, matrices)
    if not matrices.type.size:
        return program.apply(Update((0,)), buffer, reshaped(program, matrices, (0,)))
    if matrices.type.size < storage.size:
        slots = _slots(program, buffer, storage, storage.batch)
        if storage.ld > storage.rows:
            matrices = _updated(program, _padded(program, slots, storage), matrices)
        if storage.stride > storage.span:
            matrices = _updated(program, slots, reshaped(program, matrices, (storage.batch, storage.span)))
    return program.apply(Reshape((storage.size,)), matrices)
