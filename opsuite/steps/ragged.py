"""`ragged_dot_general` as a step, with its NumPy reference: one plain product for each group."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from opsuite.errors import require
from opsuite.program.constant import literal
from opsuite.program.edits import axes_of
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import INTEGERS, REAL, Draft, Operation
from opsuite.program.places import NOWHERE, coordinates_of, places_of
from opsuite.program.promises import Device
from opsuite.program.sampling import Sampler
from opsuite.program.step import call, listed
from opsuite.program.streams import Box, Factor, Stream, whole
from opsuite.program.types import Axes, Role, Shape, Type
from opsuite.steps.contraction import Contraction, draw_options, read_options
from opsuite.steps.dot import DotGeneral, contract
from opsuite.steps.products import Labels, Matrices, product_checksum

Mode = Literal["rows", "contracting", "batch"]
Piece = dict[int, int | slice]
"""The part of each labelled axis that belongs to one group."""
_GROUP = 51
_RESULT = 2


@dataclasses.dataclass(frozen=True, kw_only=True)
class RaggedDotGeneral(Contraction):
    """A dot in which one axis is cut into groups, whose sizes are its third operand."""

    lhs_summed: Axes = dataclasses.field(default=(), metadata=axes_of(0))
    rhs_summed: Axes = dataclasses.field(default=(), metadata=axes_of(1))
    lhs_batch: Axes = dataclasses.field(default=(), metadata=axes_of(0))
    rhs_batch: Axes = dataclasses.field(default=(), metadata=axes_of(1))
    ragged: int = dataclasses.field(default=0, metadata=axes_of(0))
    """The axis of the left operand that is cut."""
    group: Axes = dataclasses.field(default=(), metadata=axes_of(1))
    """Where that is a free axis: the axis of the right operand that has one matrix for each group."""
    kind = "ragged_dot"
    reads = ("chlo.ragged_dot",)
    weight = 2

    @property
    def dot(self) -> DotGeneral:
        return DotGeneral.of(((self.lhs_summed, self.rhs_summed), (self.lhs_batch, self.rhs_batch)))

    @property
    def mode(self) -> Mode:
        if self.ragged in self.lhs_summed:
            return "contracting"
        return "batch" if self.ragged in self.lhs_batch else "rows"

    def outer_axes(self, rank: int) -> Axes:
        """The axes of the left operand along which the sizes may differ."""
        free = tuple(axis for axis in range(rank) if axis not in self.lhs_summed + self.lhs_batch)
        axes = self.lhs_batch + {"rows": free, "contracting": self.lhs_summed, "batch": ()}[self.mode]
        return axes[: axes.index(self.ragged)]

    def _labels(self, *ranks: int) -> Labels:
        lhs, rhs, out = self.dot.labels(*ranks)
        for axis in self.group:
            out.remove(rhs[axis])
            rhs[axis] = _GROUP
        return Labels(lhs, rhs, [_GROUP, *out] if self.mode == "contracting" else out)

    def infer(self, *operands: Type) -> Type:
        a, b, sizes = operands
        self.dot.infer(a, b)
        require(0 <= self.ragged < a.rank and sizes.kind in INTEGERS and sizes.rank, "its groups do not fit")
        outer = tuple(a.shape[axis] for axis in self.outer_axes(a.rank))
        require(sizes.shape[:-1] in ((), outer), f"its sizes must have the shape {outer} before their groups")
        free = set(range(b.rank)) - {*self.rhs_summed, *self.rhs_batch}
        matrices = [b.shape[axis] for axis in self.group if axis in free]
        wanted = [sizes.shape[-1]] if self.mode == "rows" else []
        fits = len(self.group) == len(matrices) and matrices == wanted
        require(fits, "only ragged rows have a group axis, with one matrix for each group")
        lhs, rhs, out = self._labels(a.rank, b.rank)
        size = dict(zip(lhs + rhs, a.shape + b.shape)) | {_GROUP: sizes.shape[-1]}
        return Type(tuple(size[label] for label in out), self.result_of(a, b))

    def is_data(self, slot: int) -> bool:
        return slot < 2

    def role(self, slot: int, *operands: Type) -> Role | None:
        length = operands[0].shape[self.ragged]
        return Role("partition", length, strict=True, axis=operands[2].rank - 1) if slot == 2 else None

    def _pieces(self, sizes: np.ndarray, rank: int) -> Iterator[Piece]:
        ends = np.cumsum(sizes, -1)
        outer = self.outer_axes(rank)
        for *place, group in np.argwhere(sizes > 0).tolist():
            end, size = (int(array[*place, group]) for array in (ends, sizes))
            yield {**dict(zip(outer, place)), _GROUP: group, self.ragged: slice(end - size, end)}

    def _product(
        self, labels: Labels, wanted: int, shape: Shape, given: Sequence[np.ndarray], sizes: np.ndarray
    ) -> np.ndarray:
        """Of left operand, right operand and result, the one that is `wanted` from the two that are `given`."""
        total = np.zeros(shape, np.result_type(*given))
        others = labels[:wanted] + labels[wanted + 1 :]
        for piece in self._pieces(sizes, len(labels[0])):
            (a, a_axes), (b, b_axes) = (_part(array, axes, piece) for array, axes in zip(given, others))
            part, axes = _part(total, labels[wanted], piece)
            part += contract(a, a_axes, b, b_axes, axes)
        return total

    def _shape(self, *operands: np.ndarray) -> Shape:
        return self.replace(result_dtype=None).infer(*(Type(x.shape, "int32") for x in operands)).shape

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        a, b, sizes = operands
        return self._product(self._labels(a.ndim, b.ndim), _RESULT, self._shape(*operands), (a, b), sizes)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        labels = self._labels(*(len(shape) if i == slot else x.ndim for i, x in enumerate(operands[:2])))
        return self._product(labels, slot, shape, (operands[1 - slot], operands[slot]), operands[2])

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        """Nothing says what a row or a batch is that lies in no group, nor therefore what derivative it adds."""
        a, b, sizes = (x.value for x in operands)
        left_over = a.shape[self.ragged] - sizes.sum(-1, dtype=float)
        if operands[2].doubtful or (sizes < 0).any() or (left_over < 0).any():
            return True
        if self.mode == "contracting" or not left_over.any():
            return False
        labels = self._labels(a.ndim, b.ndim)[_RESULT if slot is None else slot]
        if self.ragged not in labels:
            return True
        outside = np.ones(self._shape(a, b, sizes) if slot is None else operands[slot].value.shape, bool)
        for piece in self._pieces(sizes, a.ndim):
            _part(outside, labels, piece)[0][...] = False
        return outside

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        # JAX multiplies by every group's matrix, with zeros for the others. What is not finite may so spread anywhere.
        result = super().enclose(at, *operands)
        (a, b, _) = operands
        shared = {"rows": [b], "contracting": [a, b], "batch": []}[self.mode]
        spreads = not (a.finite and b.finite) or any(x.doubtful and np.isinf(x.radius).any() for x in shared)
        return result.opened(~np.isnan(result.value)) if spreads else result

    def _groups_at(self, coordinates: Sequence[np.ndarray], shape: Shape, sizes: np.ndarray) -> np.ndarray:
        """The group of these elements of the left operand. It is the number of groups for one that lies in none."""
        length = shape[self.ragged]
        ends = np.cumsum(sizes.reshape(-1, sizes.shape[-1]), -1)
        outer = self.outer_axes(len(shape))[: sizes.ndim - 1]
        row = places_of([coordinates[axis] for axis in outer], sizes.shape[:-1])
        # With each row of ends raised above the one before, one search serves all.
        raised = ends + np.arange(len(ends))[:, None] * (length + 1)
        found = np.searchsorted(raised.ravel(), row * (length + 1) + coordinates[self.ragged], "right")
        return found - row * ends.shape[1]

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        a, b, given = node.operands
        sizes = sampler.values(given).astype(np.int64)
        labels = self._labels(a.type.rank, b.type.rank)
        at = dict(zip(labels.result, coordinates_of(places, node.type.shape)))
        is_open = np.full(places.shape, (sizes < 0).any() or (sizes.sum(-1) > a.type.shape[self.ragged]).any())
        if self.mode == "contracting":
            groups = at[_GROUP]
        else:
            groups = self._groups_at([at.get(label, places * 0) for label in labels.lhs], a.type.shape, sizes)
            is_open |= groups >= sizes.shape[-1]
            groups = np.clip(groups, 0, sizes.shape[-1] - 1)
        matrices = Matrices.of(sampler, node, places, labels, {_GROUP: groups})
        lhs = matrices.lhs
        if self.mode == "contracting":
            owners = self._groups_at(coordinates_of(lhs, a.type.shape), a.type.shape, sizes)
            lhs = np.where(owners == matrices.batches[_GROUP][:, None, None], lhs, NOWHERE)
        step = self.dot.replace(result_dtype=self.result_dtype, precision=self.precision).of_matrices()
        product = sampler.apply(step, sampler.padded(a, lhs), sampler.at(b, matrices.rhs))
        return sampler.unspecified(sampler.picked(matrices.picks, product), is_open)

    def checksum(self, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        a, b, sizes = operands
        labels = self._labels(len(a.shape), len(b.shape))
        total = 0
        for piece in self._pieces(sizes.read(whole(sizes.shape)), len(a.shape)):
            limits = {
                label: range(part.start, part.stop) if isinstance(part, slice) else range(part, part + 1)
                for label, part in piece.items()
            }
            total += product_checksum(labels, box, weights, a, b, limits)
        return total

    def work(self, result: Type, *operands: Type) -> int:
        return max(result.size, self.products(result, *operands))

    def products(self, result: Type, *operands: Type) -> int:
        groups = max(1, operands[2].shape[-1]) if self.mode == "contracting" else 1
        return self.dot.work(result, *operands) // groups

    def dimension_numbers(self) -> str:
        ragged = listed([str(self.ragged)])
        group = listed(map(str, self.group))
        return call("lax.RaggedDotDimensionNumbers", self.dot.dimension_numbers, ragged, group)

    def call(self, *operands: str) -> str:
        return call("ops.ragged_dot_general", *operands, self.dimension_numbers(), **self.keywords())

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        a: Any = op.attributes
        (ragged,) = a["lhs_ragged_dimensions"]
        options = read_options(dataclasses.replace(op, operands=op.operands[:2]))
        axes = {
            f"{side}_{name}": a[f"{side}_{role}_dimensions"]
            for side in ("lhs", "rhs")
            for name, role in (("summed", "contracting"), ("batch", "batching"))
        }
        return program.apply(cls(**axes, ragged=ragged, group=a["rhs_group_dimensions"], **options), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        """The last axis is summed. The groups cut either that axis, or the first of a matrix."""
        x = g.operand(REAL, min_rank=1)
        choices = g.choices
        last = x.type.rank - 1
        groups = choices.integer(1, 4)
        matrix = x.type.shape[last], g.size()
        if last and choices.chance(65):
            step = cls(lhs_summed=(last,), rhs_summed=(1,), group=(0,), **draw_options(g, x))
            other = g.like(x.type.with_shape((groups, *matrix)))
        else:
            step = cls(lhs_summed=(last,), rhs_summed=(0,), ragged=last, **draw_options(g, x))
            other = g.like(x.type.with_shape(matrix))
        length = x.type.shape[step.ragged]
        if choices.chance(70):
            sizes = g.index((groups,), length // groups + 1, "int32", plain=True)
        else:
            cuts = sorted(choices.integer(0, length) for _ in range(groups - 1))
            sizes = literal(g.program, np.diff([0, *cuts, length]), Type((groups,), "int32"))
        return g.apply(step, x, other, sizes)


def _part(array: np.ndarray, labels: list[int], piece: Piece) -> tuple[np.ndarray, list[int]]:
    """A view of one group's part of an array, and the labels of the axes that it still has."""
    view = array[*(piece.get(label, slice(None)) for label in labels), ...]
    return view, [label for label in labels if not isinstance(piece.get(label), int)]
