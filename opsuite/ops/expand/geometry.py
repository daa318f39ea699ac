"""The geometry of `lax.broadcast_in_dim`. Its reference is the `Broadcast` step."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.program.edits import LINKED, SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed, replaced, without
from opsuite.program.source import sharding_source
from opsuite.program.step import call
from opsuite.program.types import Input, Shape, Spec, Type
from opsuite.steps.moves import Broadcast


@dataclasses.dataclass(frozen=True)
class ExpandStep(Broadcast):
    out_sharding: Spec | None = None

    def call(self, *operands: str) -> str:
        sharding = None if self.out_sharding is None else sharding_source(self.out_sharding)
        return call("ops.broadcast_in_dim", *operands, self.shape, self.dimensions, out_sharding=sharding)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Expand(Geometry):
    """Broadcasts an operand to `shape`. Operand axis `i` becomes result axis `dimensions[i]`."""

    shape: Shape = dataclasses.field(default=(), metadata=SIZE)
    dimensions: tuple[int, ...] = dataclasses.field(default=(), metadata=LINKED)
    stretched: tuple[int, ...] = dataclasses.field(default=(), metadata=LINKED)
    """The members of `dimensions` along which the operand has size 1."""

    op = "expand"

    def __post_init__(self) -> None:
        at_least(0, shape=self.shape)
        require(len(self.shape) <= 16, f"shape has at most 16 axes, not {len(self.shape)}")
        distinct = len(set(self.dimensions) & set(range(len(self.shape)))) == len(self.dimensions)
        require(distinct, f"dimensions={self.dimensions} must be distinct axes of shape={self.shape}")
        require(set(self.stretched) <= set(self.dimensions), f"stretched={self.stretched} is not in dimensions")
        object.__setattr__(self, "stretched", tuple(sorted({d for d in self.stretched if self.shape[d] != 1})))

    @classmethod
    def of(cls, operand_shape: Shape, shape: Shape, dimensions: Sequence[int]) -> Self:
        """The geometry of `lax.broadcast_in_dim` on an operand of this shape."""
        stretched = tuple(d for d, size in zip(dimensions, operand_shape) if size == 1)
        result = cls(shape=tuple(shape), dimensions=tuple(dimensions), stretched=stretched)
        fits = result.operand_shape == tuple(operand_shape)
        require(fits, f"cannot expand {operand_shape} to {shape} along dimensions={dimensions}")
        return result

    @property
    def operand_shape(self) -> Shape:
        return tuple(1 if d in self.stretched else self.shape[d] for d in self.dimensions)

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(not options.rhs_dtype and not options.result_dtype, "expand has a single dtype")
        return (Input("x", Type(self.operand_shape, options.dtype)),)

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        return program.apply(ExpandStep(self.shape, self.dimensions, options.out_sharding), *operands)

    def describe(self) -> str:
        old, new = ("x".join(map(str, shape)) or "scalar" for shape in (self.operand_shape, self.shape))
        return f"{old} to {new}" + (f" along {','.join(map(str, self.dimensions))}" if self.dimensions else "")

    def roles(self) -> tuple[tuple[str, ...], ...]:
        return tuple(f"axis{d}" for d in self.dimensions), tuple(f"axis{d}" for d in range(len(self.shape)))

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        for axis in range(len(self.shape)):
            dimensions, stretched = (
                tuple(d - (d > axis) for d in axes if d != axis) for axes in (self.dimensions, self.stretched)
            )
            yield from changed(self, shape=without(self.shape, axis), dimensions=dimensions, stretched=stretched)
        yield from changed(self, dimensions=tuple(sorted(self.dimensions)))
        for index, d in enumerate(self.dimensions):
            stretched = tuple(axis for axis in self.stretched if axis != d)
            yield from changed(self, stretched=stretched)
            yield from changed(self, dimensions=without(self.dimensions, index), stretched=stretched)
            for later in range(index + 1, len(self.dimensions)):
                if self.dimensions[later] < d:
                    swapped = replaced(replaced(self.dimensions, index, self.dimensions[later]), later, d)
                    yield from changed(self, dimensions=swapped)
        yield from super().simpler(unit)

    def further(self) -> Iterator[Self]:
        rank = len(self.shape)
        yield from changed(self, shape=(*self.shape, 2))
        yield from changed(self, shape=(*self.shape, 2), dimensions=(*self.dimensions, rank))
        yield from changed(self, dimensions=self.dimensions[::-1])
        for d in self.dimensions:
            yield from changed(self, stretched=(*self.stretched, d))
        yield from super().further()

    def doors(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        if self.dimensions != tuple(range(len(self.shape) - len(self.dimensions), len(self.shape))):
            return {}
        return {"broadcast_to": call("jnp.broadcast_to", *operands, self.shape)}

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        shape = self.shape
        dimensions = self.dimensions
        rank = len(self.shape)
        wrong = {"extra_dimension": ((*shape, 1), (*dimensions, rank)), "negative_size": ((*shape, -1), dimensions)}
        if dimensions:
            wrong["missing_dimension"] = shape, dimensions[:-1]
            wrong["dimension_out_of_range"] = shape, (*dimensions[:-1], rank)
        if len(dimensions) > 1:
            wrong["repeated_dimension"] = shape, (*dimensions[:-1], dimensions[0])
        if dimensions and self.operand_shape[0] != 1:
            wrong["size_mismatch"] = replaced(shape, dimensions[0], shape[dimensions[0]] + 1), dimensions
        return {name: ExpandStep(*arguments).call(*operands) for name, arguments in wrong.items()}
