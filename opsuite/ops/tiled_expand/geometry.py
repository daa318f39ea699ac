"""The geometry of pypto's tiled Expand."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

from opsuite.errors import require
from opsuite.ops.base import Geometry, Options
from opsuite.ops.tiled_expand.axis import Axis
from opsuite.ops.tiled_expand.step import ExpandByViews
from opsuite.program.constant import full
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed, replaced
from opsuite.program.step import call
from opsuite.program.types import Input, Shape, Type
from opsuite.steps.moves import Pad


@dataclasses.dataclass(frozen=True, kw_only=True)
class TiledExpand(Geometry):
    """Expands `x` into the first corner of the buffer `out`. The result is that whole buffer."""

    axes: tuple[Axis, ...] = (Axis(), Axis())

    op = "tiled_expand"

    def __post_init__(self) -> None:
        require(2 <= len(self.axes) <= 4, f"a tiled expand has 2 to 4 axes, not {len(self.axes)}")

    @classmethod
    def of(
        cls, input_shape: Sequence[int], shape: Sequence[int], view_shape: Sequence[int], tile_shape: Sequence[int]
    ) -> Self:
        """The geometry of a pypto case, where `shape` is the output's."""
        shapes = input_shape, shape, view_shape, tile_shape
        require(len(set(map(len, shapes))) == 1, "the input, output, view and tile shapes must have one rank")
        fits = all(have in (1, want) for have, want in zip(input_shape, shape))
        require(fits, f"cannot expand {tuple(input_shape)} to {tuple(shape)}")
        axes = (Axis(size=want, expanded=have != want, view=view, tile=tile) for have, want, view, tile in zip(*shapes))
        return cls(axes=tuple(axes))

    @property
    def shape(self) -> Shape:
        return tuple(a.size for a in self.axes)

    @property
    def input_shape(self) -> Shape:
        return tuple(1 if a.expanded else a.size for a in self.axes)

    @property
    def view_shape(self) -> Shape:
        return tuple(a.view for a in self.axes)

    @property
    def tile_shape(self) -> Shape:
        return tuple(a.tile for a in self.axes)

    @property
    def buffer_shape(self) -> Shape:
        """Room for whole views, and on every axis for at least one element that must stay as it is."""
        return tuple(max(a.views * a.view, a.size + 1) for a in self.axes)

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(not options.rhs_dtype and not options.result_dtype, "a tiled expand has a single dtype")
        out = Input("out", Type(self.buffer_shape, options.dtype), live=((0, 1),))
        return Input("x", Type(self.input_shape, options.dtype)), out

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        x, out = operands
        if any(a.overread for a in self.axes):
            zero = full(program, 0, x.type.with_shape(()))
            x = program.apply(Pad(tuple((0, a.overread, 0) for a in self.axes)), x, zero)
        return program.apply(ExpandByViews(self.axes), x, out)

    def whole(self, operands: Sequence[str], options: Options) -> str:
        shapes = {"shape": self.shape, "view_shape": self.view_shape, "tile_shape": self.tile_shape}
        return call("ops.tiled_expand", *operands, **shapes)

    def describe(self) -> str:
        shapes = self.input_shape, self.shape, self.view_shape, self.tile_shape
        return "{} to {} view={} tile={}".format(*("x".join(map(str, shape)) for shape in shapes))

    def roles(self) -> tuple[tuple[str, ...], ...]:
        return (tuple(f"axis{index}" for index in range(len(self.axes))),) * 3

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        yield from super().simpler(unit)
        # Steps that keep what is ragged, which a change of one field alone would not.
        for index, a in enumerate(self.axes):
            halved = {"size": -(-a.size // 2), "view": -(-a.view // 2), "tile": -(-a.tile // 2)}
            for axis in (*changed(a, **halved), *changed(a, size=a.size - 1, view=a.view - 1)):
                yield from changed(self, axes=replaced(self.axes, index, axis))

    def further(self) -> Iterator[Self]:
        yield from changed(self, axes=(Axis(size=2), *self.axes))
        yield from super().further()
