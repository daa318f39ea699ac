"""The geometry of `lax.dot_general`."""

import dataclasses
import string
from collections.abc import Iterator, Sequence
from typing import Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.program.dtypes import DTYPES
from opsuite.program.edits import LINKED, SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed, without
from opsuite.program.step import call
from opsuite.program.types import Axes, Input, Shape, Type
from opsuite.steps.dot import DimensionNumbers, DotGeneral

_GROUPS = ("batch", "lhs_free", "contracting"), ("batch", "contracting", "rhs_free")
_ORDERS = "lhs_order", "rhs_order"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dot(Geometry):
    """A contraction, by the sizes of its axes. An M x K by K x N product has one each of the last three."""

    batch: Shape = dataclasses.field(default=(), metadata=SIZE)
    lhs_free: Shape = dataclasses.field(default=(), metadata=SIZE)
    contracting: Shape = dataclasses.field(default=(), metadata=SIZE)
    rhs_free: Shape = dataclasses.field(default=(), metadata=SIZE)
    lhs_order: Axes | None = dataclasses.field(default=None, metadata=LINKED)
    """Transposes the left operand from the order (batch, free, contracting)."""
    rhs_order: Axes | None = dataclasses.field(default=None, metadata=LINKED)
    """Transposes the right operand from the order (batch, contracting, free)."""

    op = "dot"

    def __post_init__(self) -> None:
        at_least(0, batch=self.batch, lhs_free=self.lhs_free, contracting=self.contracting, rhs_free=self.rhs_free)
        for side, name in enumerate(_ORDERS):
            order = getattr(self, name)
            plain = tuple(range(len(self._unordered(side))))
            require(len(plain) <= 16, f"an operand has at most 16 axes, not {len(plain)}")
            require(order is None or tuple(sorted(order)) == plain, f"{name}={order} must be an ordering of {plain}")
            if order == plain:
                object.__setattr__(self, name, None)

    @classmethod
    def of(cls, lhs_shape: Shape, rhs_shape: Shape, dimension_numbers: DimensionNumbers) -> Self:
        """The geometry of `lax.dot_general` on operands of these shapes."""
        (lhs_summed, rhs_summed), (lhs_batch, rhs_batch) = dimension_numbers
        for shape, used in ((lhs_shape, [*lhs_summed, *lhs_batch]), (rhs_shape, [*rhs_summed, *rhs_batch])):
            distinct = len(set(used) & set(range(len(shape)))) == len(used)
            require(distinct, f"dimension_numbers={dimension_numbers} do not fit shape {shape}")
        lhs_free = [axis for axis in range(len(lhs_shape)) if axis not in (*lhs_summed, *lhs_batch)]
        rhs_free = [axis for axis in range(len(rhs_shape)) if axis not in (*rhs_summed, *rhs_batch)]
        batch, contracting = (tuple(lhs_shape[axis] for axis in axes) for axes in (lhs_batch, lhs_summed))
        paired = [tuple(rhs_shape[axis] for axis in axes) for axes in (rhs_batch, rhs_summed)]
        require([batch, contracting] == paired, f"paired axes of {lhs_shape} and {rhs_shape} differ in size")
        return cls(
            batch=batch,
            lhs_free=tuple(lhs_shape[axis] for axis in lhs_free),
            contracting=contracting,
            rhs_free=tuple(rhs_shape[axis] for axis in rhs_free),
            lhs_order=tuple(map([*lhs_batch, *lhs_free, *lhs_summed].index, range(len(lhs_shape)))),
            rhs_order=tuple(map([*rhs_batch, *rhs_summed, *rhs_free].index, range(len(rhs_shape)))),
        )

    def _unordered(self, side: int) -> list[tuple[str, int]]:
        return [(group, index) for group in _GROUPS[side] for index in range(len(getattr(self, group)))]

    def _axes(self, side: int) -> list[tuple[str, int]]:
        """The group, and the index in it, of each axis of an operand."""
        axes = self._unordered(side)
        order = getattr(self, _ORDERS[side])
        return [axes[index] for index in order] if order else axes

    def _out_axes(self) -> list[tuple[str, int]]:
        free = [axis for axis in self._axes(0) + self._axes(1) if axis[0].endswith("free")]
        return self._unordered(0)[: len(self.batch)] + free

    def _shape(self, axes: list[tuple[str, int]]) -> Shape:
        return tuple(getattr(self, group)[index] for group, index in axes)

    @property
    def lhs_shape(self) -> Shape:
        return self._shape(self._axes(0))

    @property
    def rhs_shape(self) -> Shape:
        return self._shape(self._axes(1))

    @property
    def out_shape(self) -> Shape:
        return self._shape(self._out_axes())

    @property
    def dimension_numbers(self) -> DimensionNumbers:
        lhs = self._axes(0)
        rhs = self._axes(1)

        def pairs(group: str) -> tuple[Axes, Axes]:
            wanted = [(group, index) for index in range(len(getattr(self, group)))]
            return tuple(map(lhs.index, wanted)), tuple(map(rhs.index, wanted))

        return pairs("contracting"), pairs("batch")

    def operands(self, options: Options) -> tuple[Input, ...]:
        (lhs, rhs) = map(DTYPES.__getitem__, options.operand_dtypes)
        result = DTYPES[options.product_dtype]
        for given in (lhs, rhs):
            if given.inexact:
                fits = result.kind in (given.kind, "complex") and (given.kind == "float" or result.bits >= given.bits)
            else:
                fits = result.bits >= given.bits and result.kind != "complex"
            require(fits, f"a dot of {given.name} cannot have a {result.name} result")
        return Input("a", Type(self.lhs_shape, lhs.name)), Input("b", Type(self.rhs_shape, rhs.name))

    def step(self, options: Options) -> DotGeneral:
        return DotGeneral.of(
            self.dimension_numbers,
            result_dtype=options.result_dtype,
            precision=options.precision,
            out_sharding=options.out_sharding,
        )

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        return program.apply(self.step(options), *operands)

    def for_target(self, operands: Sequence[str], options: Options) -> str | None:
        """Which of two types the result has is JAX's rule, so a kernel is told."""
        if not options.rhs_dtype or options.result_dtype:
            return None
        return self.spelt(operands, dataclasses.replace(options, result_dtype=options.product_dtype))

    def spelt(self, operands: Sequence[str], options: Options) -> str:
        return self.step(options).call(*operands)

    def _equation(self) -> str:
        letters = dict(zip(dict.fromkeys(self._unordered(0) + self._unordered(1)), string.ascii_letters))
        lhs, rhs, out = ("".join(map(letters.__getitem__, a)) for a in (*map(self._axes, (0, 1)), self._out_axes()))
        return f"{lhs},{rhs}->{out}"

    def describe(self) -> str:
        lhs, rhs = ("x".join(map(str, shape)) or "scalar" for shape in (self.lhs_shape, self.rhs_shape))
        return f"{lhs} @ {rhs} {self._equation()}"

    def roles(self) -> tuple[tuple[str, ...], ...]:
        return tuple(tuple(f"{g}{i}" for g, i in axes) for axes in (*map(self._axes, (0, 1)), self._out_axes()))

    def _with_axes(self, axes: Sequence[list[tuple[str, int]]], **sizes: Shape) -> Iterator[Self]:
        """Yields the geometry whose operands hold `axes`, which may have gained or lost one."""
        orders = {}
        for side, name in enumerate(_ORDERS):
            plain = sorted(axes[side], key=lambda axis: (_GROUPS[side].index(axis[0]), axis[1]))
            orders[name] = tuple(map(plain.index, axes[side]))
        return changed(self, **sizes, **orders)

    def _without(self, *dropped: tuple[str, int]) -> Iterator[Self]:
        """Yields the geometry without these axes, of which no two are in one group."""
        axes = [[axis for axis in self._axes(side) if axis not in dropped] for side in (0, 1)]
        return self._with_axes(axes, **{group: without(getattr(self, group), index) for group, index in dropped})

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        for group, index in dict.fromkeys(self._unordered(0) + self._unordered(1)):
            axes = [[axis for axis in self._axes(side) if axis != (group, index)] for side in (0, 1)]
            sizes = getattr(self, group)
            yield from self._without((group, index))
            if index:
                merged = (*sizes[: index - 1], sizes[index - 1] * sizes[index], *sizes[index + 1 :])
                yield from self._with_axes(axes, **{group: merged})
        yield from changed(self, lhs_order=None, rhs_order=None)
        for name in _ORDERS:
            yield from changed(self, **{name: None})
        yield from super().simpler(unit)

    def further(self) -> Iterator[Self]:
        for group in ("batch", "lhs_free", "contracting", "rhs_free"):
            axes = [self._axes(side) for side in (0, 1)]
            new = group, len(getattr(self, group))
            for side in (0, 1):
                if group in _GROUPS[side]:
                    earlier = _GROUPS[side][: _GROUPS[side].index(group) + 1]
                    axes[side].insert(sum(axis[0] in earlier for axis in axes[side]), new)
            yield from self._with_axes(axes, **{group: (*getattr(self, group), 2)})
        for side, name in enumerate(_ORDERS):
            yield from changed(self, **{name: tuple(reversed(range(len(self._unordered(side)))))})
        yield from super().further()

    def mirrored(self) -> Self | None:
        (summed, _), (batch, _) = self.dimension_numbers
        plain = Dot.of(self.lhs_shape, self.lhs_shape, ((summed, summed), (batch, batch)))
        return dataclasses.replace(self, **vars(plain))

    def doors(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        if options.rhs_dtype:  # These functions promote the operands by rules of their own.
            return {}
        keywords = self.step(options).keywords()
        found = {"einsum": call("jnp.einsum", repr(self._equation()), *operands, **keywords)}
        free = {len(self.lhs_free), len(self.rhs_free)}
        matrices = free == {1} or (free <= {0, 1} and not self.batch)
        if matrices and len(self.contracting) == 1 and not self.lhs_order and not self.rhs_order:
            found["matmul"] = call("jnp.matmul", *operands, **keywords)
        return found

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        step = self.step(options)
        (a, b) = operands
        (lhs, rhs), batch = self.dimension_numbers

        def with_contracting(lhs: Axes, rhs: Axes) -> str:
            return step.replace(lhs_summed=lhs, rhs_summed=rhs).call(a, b)

        found = {"axis_out_of_range": with_contracting((*lhs, len(self.lhs_shape)), (*rhs, len(self.rhs_shape)))}
        if self.contracting:
            found["repeated_axis"] = with_contracting(lhs + lhs[:1], rhs + rhs[:1])
            found["unpaired_axis"] = with_contracting(lhs, rhs[1:])
        if self.batch:
            found["batch_axis_contracted"] = with_contracting(lhs + batch[0][:1], rhs + batch[1][:1])
        for name, sizes, axes in (("contracting", self.contracting, rhs), ("batch", self.batch, batch[1])):
            if sizes and sizes[0]:
                found[f"{name}_mismatch"] = step.call(a, f"jnp.repeat({b}, 2, {axes[0]})")
        return found
