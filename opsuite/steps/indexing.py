"""Gather and scatter. The last axis of the indices holds one start for each axis in `indexed`."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from opsuite.errors import require
from opsuite.program.block import Block, Instruction
from opsuite.program.constant import full
from opsuite.program.dtypes import DTYPES
from opsuite.program.edits import LINKED, SIZE, along, axes_of
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Move
from opsuite.program.outside import ANY, INTEGERS, NUMBERS, Draft, Operation
from opsuite.program.promises import Device
from opsuite.program.refitting import refitted_block
from opsuite.program.step import Step, call, type_of
from opsuite.program.types import Axes, Order, Role, Shape, Type
from opsuite.steps.arithmetic import Negate, Subtract
from opsuite.steps.combining import Combining, combiner_of
from opsuite.steps.comparisons import Select
from opsuite.steps.moves import Transpose, check_axes, reshaped
from opsuite.steps.reductions import draw_combiner, on_elements
from opsuite.steps.terms import Term

_SCATTERS = {"add": "scatter_add", "multiply": "scatter_mul", "maximum": "scatter_max", "minimum": "scatter_min"}
_MOST_TURNS = 64
_MODES = {"clip": "clamped", "fill": "dropped, or filled in", "promise_in_bounds": "promised not to occur"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Indexing(Step):
    """Windows of a first operand, at the starts in a second. The `pieces` are a gather's result, or the updates."""

    indexed: Axes = dataclasses.field(metadata=axes_of(0))
    collapsed: Axes = dataclasses.field(default=(), metadata=axes_of(0))
    """Axes of the operand along which a window has one element, and the pieces no axis."""
    window_axes: Axes = dataclasses.field(default=(), metadata=axes_of(-1))
    """The axes of the pieces that run along a window. Their others are those of the indices."""
    operand_batch: Axes = dataclasses.field(default=(), metadata=axes_of(0))
    index_batch: Axes = dataclasses.field(default=(), metadata=axes_of(1))
    mode: Literal["clip", "fill", "promise_in_bounds"] = "clip"
    order: Order | None = None
    """What the program promises of its indices."""

    def is_data(self, slot: int) -> bool:
        return slot != 1

    @property
    def is_sorted(self) -> bool:
        return self.order in ("sorted", "increasing")

    @property
    def is_distinct(self) -> bool:
        return self.order in ("distinct", "increasing")

    def kept(self, rank: int) -> list[int]:
        return [axis for axis in range(rank) if axis not in (*self.collapsed, *self.operand_batch)]

    @property
    def indexing(self) -> dict[str, Any]:
        """The fields that a gather and a scatter share."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(Indexing)}

    def window(self, *shapes: Shape) -> Shape:
        """Its size along every axis of the operand."""
        sizes = dict(zip(self.kept(len(shapes[0])), (shapes[2][axis] for axis in self.window_axes), strict=True))
        return tuple(sizes.get(axis, 1) for axis in range(len(shapes[0])))

    def pieces(self, x: Type, indices: Type, window: Shape) -> Type:
        require(indices.kind in INTEGERS and indices.shape[-1:] == (len(self.indexed),), "its indices do not fit")
        check_axes((*self.indexed, *self.operand_batch), x.rank)
        check_axes((*self.collapsed, *self.operand_batch), x.rank)
        check_axes(self.index_batch, indices.rank - 1)
        check_axes(self.window_axes, indices.rank - 1 + len(kept := self.kept(x.rank)))
        ordered = all(list(axes) == sorted(axes) for axes in (self.window_axes, self.collapsed, self.operand_batch))
        paired = [x.shape[axis] for axis in self.operand_batch] == [indices.shape[axis] for axis in self.index_batch]
        fits = all(
            n == 1 <= size or (axis in kept and 0 <= n <= size)
            for axis, (n, size) in enumerate(zip(window, x.shape, strict=True))
        )
        require(ordered and paired and fits, "its dimension numbers do not fit")
        require(max(x.shape, default=0) <= DTYPES[indices.dtype].greatest, "its indices' type is too narrow")
        shape = list(indices.shape[:-1])
        for place, axis in zip(self.window_axes, kept, strict=True):
            shape.insert(place, window[axis])
        return x.with_shape(shape)

    def places(self, *operands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each element of the pieces: its flat place once clamped, and whether its window lay inside."""
        shape = operands[0].shape
        indices = operands[1]
        window = self.window(*(x.shape for x in operands))
        strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)
        starts = (np.minimum(indices, 2**62) if indices.dtype.kind == "u" else indices).astype(np.int64)
        clamped = np.clip(starts, 0, np.array([shape[axis] - window[axis] for axis in self.indexed], np.int64))
        first = clamped @ strides[list(self.indexed)]
        inside = (clamped == starts).all(-1)
        for axis, paired in zip(self.operand_batch, self.index_batch):
            first = first + np.indices(first.shape, sparse=True)[paired] * strides[axis]
        kept = self.kept(len(shape))
        offsets = np.asarray(sum(np.ix_(*(np.arange(window[axis]) * strides[axis] for axis in kept))), np.int64)
        places = np.add.outer(first, offsets)
        last = range(-len(kept), 0)
        inside = np.broadcast_to(np.expand_dims(inside, tuple(last)), places.shape)
        return np.moveaxis(places, last, self.window_axes), np.moveaxis(inside, last, self.window_axes)

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        """All of it, if the program breaks its promises about the indices."""
        return operands[1].doubtful or not self._keeps_promises(*(x.numbers for x in operands))

    def _keeps_promises(self, *operands: np.ndarray) -> bool:
        if not self.order and self.mode != "promise_in_bounds":
            return True
        places, inside = self.places(*operands)
        if self.mode == "promise_in_bounds" and not inside.all():
            return False
        used = places[inside] if self.mode == "fill" else places
        if self.is_distinct and len(np.unique(used)) < used.size:
            return False
        return not self.is_sorted or self._in_order(operands[1])

    def _in_order(self, indices: np.ndarray) -> bool:
        """Within each batch, which is what `vmap` makes of a promise."""
        if not indices.size:
            return True
        batches = math.prod(indices.shape[axis] for axis in self.index_batch)
        indices = np.moveaxis(indices, self.index_batch, range(len(self.index_batch)))
        return all(starts == sorted(starts) for starts in indices.reshape(batches, -1, len(self.indexed)).tolist())

    def disputed(self, device: Device, *operands: Enclosure) -> np.ndarray:
        """The elements of the first operand that a scatter may write from a window partly out of range."""
        shape = operands[0].value.shape
        covered = np.zeros(shape, bool)
        if self.mode != "fill" or device.assumptions.scatter == "window":
            return covered
        window = self.window(*(x.value.shape for x in operands))
        indices = operands[1].numbers
        lengths = np.array([window[axis] for axis in self.indexed])
        sizes = np.array([shape[axis] for axis in self.indexed])
        touches = ((indices > -lengths) & (indices < sizes)).all(-1)
        sticks_out = ((indices < 0) | (indices > sizes - lengths)).any(-1)
        for place in np.argwhere(touches & sticks_out).tolist():
            starts = dict(zip(self.indexed, indices[tuple(place)].tolist()))
            starts.update(zip(self.operand_batch, (place[axis] for axis in self.index_batch)))
            corner = [starts.get(axis, 0) for axis in range(len(shape))]
            covered[tuple(slice(max(start, 0), start + length) for start, length in zip(corner, window))] = True
        return covered

    def role(self, slot: int, *operands: Type) -> Role | None:
        if slot != 1 or not self.indexed:
            return None
        shape = operands[0].shape
        window = self.window(*(x.shape for x in operands))
        extent = min(shape[axis] - window[axis] for axis in self.indexed) + 1
        return Role("index", extent, self.mode == "promise_in_bounds" or bool(self.order), self.order)

    def work(self, result: Type, *operands: Type) -> int:
        return 4 * max(result.size, operands[-1].size)

    def traits_of(self, *operands: Type) -> Iterable[str]:
        yield f"index_mode_{self.mode}"
        if self.operand_batch:
            yield "batched_indexing"
        if self.order:
            yield "ordered_indices"

    def arguments(self, numbers: str) -> tuple[str, dict[str, object]]:
        """The source of the dimension numbers, and of the keywords."""
        batch = (self.operand_batch, self.index_batch) if self.operand_batch else ()
        keywords: dict[str, object] = {
            "mode": repr(self.mode),
            "indices_are_sorted": self.is_sorted or None,
            "unique_indices": self.is_distinct or None,
        }
        return call(numbers, self.window_axes, self.collapsed, self.indexed, *batch), keywords


_TRAITS = {
    f"index_mode_{mode}": f"In a gather or scatter, indices out of range are {how}." for mode, how in _MODES.items()
}
_TRAITS["batched_indexing"] = "A gather or scatter has batch axes."
_TRAITS["ordered_indices"] = "A gather or scatter promises that its indices are sorted or distinct."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gather(Indexing, Move):
    """Windows of an array, at starts that another gives. Where it fills in, it does so with zeros."""

    sizes: Shape = dataclasses.field(metadata=SIZE | along(0))
    kind = "gather"
    weight = 11
    traits = _TRAITS
    inverses = ("scatter", "reduce", "reshape", "transpose")

    def window(self, *shapes: Shape) -> Shape:
        return self.sizes

    def infer(self, *operands: Type) -> Type:
        x, indices = operands
        return self.pieces(x, indices, self.sizes)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        places, inside = self.places(*operands)
        picked = operands[0].ravel()[places]
        return np.where(inside, picked, 0) if self.mode == "fill" else picked

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        broken = super().unspecified(device, slot, *operands)
        if slot == 0:  # The cotangent is scattered.
            return broken | self.disputed(device, *operands)
        return broken

    def call(self, *operands: str) -> str:
        numbers, keywords = self.arguments("lax.GatherDimensionNumbers")
        return call(
            "lax.gather", *operands, numbers, self.sizes, **keywords, fill_value=0 if self.mode == "fill" else None
        )

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return self.replace(sizes=tuple(map(min, self.sizes, new[0].shape)))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        a = op.attributes
        indices, batch = _vectors_last(program, op.operands[1], a["index_vector_dim"], a["start_indices_batching_dims"])
        step = cls(
            indexed=a["start_index_map"],
            collapsed=a["collapsed_slice_dims"],
            window_axes=a["offset_dims"],
            operand_batch=a["operand_batching_dims"],
            index_batch=batch,
            sizes=a["slice_sizes"],
            order=_promised_order(op, indices),
        )
        return program.apply(step, op.operands[0], indices)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        step, indices = _draw_gather(g, x)
        return g.apply(step, x, indices)


def _promised_order(op: Operation, indices: Node) -> Order | None:
    """A single start keeps any promise, and so is free to lie out of range."""
    if math.prod(indices.type.shape[:-1]) <= 1:
        return None
    if op.attributes.get("unique_indices"):
        return "increasing" if op.attributes.get("indices_are_sorted") else "distinct"
    return "sorted" if op.attributes.get("indices_are_sorted") else None


def _vectors_last(program: Program, indices: Node, axis: int, batch: Axes) -> tuple[Node, Axes]:
    """The indices with their vectors along the last axis, and where their `batch` axes then lie."""
    rank = indices.type.rank
    if axis >= rank - 1:
        shape = (*indices.type.shape, 1) if axis == rank else indices.type.shape
        return reshaped(program, indices, shape), batch
    order = (*(i for i in range(rank) if i != axis), axis)
    return program.apply(Transpose(order), indices), tuple(map(order.index, batch))


def _draw_gather(g: Draft, x: Node) -> tuple[Gather, Node]:
    choices = g.choices
    shape = x.type.shape
    indexed = choices.shuffled(g.axes(x))
    batch = tuple(axis for axis in range(len(shape)) if axis not in indexed and choices.chance(25))
    whole = [axis not in indexed and not choices.chance(25) for axis in range(len(shape))]

    def slice_size(axis: int) -> int:
        if axis in batch:
            return 1
        if whole[axis]:
            return shape[axis]
        return choices.weighted({1: 6, choices.integer(1, shape[axis]): 4})

    sizes = tuple(slice_size(axis) for axis in range(len(shape)))
    collapsed = tuple(
        axis for axis, size in enumerate(sizes) if size == 1 and axis not in batch and not choices.chance(30)
    )
    outer = [(g.size(), -1) for _ in range(choices.weighted({1: 12, 0: 2, 2: 4}))]
    outer = list(choices.shuffled(outer + [(shape[axis], axis) for axis in batch]))
    kept = len(shape) - len(collapsed) - len(batch)
    slots = range(len(outer) + kept)
    plain = slots[len(outer) :] if choices.chance(50) else slots[:kept]
    extent = min(shape[axis] - sizes[axis] for axis in indexed) + 1
    simple = len(outer) == len(indexed) == 1 and not batch
    step = Gather(
        indexed=indexed,
        collapsed=collapsed,
        window_axes=tuple(sorted(choices.shuffled(slots)[:kept]) if choices.chance(30) else plain),
        operand_batch=batch,
        index_batch=tuple([axis for _, axis in outer].index(axis) for axis in batch),
        mode=choices.weighted({"clip": 4, "fill": 4, "promise_in_bounds": 2}),
        order=choices.pick(("sorted", "distinct")) if simple and outer[0][0] <= extent and choices.chance(25) else None,
        sizes=sizes,
    )
    plain_input = bool(step.order) or step.mode == "promise_in_bounds"
    return step, g.index((*(size for size, _ in outer), len(indexed)), extent, g.index_dtype(), plain_input)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scattering(Indexing):
    window_axes: Axes = dataclasses.field(default=(), metadata=axes_of(2))

    def infer(self, *operands: Type) -> Type:
        x, indices, updates = operands
        window = self.window(*(operand.shape for operand in operands))
        require(self.pieces(x, indices, window) == updates, "its updates do not fit")
        return x

    def landed(self, *operands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flat places of the updates that are not dropped, and which those are."""
        places, inside = self.places(*operands)
        kept = inside | (self.mode == "clip")
        return places[kept], kept

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        broken = super().unspecified(device, slot, *operands)
        if slot is None:
            return broken | self.disputed(device, *operands)
        return broken

    def _call(self, function: str, operands: Sequence[str], **more: object) -> str:
        numbers, keywords = self.arguments("lax.ScatterDimensionNumbers")
        return call(f"lax.{function}", *operands, numbers, **keywords, **more)

    @classmethod
    def _draw(cls, g: Draft, kinds: Sequence[str]) -> tuple[dict[str, object], list[Node]]:
        x = g.operand(kinds, min_rank=1)
        if isinstance(x.step, Gather) and g.choices.chance(70):  # The pieces go back where they came from.
            gather = x.step
            operands = [g.like(x.operands[0].type), x.operands[1], x]
        else:
            gather, indices = _draw_gather(g, x)
            operands = [x, indices, g.like(gather.infer(x.type, indices.type))]
        return gather.indexing, operands


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scatter(Scattering, Move):
    """Its first operand, with windows overwritten. Which of several updates to one element wins is left open."""

    kind = "scatter"
    weight = 6
    traits = _TRAITS
    inverses = ("gather", "slice")

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        (places, kept) = self.landed(*operands)
        (x, _, updates) = operands
        result = x.astype(np.result_type(x, updates)).ravel()
        result[places] = updates[kept]
        return result.reshape(x.shape)

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        arrays = [x.numbers for x in operands]
        places, kept = self.landed(*arrays)
        contested = np.bincount(places, minlength=arrays[0].size) > 1
        left_open = super().unspecified(device, slot, *operands)
        if slot is None:
            return left_open | contested.reshape(arrays[0].shape)
        # JAX finds out what was overwritten by scattering again.
        disputed = self.disputed(device, *operands)
        if slot == 0:
            return left_open | disputed
        return left_open | kept & (contested | disputed.ravel())[self.places(*arrays)[0]]

    def call(self, *operands: str) -> str:
        return self._call("scatter", operands)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        require(len(op.operands) == 3, "it scatters several arrays")
        (x, indices, updates) = op.operands
        a = op.attributes
        (region,) = op.regions
        indices, batch = _vectors_last(program, indices, a["index_vector_dim"], a["scatter_indices_batching_dims"])
        fields = {
            "indexed": a["scattered_dims_to_operand_dims"],
            "collapsed": a["inserted_window_dims"],
            "window_axes": a["update_window_dims"],
            "operand_batch": a["input_batching_dims"],
            "index_batch": batch,
            "mode": "fill",
            "order": _promised_order(op, indices),
        }
        if region.results == (region.inputs[1].name,):
            return program.apply(cls(**fields), x, indices, updates)
        if region.steps == (Instruction(Subtract(), tuple(each.name for each in region.inputs)),):
            return program.apply(ScatterCombine(**fields), x, indices, program.apply(Negate(), updates))
        if region.program.arguments[1] not in region.program.needed():
            require(not op.captured, "its body uses outer values")
            body = dataclasses.replace(region, inputs=region.inputs[:1])
            return program.apply(ScatterApply(body=body, **fields), x, indices, updates)
        combiner = combiner_of(region)
        combiner = {"or": "maximum", "and": "minimum"}.get(combiner, combiner) if x.type.dtype == "bool" else combiner  # type: ignore[assignment]
        return program.apply(ScatterCombine(combiner=combiner, **fields), x, indices, updates)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        fields, operands = cls._draw(g, ANY)
        return g.apply(cls(**fields), *operands)  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScatterCombine(Scattering, Combining):
    """Its first operand, with windows combined into it."""

    kind = "scatter_combine"
    reads = ()
    weight = 7
    traits = _TRAITS
    inverses = ("gather", "add")

    def infer(self, *operands: Type) -> Type:
        require(self.combiner in _SCATTERS, f"JAX has no scatter by {self.combiner}")
        return super().infer(*operands)

    def combined(self, ufunc: np.ufunc, start: complex, *operands: np.ndarray) -> np.ndarray:
        (places, kept) = self.landed(*operands)
        (x, _, updates) = operands
        result = x.astype(np.result_type(x, updates)).ravel()
        ufunc.at(result, places, updates[kept])
        return result.reshape(x.shape)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        if slot == 0:
            return operands[0]
        places, inside = self.places(operands[2], operands[1], np.broadcast_to(0, shape))
        return np.where(inside | (self.mode == "clip"), operands[2].ravel()[places], 0)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        """Where an element is outdone, JAX takes its tangent away again in one share for each update, which rounds."""
        exact = super().tangent(program, node, slot, tangent)
        if slot or not exact or self.combiner not in ("maximum", "minimum"):
            return exact
        (x, indices, updates) = node.operands
        add = self.replace(combiner="add")
        counts = program.apply(add, full(program, 0, x.type), indices, full(program, 1, updates.type))
        shares = (Term(program, exact) - Term(program, tangent)) / Term(program, counts)("maximum", 1)
        gather = Gather(**self.indexing, sizes=self.window(*(each.shape for each in node.operand_types)))
        return program.apply(add, tangent, indices, program.apply(gather, shares.node, indices))

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return [*Indexing.traits_of(self), *Combining.traits_of(self)]

    def call(self, *operands: str) -> str:
        return self._call(_SCATTERS[self.combiner], operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        fields, operands = cls._draw(g, NUMBERS)
        return g.apply(cls(combiner=draw_combiner(g, operands[0]), **fields), *operands)  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScatterApply(Scattering):
    """Its first operand, with its body run on each element once for each window that holds it, up to 64 times.

    Only the shape of the updates counts.
    """

    body: Block = dataclasses.field(metadata=LINKED)
    kind = "scatter_apply"
    reads = ()
    weight = 2
    traits = _TRAITS

    def infer(self, *operands: Type) -> Type:
        require(on_elements(self.body, operands[:1]).result_types == [operands[0]], "its body must keep the type")
        return super().infer(*operands)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        result = operands[0]
        places, _ = self.landed(*(x.numbers for x in operands))
        counts = np.bincount(places, minlength=at.type.size).reshape(at.type.shape)
        turn = Program()
        is_due = turn.fresh(at.type.with_dtype("bool"))
        x = turn.fresh(at.type)
        turn.outputs = [turn.apply(Select(), is_due, *turn.call(on_elements(self.body, [at.type]).program, x), x)]
        for done in range(min(counts.max(initial=0), _MOST_TURNS)):
            (result,) = at.run(turn, Enclosure.of(counts > done, "bool"), result)
            _ = result.terms  # Or each turn's count would call that of the turn before, past Python's limit.
        return result.opened(self.unspecified(at.walk.device, None, *operands) | (counts > _MOST_TURNS))

    def bodies(self) -> tuple[Block, ...]:
        return (self.body,)

    def work(self, result: Type, *operands: Type) -> int:
        turns = min(math.prod(operands[1].shape[:-1]), _MOST_TURNS)
        return super().work(result, *operands) + turns * result.size * len(self.body.steps)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return self.replace(body=refitted_block(self.body, [new[0].with_shape(())]))

    def call(self, *operands: str) -> str:
        body, x, indices, updates = operands
        return self._call("scatter_apply", [x, indices, f"lambda x: {body}(x)[0]"], update_shape=type_of(updates).shape)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        gather, indices = _draw_gather(g, x)
        element = x.type.with_shape(())
        step = cls(body=g.block([element], [element]), **gather.indexing)
        return g.apply(step, x, indices, full(g.program, 0, gather.infer(x.type, indices.type)))
