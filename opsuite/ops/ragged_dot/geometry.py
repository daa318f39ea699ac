"""The geometry of `lax.ragged_dot_general`."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Options
from opsuite.ops.dot.geometry import Dot
from opsuite.program.dtypes import DTYPES
from opsuite.program.edits import SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed
from opsuite.program.step import call
from opsuite.program.types import Input, Shape, Type
from opsuite.steps.ragged import Mode, RaggedDotGeneral

AXES_OF = {"rows": "lhs_free", "contracting": "contracting", "batch": "batch"}
"""The field that holds the ragged axis, in each mode."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RaggedDot(Dot):
    """A `Dot` with one axis cut into groups. Their sizes are data, so that one case runs on many partitions."""

    lhs_free: Shape = dataclasses.field(default=(1,), metadata=SIZE)
    groups: int = dataclasses.field(default=1, metadata=SIZE)
    mode: Mode = "rows"
    """Groups of rows each have a right operand, groups of terms each a result, and groups of a batch neither."""
    ragged_axis: int = 0
    """Which of the `lhs_free`, `contracting` or `batch` axes is cut."""
    group_axis: int = 0
    """For ragged rows: where the right operand has its groups, among the axes that `rhs_order` leaves."""
    batched_sizes: bool = False
    """Each batch, and each index of the like axes before the ragged one, has a partition of its own."""
    sizes_dtype: Literal["int32", "int64", "uint32", "int16", "uint8"] = "int32"

    op = "ragged_dot"

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, groups=self.groups)
        require(self.mode in AXES_OF, f"mode={self.mode!r} must be one of {', '.join(AXES_OF)}")
        axes = getattr(self, AXES_OF[self.mode])
        require(0 <= self.ragged_axis < len(axes), f"{AXES_OF[self.mode]}={axes} has no axis {self.ragged_axis}")
        last = len(self._axes(1)) if self.mode == "rows" else 0
        require(0 <= self.group_axis <= last, f"group_axis={self.group_axis} must be from 0 to {last}")
        require(self.length <= DTYPES[self.sizes_dtype].greatest, f"{self.sizes_dtype} cannot count to {self.length}")
        if len(self.sizes_shape) == 1:
            object.__setattr__(self, "batched_sizes", False)

    @property
    def length(self) -> int:
        """Of the ragged axis."""
        return int(getattr(self, AXES_OF[self.mode])[self.ragged_axis])

    @property
    def rhs_shape(self) -> Shape:
        shape = super().rhs_shape
        return (*shape[: self.group_axis], self.groups, *shape[self.group_axis :]) if self.mode == "rows" else shape

    @property
    def out_shape(self) -> Shape:
        shape = super().out_shape
        return (self.groups, *shape) if self.mode == "contracting" else shape

    @property
    def sizes_shape(self) -> Shape:
        outer = self.ragged_step(Options()).outer_axes(len(self.lhs_shape)) if self.batched_sizes else ()
        return (*(self.lhs_shape[axis] for axis in outer), self.groups)

    @property
    def is_plain(self) -> bool:
        """Whether `lax.ragged_dot` says it."""
        ranks = len(self.batch), len(self.lhs_free), len(self.contracting), len(self.rhs_free)
        return (self.mode, ranks, self.group_axis, self.lhs_order, self.rhs_order) == (
            "rows",
            (0, 1, 1, 1),
            0,
            None,
            None,
        )

    def operands(self, options: Options) -> tuple[Input, ...]:
        a, b = super().operands(options)
        sizes = Type(self.sizes_shape, self.sizes_dtype)
        return a, b, Input("sizes", sizes, role=self.ragged_step(options).role(2, a.type, b.type, sizes))

    def ragged_step(self, options: Options) -> RaggedDotGeneral:
        fields = vars(self.step(options))
        group = (self.group_axis,) if self.mode == "rows" else ()
        moved: dict[str, Any] = {
            name: tuple(axis + (bool(group) and axis >= self.group_axis) for axis in fields[name])
            for name in ("rhs_summed", "rhs_batch")
        }
        ragged = self._axes(0).index((AXES_OF[self.mode], self.ragged_axis))
        return RaggedDotGeneral(**fields | moved, ragged=ragged, group=group)

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        return program.apply(self.ragged_step(options), *operands)

    def spelt(self, operands: Sequence[str], options: Options) -> str:
        return self.ragged_step(options).call(*operands)

    def has_rule(self, transform: str, axes: Mapping[int, int], options: Options) -> bool:
        if transform == "vmap":
            return axes == dict.fromkeys(range(3), 0)
        return transform != "grad" or self.mode == "rows"

    def describe(self) -> str:
        sizes = "x".join(map(str, self.sizes_shape))
        where = f"{self.mode}[{self.ragged_axis}]" if self.ragged_axis else self.mode
        words = [f"{super().describe()} ragged {where} in {sizes}"]
        if self.sizes_dtype != "int32":
            words.append(self.sizes_dtype)
        if self.group_axis:
            words.append(f"group_axis={self.group_axis}")
        return " ".join(words)

    def roles(self) -> tuple[tuple[str, ...], ...]:
        lhs, rhs, out = super().roles()
        if self.mode == "rows":
            rhs = (*rhs[: self.group_axis], "group", *rhs[self.group_axis :])
        if self.mode == "contracting":
            out = ("group", *out)
        outer = self.ragged_step(Options()).outer_axes(len(lhs)) if self.batched_sizes else ()
        return lhs, rhs, (*(lhs[axis] for axis in outer), "group"), out

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        yield from changed(self, ragged_axis=0, group_axis=0, batched_sizes=False)
        # The default has an axis of rows, which only ragged rows need.
        yield from (other for other in super().simpler(unit) if len(other.lhs_free) <= len(self.lhs_free))

    def mirrored(self) -> Self | None:
        return None if self.mode == "rows" else super().mirrored()

    def doors(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        keywords = self.ragged_step(options).keywords()
        return {"ragged_dot": call("lax.ragged_dot", *operands, **keywords)} if self.is_plain else {}

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        step = self.ragged_step(options)
        (a, b, sizes) = operands
        found = {
            "float_sizes": step.call(a, b, f"{sizes}.astype(jnp.float32)"),
            "scalar_sizes": step.call(a, b, f"{sizes}.sum()"),
            "axis_out_of_range": step.replace(ragged=len(self.lhs_shape)).call(*operands),
        }
        if self.mode == "rows":
            found["group_mismatch"] = step.call(a, b, f"jnp.repeat({sizes}, 2, -1)")
            found["no_group_axis"] = step.replace(group=()).call(*operands)
        return found
