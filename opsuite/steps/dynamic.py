"""Moves whose start is known only at run time, and is clamped so that the piece lies inside the array."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from opsuite.errors import require
from opsuite.program.dtypes import DTYPES
from opsuite.program.edits import LINKED, along, axes_of, smaller
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Move
from opsuite.program.outside import INTEGERS, Draft, Operation
from opsuite.program.places import coordinates_of, places_of, places_within
from opsuite.program.records import replaced
from opsuite.program.sampling import Sampler
from opsuite.program.step import Step, call, listed, type_of
from opsuite.program.types import Axes, Role, Shape, Type
from opsuite.steps.moves import check_axes


@dataclasses.dataclass(frozen=True)
class _Dynamic(Move):
    axes: Axes = dataclasses.field(metadata=axes_of(0))
    """Those that have a start. The starts are the last operands, and are 0 along any other axis."""
    wraps: bool = dataclasses.field(default=True, kw_only=True)
    """Whether a negative start counts from the end, as JAX has it by default. In StableHLO it is clamped to 0."""

    def _check(self, whole: Type, piece: Shape, starts: Sequence[Type]) -> None:
        check_axes(self.axes, whole.rank)
        require(all(0 <= n <= size for n, size in zip(piece, whole.shape, strict=True)), f"it does not fit {whole}")
        scalars = all(start == starts[0] and start.kind in INTEGERS and not start.shape for start in starts)
        require(scalars and len(starts) == len(self.axes), "each axis needs a start, all of one integer type")
        narrow = starts and self.wraps and max(whole.shape) > DTYPES[starts[0].dtype].greatest
        require(not narrow, "the starts' type cannot count from the end")

    def _index(self, whole: Shape, piece: Shape, starts: Sequence[np.ndarray]) -> tuple[Any, ...]:
        given = {axis: n + whole[axis] if self.wraps and n < 0 else n for axis, n in zip(self.axes, map(int, starts))}
        clamped = (min(max(given.get(axis, 0), 0), size - n) for axis, (size, n) in enumerate(zip(whole, piece)))
        return (*(slice(start, start + n) for start, n in zip(clamped, piece)), ...)

    def _corner(self, sampler: Sampler, whole: Shape, piece: Shape, starts: Sequence[Node]) -> list[int]:
        """Where the piece starts."""
        return [span.start for span in self._index(whole, piece, [sampler.values(x) for x in starts])[:-1]]

    def _call(self, function: str, *arguments: object) -> str:
        return call(function, *arguments, allow_negative_indices=None if self.wraps else False)

    def _starts(self, x: str, starts: Sequence[str]) -> str:
        """The source of a start for every axis."""
        given = dict(zip(self.axes, starts))
        zero = f"jnp.zeros_like({starts[0]})" if starts else "0"
        return listed(given.get(axis, zero) for axis in range(type_of(x).rank))


@dataclasses.dataclass(frozen=True)
class DynamicSlice(_Dynamic):
    """A piece of its first operand."""

    less: Shape = dataclasses.field(metadata=LINKED | along(0))
    """How much shorter than the operand the piece is, along each axis."""
    kind = "dynamic_slice"
    weight = 7
    inverses = ("dynamic_update_slice", "slice", "reshape", "pad")

    def _piece(self, whole: Shape) -> Shape:
        return tuple(size - less for size, less in zip(whole, self.less, strict=True))

    def infer(self, *operands: Type) -> Type:
        self._check(operands[0], self._piece(operands[0].shape), operands[1:])
        return operands[0].with_shape(self._piece(operands[0].shape))

    def is_data(self, slot: int) -> bool:
        return slot == 0

    def role(self, slot: int, *operands: Type) -> Role | None:
        return Role("index", self.less[self.axes[slot - 1]] + 1) if slot else None

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0][self._index(operands[0].shape, self._piece(operands[0].shape), operands[1:])]

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        x, *starts = node.operands
        corner = self._corner(sampler, x.type.shape, node.type.shape, starts)
        coordinates = [at + start for at, start in zip(coordinates_of(places, node.type.shape), corner)]
        return sampler.moved(x, np.broadcast_to(places_of(coordinates, x.type.shape), places.shape))

    def call(self, *operands: str) -> str:
        x, *starts = operands
        sizes = self._piece(type_of(x).shape)
        if len(starts) == 1 and sum(self.less) == self.less[self.axes[0]]:
            return self._call("lax.dynamic_slice_in_dim", x, *starts, sizes[self.axes[0]], self.axes[0])
        return self._call("lax.dynamic_slice", x, self._starts(x, starts), sizes)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return (
            self
            if old == new
            else self.replace(less=tuple(min(n, size - 1) for n, size in zip(self.less, new[0].shape)))
        )

    def simpler(self) -> Iterator[Self]:
        return (
            self.replace(less=replaced(self.less, i, n)) for i, old in enumerate(self.less) for n in smaller(old, 0)
        )

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        (x, *starts) = op.operands
        sizes = op.attributes["slice_sizes"]
        less = tuple(size - n for size, n in zip(x.type.shape, sizes))
        axes = tuple(axis for axis, n in enumerate(less) if n)
        return program.apply(cls(axes, less, wraps=False), x, *(starts[axis] for axis in axes))

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        dtype = g.index_dtype()
        axes = g.axes(x)
        less = tuple(g.choices.integer(min(1, n - 1), n - 1) if i in axes else 0 for i, n in enumerate(x.type.shape))
        step = cls(axes, less, wraps=not g.choices.chance(50))
        return g.apply(step, x, *(g.index((), less[axis] + 1, dtype) for axis in axes))


@dataclasses.dataclass(frozen=True)
class DynamicUpdate(_Dynamic):
    """Its first operand, with the second written into it."""

    kind = "dynamic_update_slice"
    weight = 7
    inverses = ("dynamic_slice", "slice", "reshape")

    def infer(self, *operands: Type) -> Type:
        self._check(operands[0], operands[1].shape, operands[2:])
        require(operands[0].dtype == operands[1].dtype, "its operands must agree")
        return operands[0]

    def is_data(self, slot: int) -> bool:
        return slot < 2

    def role(self, slot: int, *operands: Type) -> Role | None:
        if slot < 2:
            return None
        return Role("index", operands[0].shape[self.axes[slot - 2]] - operands[1].shape[self.axes[slot - 2]] + 1)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        whole, piece, *starts = operands
        result = whole.astype(np.result_type(whole, piece))
        result[self._index(whole.shape, piece.shape, starts)] = piece
        return result

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        x, piece, *starts = node.operands
        corner = self._corner(sampler, x.type.shape, piece.type.shape, starts)
        coordinates = [at - start for at, start in zip(coordinates_of(places, node.type.shape), corner)]
        written = np.broadcast_to(places_within(coordinates, piece.type.shape), places.shape)
        return sampler.merged([x, piece], [places, written])

    def call(self, *operands: str) -> str:
        x, piece, *starts = operands
        if len(starts) == 1:
            return self._call("lax.dynamic_update_slice_in_dim", *operands, self.axes[0])
        return self._call("lax.dynamic_update_slice", x, piece, self._starts(x, starts))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        x, piece, *starts = op.operands
        axes = tuple(axis for axis, (a, b) in enumerate(zip(x.type.shape, piece.type.shape)) if a != b)
        return program.apply(cls(axes, wraps=False), x, piece, *(starts[axis] for axis in axes))

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        choices = g.choices
        dtype = g.index_dtype()
        axes = g.axes(x)
        source = x.operands[0].type if x.operands else x.type
        if source != x.type and (source.rank, source.dtype) == (x.type.rank, x.type.dtype) and choices.chance(70):
            # A piece goes back into an array of the kind that it came from.
            whole = x.operands[0] if choices.chance(70) else g.like(source)
            piece = x
            axes = tuple(axis for axis, (a, b) in enumerate(zip(source.shape, x.type.shape)) if a != b)
        elif choices.chance(50):
            margins = [choices.integer(1, 3) for _ in x.type.shape]  # To draw fewer would change a seed's cases.
            shape = (n + margins[axis] if axis in axes else n for axis, n in enumerate(x.type.shape))
            whole = g.like(x.type.with_shape(shape))
            piece = x
        else:
            shape = (choices.integer(1, n) if axis in axes else n for axis, n in enumerate(x.type.shape))
            whole = x
            piece = g.like(x.type.with_shape(shape))
        starts = (g.index((), whole.type.shape[axis] - piece.type.shape[axis] + 1, dtype) for axis in axes)
        return g.apply(cls(axes, wraps=not choices.chance(50)), whole, piece, *starts)
