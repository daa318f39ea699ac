"""The loop over views and tiles, as one step."""

import dataclasses
import math

import numpy as np

from opsuite.ops.tiled_expand.axis import Axis
from opsuite.program.linear import Move
from opsuite.program.types import Shape, Type

# What one turn of a loop costs, in copied elements.
_TURN = 64

# The outer loop's `at` is a view's offset in the output, and the inner loop's `to` a tile's offset in the view.
# A view is written only inside its valid extent; elsewhere the output gets back what it held.
_LOOPS = """lax.scan(
        lambda whole, at: (lax.dynamic_update_slice(whole, jnp.where(
            (jnp.indices({view}).T + at < np.array({shape})).all(-1).T,
            lax.scan(
                lambda view, to: (lax.dynamic_update_slice(view, ops.broadcast_in_dim(
                    lax.dynamic_slice({x}, (at + to) * np.int32({kept}), {read}), {tile}, {axes}), to), None),
                jnp.zeros({tiled}, {x}.dtype), {tile_offsets},
            )[0][{crop}],
            lax.dynamic_slice(whole, at, {view})), at), None),
        {out}, {view_offsets},
    )[0]"""


def _offsets(counts: Shape, block: Shape) -> str:
    """The source of a table with a row for each block, the first axis outermost."""
    return f"np.indices({counts}, np.int32).reshape({len(counts)}, -1).T * np.int32({block})"


@dataclasses.dataclass(frozen=True)
class ExpandByViews(Move):
    """Expands its first operand, padded so that no tile's start is clamped, into its second."""

    axes: tuple[Axis, ...]

    def infer(self, *operands: Type) -> Type:
        return operands[1]

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        """Views and tiles never change the result, so they do not appear here."""
        x = operands[0][tuple(slice(1 if a.expanded else a.size) for a in self.axes)]
        result = operands[1].astype(np.result_type(*operands))
        result[tuple(slice(a.size) for a in self.axes)] = x
        return result

    def work(self, result: Type, *operands: Type) -> int:
        axes = self.axes
        per_view = math.prod(a.tiles for a in axes) * _TURN + math.prod(a.tiled_view for a in axes)
        return result.size + math.prod(a.views for a in axes) * per_view

    def call(self, *operands: str) -> str:
        axes = self.axes
        view = tuple(a.view for a in self.axes)
        tile = tuple(a.used_tile for a in axes)
        return _LOOPS.format(
            x=operands[0],
            out=operands[1],
            shape=tuple(a.size for a in axes),
            view=view,
            tile=tile,
            axes=tuple(range(len(axes))),
            kept=tuple(int(not a.expanded) for a in axes),
            read=tuple(1 if a.expanded else a.used_tile for a in axes),
            tiled=tuple(a.tiled_view for a in axes),
            crop=", ".join(f":{a.view}" for a in axes),
            tile_offsets=_offsets(tuple(a.tiles for a in axes), tile),
            view_offsets=_offsets(tuple(a.views for a in axes), view),
        )
