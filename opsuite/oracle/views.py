"""The values of a large program that are a short table, seen through strides. Each of their elements is known."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from opsuite.oracle.fills import Fill, Fills
from opsuite.program.constant import Constant
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Move
from opsuite.program.places import coordinates_of, strides_of
from opsuite.program.streams import Box, indices, size_of
from opsuite.program.types import Shape, Type
from opsuite.steps.moves import Reshape


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where each element of an array lies in a table that repeats after `period` entries."""

    shape: Shape
    strides: Shape
    period: int
    offset: int = 0

    @staticmethod
    def of(shape: Shape, strides: Sequence[int], period: int, offset: int = 0) -> "Layout":
        """In one form, so that equal layouts compare equal."""
        reduced = tuple(stride % period if size > 1 else 0 for size, stride in zip(shape, strides))
        return Layout(shape, reduced, period, offset % period)

    @staticmethod
    def in_order(shape: Shape, period: int, offset: int = 0) -> "Layout":
        return Layout.of(shape, strides_of(shape), period, offset)

    def entry(self, place: int) -> int:
        coordinates = coordinates_of(np.array(place), self.shape)
        return self.offset + sum(int(at) * stride for at, stride in zip(coordinates, self.strides))

    def reshaped(self, shape: Shape) -> "Layout | None":
        if self == Layout.in_order(self.shape, self.period, self.offset):
            return Layout.in_order(shape, self.period, self.offset)
        if [size for size in shape if size != 1] != [size for size in self.shape if size != 1]:
            return None
        strides = (stride for size, stride in zip(self.shape, self.strides) if size != 1)
        return Layout.of(shape, [0 if size == 1 else next(strides) for size in shape], self.period, self.offset)

    def moved(self, move: Move, result: Type, operand: Type) -> "Layout":
        """After a strided move, whose strides show in where its first element and that one's neighbours come from."""
        steps = [stride if size > 1 else 0 for size, stride in zip(result.shape, strides_of(result.shape))]
        (origins,) = move.origins(np.array([0, *steps]), result, operand)
        first, *neighbours = (self.entry(place) for place in np.broadcast_to(origins, 1 + len(steps)))
        return Layout.of(result.shape, [entry - first for entry in neighbours], self.period, first)

    def read(self, table: np.ndarray, box: Box) -> np.ndarray:
        shape = tuple(map(len, box))
        first = self.offset + sum(span.start * stride for span, stride in zip(box, self.strides))
        if Layout.of(shape, self.strides, self.period) == Layout.in_order(shape, self.period):
            head = table[first % self.period :][: size_of(box)]
            rounds, rest = divmod(size_of(box) - head.size, self.period)
            return np.concatenate([head, np.tile(table, rounds), table[:rest]]).reshape(shape)
        entries = np.array(self.offset)
        for span, stride in zip(box, self.strides):
            entries = np.add.outer(entries, indices(span) * stride % self.period)
        return np.asarray(table.take(entries, mode="wrap"))


@dataclasses.dataclass(frozen=True)
class View:
    table: Enclosure
    layout: Layout


@dataclasses.dataclass(frozen=True)
class Repeating:
    """A view's numbers as a stream."""

    table: np.ndarray
    layout: Layout

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    def read(self, box: Box) -> np.ndarray:
        return self.layout.read(self.table, box)


class Views:
    """Of the nodes of a program on one fill."""

    def __init__(self, fills: Fills, fill: Fill):
        self._fills = fills
        self._fill = fill
        self._found: dict[Node, View | None] = {}

    def of(self, node: Node) -> View | None:
        if node not in self._found:
            self._found[node] = self._view(node) if node.type.size else None
        return self._found[node]

    def integers(self, node: Node, shape: Shape) -> Repeating | None:
        """The node in this shape, if it has a view and holds whole numbers."""
        view = self.of(node)
        layout = view.layout.reshaped(shape) if view else None
        if not view or not layout or view.table.doubtful or not view.table.finite:
            return None
        table = view.table.value.real.astype(np.int64)
        return Repeating(table, layout) if np.array_equal(table, view.table.value) else None

    def _view(self, node: Node) -> View | None:
        step = node.step
        if not step:
            table = np.ravel(self._fill.arrays[node.name])
            values = self._fill.recipes[node.name].enclosure(self._fills.program.inputs[node.name], table)
            return View(values, Layout.in_order(node.type.shape, table.size))
        if isinstance(step, Constant):
            return View(Enclosure.of(step.numbers, step.dtype), Layout.in_order(step.shape, step.numbers.size))
        operands = [view for operand in node.operands if (view := self.of(operand))]
        if not operands or len(operands) < len(node.operands):
            return None
        if isinstance(step, Reshape):
            layout = operands[0].layout.reshaped(step.shape)
            return View(operands[0].table, layout) if layout else None
        if isinstance(step, Move) and step.is_strided:
            return View(operands[0].table, operands[0].layout.moved(step, node.type, *node.operand_types))
        return self._pointwise(node, operands) if step.pointwise else None

    def _pointwise(self, node: Node, operands: Sequence[View]) -> View | None:
        """Where the operands lie alike in their tables, the step can be applied to the tables."""
        assert node.step
        layouts = {view.layout for view in operands if view.layout.period > 1}
        if len(layouts) > 1 or any(layout.shape != node.type.shape for layout in layouts):
            return None
        layout = next(iter(layouts), Layout.in_order(node.type.shape, 1))
        program = Program()
        inputs = [program.fresh(Type((layout.period,), view.table.dtype)) for view in operands]
        program.outputs = [program.apply(node.step, *inputs)]
        tables = [_stretched(view.table, layout.period) for view in operands]
        walk = Evaluation(self._fills.device, self._fills.program.sharded)
        return View(walk.run(program, tables, {})[0], layout)


def _stretched(table: Enclosure, period: int) -> Enclosure:
    if table.value.size == period:
        return table
    return table.moved(lambda array: np.broadcast_to(array, period))
