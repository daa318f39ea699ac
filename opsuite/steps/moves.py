"""Steps that copy elements to places that are known while compiling."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np

from opsuite.errors import at_least, require
from opsuite.program.constant import full
from opsuite.program.dtypes import DTYPES, wrap
from opsuite.program.edits import DTYPE, LINKED, SIZE, along, axes_of
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Adjoint, Move
from opsuite.program.outside import REAL, Draft, Operation
from opsuite.program.places import NOWHERE, coordinates_of, places_of, places_within
from opsuite.program.records import changed, replaced
from opsuite.program.sampling import Sampler
from opsuite.program.step import KINDS, Step, call, dtype_source, listed, type_of
from opsuite.program.types import Axes, Shape, Type
from opsuite.steps.arithmetic import Subtract, Unchanged


def check_axes(axes: Sequence[int], rank: int) -> None:
    require(len(set(axes) & set(range(rank))) == len(axes), f"{tuple(axes)} must be distinct axes below {rank}")


@dataclasses.dataclass(frozen=True)
class Transpose(Move):
    """Result axis `i` is operand axis `order[i]`."""

    order: Axes = dataclasses.field(metadata=axes_of(0))
    kind = "transpose"
    weight = 9
    inverses = ("reshape", "reduce", "dot_general")
    is_strided = True

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        require(sorted(self.order) == list(range(x.rank)), f"{self.order} must order the axes of {x}")
        return x.with_shape(x.shape[axis] for axis in self.order)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0].transpose(self.order)

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        coordinates = coordinates_of(places, result.shape)
        return [places_of([coordinates[self.order.index(axis)] for axis in range(result.rank)], operands[0].shape)]

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        coordinates = coordinates_of(places, node.type.shape)
        copies = places_of([coordinates[axis] for axis in self.order], node.operands[0].type.shape)
        return summed_copies(sampler, node, np.broadcast_to(copies, places.shape)[..., None])

    def call(self, *operands: str) -> str:
        return call("lax.transpose", *operands, self.order)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.attributes["permutation"]), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=2)
        order = g.choices.shuffled(range(x.type.rank))
        return g.apply(cls(order[::-1] if list(order) == sorted(order) else order), x)


@dataclasses.dataclass(frozen=True)
class Reshape(Move):
    """The same elements, in row-major order, in another shape."""

    shape: Shape = dataclasses.field(metadata=LINKED | along(-1))
    kind = "reshape"
    weight = 10
    inverses = ("transpose", "slice", "reduce", "broadcast_in_dim", "concatenate")

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        require(x.size == math.prod(self.shape) and min(self.shape, default=0) >= 0, f"{x} has no shape {self.shape}")
        return x.with_shape(self.shape)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0].reshape(self.shape)

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        return [places]

    @property
    def keeps_places(self) -> bool:
        return True

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        return summed_copies(sampler, node, places[..., None])

    def call(self, *operands: str) -> str:
        return call("lax.reshape", *operands, self.shape)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        """Each run of axes that was regrouped still is, and keeps as many of its factors as divide it."""
        before = old[0].shape
        after = new[0].shape
        if before == after:
            return self
        ends = {0: 0} | {math.prod(before[:i]): i for i in range(len(before) + 1)} if len(before) == len(after) else {}
        shape = []
        taken = 1
        for axis, size in enumerate(self.shape):
            end = ends.get(math.prod(self.shape[: axis + 1]), len(after) if axis == len(self.shape) - 1 else None)
            upto = next((i for total, i in ends.items() if total >= math.prod(self.shape[: axis + 1])), len(after))
            left = math.prod(after[: upto if end is None else end]) // taken
            shape.append(math.gcd(left, size) if end is None else left)
            taken *= shape[-1]
        return Reshape(tuple(shape))

    def simpler(self) -> Iterator[Self]:
        for axis in range(len(self.shape) - 1):
            a, b = self.shape[axis : axis + 2]
            if min(a, b) > 1:
                yield self.replace(shape=(*self.shape[:axis], 1, a * b, *self.shape[axis + 2 :]))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.results[0].shape), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        choices = g.choices
        shape = list(x.type.shape)
        for _ in range(choices.weighted({1: 5, 2: 4, 3: 1})):
            axis = choices.integer(0, len(shape) - 1)
            how = choices.weighted({"merge": 5, "split": 5, "unit": 2})
            factors = [n for n in range(2, min(shape[axis], 130)) if shape[axis] % n == 0]
            if how == "split" and factors:
                shape[axis : axis + 1] = (factor := choices.pick(factors)), shape[axis] // factor
            elif how != "unit" and len(shape) > 1:
                axis = min(axis, len(shape) - 2)
                shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
            else:
                shape.insert(choices.integer(0, len(shape)), 1)
        require(tuple(shape) != x.type.shape, "no change")
        return g.apply(cls(tuple(shape)), x)


@dataclasses.dataclass(frozen=True)
class Slice(Move):
    """Drops `low` and `high` elements at the ends of some axes, and keeps every `stride`-th of the rest."""

    cuts: tuple[tuple[int, int, int], ...] = dataclasses.field(metadata=LINKED | along(0))
    """For each axis: low, high and stride."""
    kind = "slice"
    weight = 10
    inverses = ("concatenate", "pad", "reshape", "dynamic_update_slice")
    traits = {"strided_slice": "A slice has a stride."}
    is_strided = True

    @classmethod
    def along(cls, type: Type, axis: int, start: int, stop: int, stride: int = 1) -> Self:
        return cls(replaced(((0, 0, 1),) * type.rank, axis, (start, type.shape[axis] - stop, stride)))

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        fits = all(0 <= low <= n - high <= n and by > 0 for n, (low, high, by) in zip(x.shape, self.cuts, strict=True))
        require(fits, f"{self.cuts} leave {x}")
        return x.with_shape(len(range(low, n - high, by)) for n, (low, high, by) in zip(x.shape, self.cuts))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0][(*(slice(low, -high or None, by) for low, high, by in self.cuts), ...)]

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        coordinates = coordinates_of(places, result.shape)
        return [places_of([low + at * by for at, (low, _, by) in zip(coordinates, self.cuts)], operands[0].shape)]

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        coordinates = []
        for at, (low, _, by) in zip(coordinates_of(places, node.type.shape), self.cuts):
            coordinates.append(np.where((at - low) % by == 0, (at - low) // by, NOWHERE))
        copies = places_within(coordinates, node.operands[0].type.shape)
        return summed_copies(sampler, node, np.broadcast_to(copies, places.shape)[..., None])

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return ["strided_slice"] if any(by > 1 for _, _, by in self.cuts) else []

    def call(self, *operands: str) -> str:
        spans = [(low, n - high, by) for n, (low, high, by) in zip(type_of(operands[0]).shape, self.cuts)]
        cut = [axis for axis, item in enumerate(self.cuts) if item != (0, 0, 1)] or [0]
        if len(cut) == 1 and spans:
            return call("lax.slice_in_dim", *operands, *spans[cut[0]], axis=cut[0])
        return call("lax.slice", *operands, *(tuple(span[i] for span in spans) for i in range(3)))

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        cuts = []
        for size, (low, high, by) in zip(new[0].shape, self.cuts, strict=True):
            while low + high >= size and low + high:
                low, high = (low - 1, high) if low > high else (low, high - 1)
            cuts.append((low, high, by))
        return self if old == new else Slice(tuple(cuts))

    def simpler(self) -> Iterator[Self]:
        return (self.replace(cuts=cuts) for cuts in _plainer(self.cuts, (0, 0, 1)))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        (x,) = op.operands
        starts = op.attributes["start_indices"]
        limits = op.attributes["limit_indices"]
        highs = (size - limit for size, limit in zip(x.type.shape, limits))
        return program.apply(cls(tuple(zip(starts, highs, op.attributes["strides"]))), x)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        choices = g.choices
        cuts = [(0, 0, 1)] * x.type.rank
        for axis in g.axes(x):
            spare = x.type.shape[axis] - 1
            low = choices.pick((0, min(1, spare), choices.integer(0, spare)))
            high = choices.pick((min(1, spare - low), 0, choices.integer(0, spare - low)))
            cuts[axis] = low, high, choices.weighted({1: 7, 2: 3, 3: 1})
        require(set(cuts) != {(0, 0, 1)}, "no change")
        return g.apply(cls(tuple(cuts)), x)


def _plainer(
    items: tuple[tuple[int, int, int], ...], plain: tuple[int, int, int]
) -> Iterator[tuple[tuple[int, ...], ...]]:
    """Each with one axis plain, or one number nearer to that."""
    for axis, item in enumerate(items):
        nearer = (
            (i, n)
            for i, (old, to) in enumerate(zip(item, plain))
            for n in (to, (old + to) // 2, old + (to > old) - (to < old))
        )
        for new in dict.fromkeys([plain, *(replaced(item, i, n) for i, n in nearer)]):
            if new != item:
                yield replaced(items, axis, new)


@dataclasses.dataclass(frozen=True)
class Pad(Move):
    """Pads its first operand with its second, a scalar. Negative padding cuts."""

    config: tuple[tuple[int, int, int], ...] = dataclasses.field(metadata=LINKED | along(0))
    """For each axis: low, high and interior."""
    kind = "pad"
    weight = 8
    inverses = ("slice", "reduce_window", "convolution", "add", "reduce")
    traits = {"negative_pad": "A pad is negative.", "interior_pad": "A pad puts elements between its operand's."}

    def _shape(self, shape: Shape) -> Shape:
        return tuple(lo + hi + n + max(n - 1, 0) * gap for n, (lo, hi, gap) in zip(shape, self.config, strict=True))

    def infer(self, *operands: Type) -> Type:
        x, value = operands
        require(value == x.with_shape(()) and all(gap >= 0 for _, _, gap in self.config), "it pads with a scalar")
        require(min(self._shape(x.shape), default=0) >= 0, f"{self.config} removes more than all of {x}")
        return x.with_shape(self._shape(x.shape))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        array, value = operands
        result = np.full(self._shape(array.shape), value, np.result_type(array, value))
        places = [lo + np.arange(n) * (gap + 1) for n, (lo, _, gap) in zip(array.shape, self.config)]
        kept = [(place >= 0) & (place < n) for place, n in zip(places, result.shape)]
        result[np.ix_(*(place[keep] for place, keep in zip(places, kept)))] = array[np.ix_(*kept)]
        return result

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        coordinates = []
        for at, (low, _, gap) in zip(coordinates_of(places, result.shape), self.config):
            coordinates.append(np.where((at - low) % (gap + 1) == 0, (at - low) // (gap + 1), NOWHERE))
        inside = places_within(coordinates, operands[0].shape)
        return [inside, np.where(inside == NOWHERE, 0, NOWHERE)]

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        if slot == 0:
            return super().cotangent(program, node, slot, cotangent)
        # JAX takes what fell on the operand from the sum of all, and so rounds as these larger sums do.
        parts = cotangent, super().cotangent(program, node, 0, cotangent)
        total = KINDS["reduce"](tuple(range(node.type.rank)))  # type: ignore[call-arg]
        return program.apply(Subtract(), *(program.apply(total, part) for part in parts if part))

    def traits_of(self, *operands: Type) -> Iterable[str]:
        traits = []
        if any(min(low, high) < 0 for low, high, _ in self.config):
            traits.append("negative_pad")
        if any(gap for _, _, gap in self.config):
            traits.append("interior_pad")
        return traits

    def call(self, *operands: str) -> str:
        return call("lax.pad", *operands, self.config)

    def simpler(self) -> Iterator[Self]:
        return (self.replace(config=config) for config in _plainer(self.config, (0, 0, 0)))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        parts = (op.attributes[name] for name in ("edge_padding_low", "edge_padding_high", "interior_padding"))
        return program.apply(cls(tuple(zip(*parts))), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        choices = g.choices
        ends = {0: 5, 1: 6, 2: 3, 3: 2, 5: 1, -1: 3, -2: 1}
        config = [(0, 0, 0)] * x.type.rank
        for axis in g.axes(x):
            config[axis] = choices.weighted(ends), choices.weighted(ends), choices.weighted({0: 7, 1: 3, 2: 1})
        scalar = x.type.with_shape(())
        return g.apply(cls(tuple(config)), x, g.like(scalar) if choices.chance(55) else full(g.program, 0, scalar))


@dataclasses.dataclass(frozen=True)
class Reverse(Move):
    """Some axes backwards."""

    axes: Axes = dataclasses.field(metadata=axes_of(0))
    kind = "reverse"
    weight = 6
    inverses = ("slice", "pad", "reshape", "cumulative")
    is_strided = True

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        check_axes(self.axes, x.rank)
        return x

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.flip(operands[0], self.axes)

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        coordinates = coordinates_of(places, result.shape)
        for axis in self.axes:
            coordinates[axis] = result.shape[axis] - 1 - coordinates[axis]
        return [places_of(coordinates, result.shape)]

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        (copies,) = self.origins(places, node.type, node.type)
        return summed_copies(sampler, node, np.broadcast_to(copies, places.shape)[..., None])

    def call(self, *operands: str) -> str:
        return call("lax.rev", *operands, self.axes)

    def simpler(self) -> Iterator[Self]:
        return (self.replace(axes=(axis,)) for axis in self.axes if self.axes[1:])

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.attributes["dimensions"]), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        return g.apply(cls(g.axes(x)), x)


@dataclasses.dataclass(frozen=True)
class Concatenate(Move):
    """Its operands, end to end along one axis."""

    axis: int = dataclasses.field(metadata=axes_of(0))
    kind = "concatenate"
    weight = 9
    inverses = ("slice", "reshape", "dynamic_slice", "reduce")
    variadic = True

    def infer(self, *operands: Type) -> Type:
        check_axes([self.axis], operands[0].rank)
        require(len({(x.rank, x.without(self.axis)) for x in operands}) == 1, "its operands must agree")
        return operands[0].with_axis(self.axis, sum(operand.shape[self.axis] for operand in operands))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.concatenate(operands, self.axis)

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        coordinates = coordinates_of(places, result.shape)
        found = []
        for operand in operands:
            found.append(places_within(coordinates, operand.shape))
            coordinates[self.axis] = coordinates[self.axis] - operand.shape[self.axis]
        return found

    def call(self, *operands: str) -> str:
        return call("lax.concatenate", listed(operands), self.axis)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.attributes["dimension"]), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        choices = g.choices
        axis = g.axis(x)
        pieces = [x]
        for _ in range(choices.weighted({1: 7, 2: 3, 4: 1})):
            if isinstance(x.step, Slice) and choices.chance(50):  # As a roll or a reflection does.
                axis = next((a for a, cut in enumerate(x.step.cuts) if cut != (0, 0, 1)), axis)
                size = x.operands[0].type.shape[axis]
                start = choices.pick((0, choices.integer(0, size - 1)))
                stop = choices.pick((size, choices.integer(start + 1, size)))
                pieces.append(g.apply(Slice(replaced(x.step.cuts, axis, (start, size - stop, 1))), *x.operands))
            else:
                pieces.append(g.like(x.type if choices.chance(55) else x.type.with_axis(axis, g.size())))
        return g.apply(cls(axis), *choices.shuffled(pieces))


@dataclasses.dataclass(frozen=True)
class Broadcast(Move):
    """Sends operand axis `i` to result axis `dimensions[i]`, and repeats along what is left."""

    shape: Shape = dataclasses.field(metadata=SIZE | along(-1))
    dimensions: Axes = dataclasses.field(metadata=along(0) | axes_of(-1))
    kind = "broadcast_in_dim"
    weight = 9
    inverses = ("reduce", "slice", "reshape", "transpose", "add", "gather")
    traits = {"permuted": "A broadcast puts its operand's axes in another order."}
    is_strided = True

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        at_least(0, shape=self.shape)
        check_axes(self.dimensions, len(self.shape))
        fits = all(size in (1, self.shape[axis]) for size, axis in zip(x.shape, self.dimensions, strict=True))
        require(fits, f"{x} does not broadcast to {self.shape} along {self.dimensions}")
        return x.with_shape(self.shape)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        in_order = operands[0].transpose([self.dimensions.index(d) for d in sorted(self.dimensions)])
        new_axes = tuple(axis for axis in range(len(self.shape)) if axis not in self.dimensions)
        return np.broadcast_to(np.expand_dims(in_order, new_axes), self.shape)

    def origins(self, places: np.ndarray, result: Type, *operands: Type) -> list[np.ndarray]:
        shape = operands[0].shape
        coordinates = coordinates_of(places, result.shape)
        return [places_of([coordinates[axis] % size for axis, size in zip(self.dimensions, shape)], shape)]

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        along = zip(self.dimensions, coordinates_of(places, node.type.shape), node.type.shape)
        kept = {axis: at for axis, at, size in along if size == self.shape[axis]}
        starts = places_of([kept.get(axis, 0) for axis in range(len(self.shape))], self.shape)
        spread = sampler.offsets(self.shape, [axis for axis in range(len(self.shape)) if axis not in kept], places.size)
        return summed_copies(sampler, node, np.broadcast_to(starts, places.shape)[..., None] + spread)

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return ["permuted"] if list(self.dimensions) != sorted(self.dimensions) else []

    def call(self, *operands: str) -> str:
        return call("lax.broadcast_in_dim", *operands, self.shape, self.dimensions)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        kept = {axis: size for axis, was, size in zip(self.dimensions, old[0].shape, new[0].shape) if was != 1}
        return self.replace(shape=tuple(kept.get(axis, size) for axis, size in enumerate(self.shape)))

    def simpler(self) -> Iterator[Self]:
        for axis, size in enumerate(self.shape):
            for smaller in (1, 2, size // 2, size - 1):
                yield from changed(self, shape=replaced(self.shape, axis, smaller)) if 0 < smaller < size else ()

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        (x,) = op.operands
        dimensions = op.attributes["broadcast_dimensions"]
        return program.apply(cls(op.results[0].shape, dimensions), x)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand()
        choices = g.choices
        axes = [(g.size() if size == 1 and choices.chance(60) else size, i) for i, size in enumerate(x.type.shape)]
        axes = list(choices.shuffled(axes)) if choices.chance(6) else axes
        for _ in range(choices.weighted({1: 8, 2: 2, 0: int(1 in x.type.shape)})):
            axes.insert(choices.integer(0, len(axes)), (g.size(), -1))
        order = [i for _, i in axes]
        return g.apply(cls(tuple(size for size, _ in axes), tuple(map(order.index, range(x.type.rank)))), x)


@dataclasses.dataclass(frozen=True)
class Iota(Step):
    """Each element is its own index along one axis."""

    shape: Shape = dataclasses.field(metadata=SIZE | along(-1))
    axis: int = dataclasses.field(default=0, metadata=axes_of(-1))
    dtype: str = dataclasses.field(default="int32", metadata=DTYPE)
    kind = "iota"
    weight = 3
    inverses = ("compare", "add", "gather", "reshape", "slice")

    def infer(self, *operands: Type) -> Type:
        at_least(0, shape=self.shape)
        check_axes([self.axis], len(self.shape))
        require(not operands and self.dtype != "bool", "it has no operand, and counts in numbers")
        return Type(self.shape, self.dtype)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return self._counted(np.arange(self.shape[self.axis])).moved(Broadcast(self.shape, (self.axis,)).evaluate)

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        return sampler.enclosed(self._counted(np.asarray(coordinates_of(places, self.shape)[self.axis])))

    def _counted(self, index: np.ndarray) -> Enclosure:
        dtype = DTYPES[self.dtype]
        if dtype.format:
            result = Enclosure(index.astype(complex if dtype.kind == "complex" else float), self.dtype)
            rounds = index > 2**dtype.format.digits
            result = result.widened(rounds * index * 2 * dtype.format.roundoff) if rounds.any() else result
        else:
            result = Enclosure(wrap(index, self.dtype), self.dtype)
        return result.opened(index > dtype.greatest)

    def call(self, *operands: str) -> str:
        return call("lax.broadcasted_iota", dtype_source(self.dtype), self.shape, self.axis)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.results[0].shape, op.attributes["iota_dimension"], op.results[0].dtype))

    @classmethod
    def draw(cls, g: Draft) -> Node:
        shape = tuple(g.size() for _ in range(g.choices.integer(1, 3)))
        return g.apply(cls(shape, g.choices.integer(0, len(shape) - 1), g.dtype(REAL)))


class Barrier(Unchanged):
    """Its operand, which the compiler may not look through."""

    kind = "optimization_barrier"
    function = "optimization_barrier"
    weight = 1

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        return [program.apply(cls(), operand) for operand in op.operands]


def summed_copies(sampler: Sampler, node: Node, copies: np.ndarray) -> Node:
    """A sample of an adjoint that sums its cotangent over the places along the last axis of `copies`."""
    shape = copies.shape[:-1]
    step = Adjoint(Broadcast(copies.shape, tuple(range(len(shape)))), 0, node.type.with_shape(shape))
    return sampler.apply(step, sampler.padded(node.operands[0], copies))


def sliced(program: Program, node: Node, axis: int, start: int, stop: int, stride: int = 1) -> Node:
    return program.apply(Slice.along(node.type, axis, start, stop, stride), node)


def reshaped(program: Program, node: Node, shape: Shape) -> Node:
    return node if node.type.shape == shape else program.apply(Reshape(shape), node)


def spread_to(program: Program, node: Node, shape: Shape) -> Node:
    """The node, or if it is a scalar its value in every element."""
    return node if node.type.shape == shape else program.apply(Broadcast(shape, ()), node)


def unstacked(program: Program, node: Node, axis: int, index: int) -> Node:
    return program.apply(Reshape(node.type.without(axis).shape), sliced(program, node, axis, index, index + 1))


def stacked(program: Program, nodes: Sequence[Node], axis: int) -> Node:
    shape = nodes[0].type.with_new_axis(axis, 1).shape
    step = Broadcast(shape, tuple(i for i in range(len(shape)) if i != axis))
    return program.apply(Concatenate(axis), *(program.apply(step, node) for node in nodes))
