"""The geometry of pypto's tiled Expand."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Features, Geometry, Options, extent_features, size_features
from opsuite.ops.tiled_expand.step import ExpandByViews
from opsuite.program.edits import SIZE
from opsuite.program.graph import Input, Node, Program, Shape, Type, call
from opsuite.program.moves import Full, Pad
from opsuite.program.records import changed, replaced


@dataclasses.dataclass(frozen=True, kw_only=True)
class Axis:
    """One axis of the output, cut into views, and each view into tiles. Neither need divide what it cuts."""

    size: int = dataclasses.field(default=1, metadata=SIZE)
    expanded: bool = False
    """Whether the input has size 1 here."""
    view: int = dataclasses.field(default=1, metadata=SIZE)
    tile: int = dataclasses.field(default=1, metadata=SIZE)

    def __post_init__(self) -> None:
        at_least(1, size=self.size, view=self.view, tile=self.tile)
        if self.size == 1:
            object.__setattr__(self, "expanded", False)

    @property
    def views(self) -> int:
        return -(-self.size // self.view)

    @property
    def used_tile(self) -> int:
        return min(self.tile, self.view)

    @property
    def tiles(self) -> int:
        """How many tiles of a view can hold valid elements."""
        return -(-min(self.view, self.size) // self.used_tile)

    @property
    def tiled_view(self) -> int:
        """The room that a view and all its tiles take."""
        return max(self.view, self.tiles * self.used_tile)

    @property
    def overread(self) -> int:
        """How far the last tile reaches past the input."""
        return 0 if self.expanded else (self.views - 1) * self.view + self.tiles * self.used_tile - self.size


@dataclasses.dataclass(frozen=True, kw_only=True)
class TiledExpand(Geometry):
    """Expands `x` into the first corner of the buffer `out`. The result is that whole buffer."""

    axes: tuple[Axis, ...] = (Axis(), Axis())

    op = "tiled_expand"
    functions = ("broadcast_in_dim",)
    contexts = ("constants", "transforms", "neighbours", "layout", "sharding")
    takes_whole_target = True
    corners = (
        *("four_axes", "nothing_expanded", "stretched_last_axis", "several_stretched_axes", "all_expanded"),
        *("several_views", "ragged_view", "ragged_kept_axis", "view_exceeds_array", "stretched_across_views"),
        *("several_tiles", "tile_overhangs_view", "tile_exceeds_view", "long_axis"),
    )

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
            zero = program.apply(Full(0, x.type.with_shape(())))
            x = program.apply(Pad(tuple((0, a.overread, 0) for a in self.axes)), x, zero)
        return program.apply(ExpandByViews(self), x, out)

    def whole(self, operands: Sequence[str], options: Options) -> str:
        shapes = {"shape": self.shape, "view_shape": self.view_shape, "tile_shape": self.tile_shape}
        return call("ops.tiled_expand", *operands, **shapes)

    def features(self) -> Features:
        axes = self.axes
        expanded = [a for a in axes if a.expanded]
        ragged = [a for a in axes if a.views > 1 and a.size % a.view]
        return {
            "rank": len(axes),
            "four_axes": len(axes) == 4,
            "nothing_expanded": not expanded,
            "stretched_axis": bool(expanded),
            "stretched_last_axis": axes[-1].expanded,
            "several_stretched_axes": len(expanded) > 1,
            "all_expanded": len(expanded) == len(axes),
            "several_views": any(a.views > 1 for a in axes),
            "ragged_view": bool(ragged),
            "ragged_kept_axis": any(not a.expanded for a in ragged),
            "ragged_stretched_axis": any(a.expanded for a in ragged),
            "ragged_last_axis": axes[-1] in ragged,
            "view_exceeds_array": any(a.view > a.size for a in axes),
            "stretched_across_views": any(a.views > 1 for a in expanded),
            "several_tiles": any(a.tiles > 1 for a in axes),
            "tile_overhangs_view": any(a.tiled_view > a.view for a in axes),
            "tile_exceeds_view": any(a.tile > a.view for a in axes),
            **extent_features(last_axis=axes[-1].size),
            **size_features(self.shape),
        }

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
