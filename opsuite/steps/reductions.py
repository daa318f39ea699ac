"""Reductions along whole axes."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from opsuite.errors import CaseError, require
from opsuite.program.block import Block
from opsuite.program.constant import full
from opsuite.program.dtypes import DTYPES
from opsuite.program.edits import LINKED, axes_of
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation, Site
from opsuite.program.graph import Node, Program, nodes_of
from opsuite.program.linear import Adjoint
from opsuite.program.outside import FLOATS, NUMBERS, ORDERED, Draft, Operation
from opsuite.program.places import coordinates_of, places_of, starts_of, strides_of
from opsuite.program.promises import Device
from opsuite.program.refitting import refitted_block
from opsuite.program.sampling import Sampler
from opsuite.program.step import KINDS, Step, call, dtype_source, listed
from opsuite.program.streams import Box, Factor, Stream, ones, weighted_sum
from opsuite.program.types import Axes, Shape, Type
from opsuite.steps.allowances import wide_ulps
from opsuite.steps.bitwise import And, Not
from opsuite.steps.combining import Combiner, Combining, combiner_of, identity, is_identity
from opsuite.steps.comparisons import Compare, Maximum, Select
from opsuite.steps.moves import Broadcast, Iota, Pad, check_axes, reshaped, spread_to, unstacked
from opsuite.steps.tally import TALLIED, Tally
from opsuite.steps.terms import Term
from opsuite.steps.window import Window, read_windows

_JAX_NAMES = {"add": "sum", "maximum": "max", "minimum": "min", "multiply": "prod"}
_FEW_TAPS = 64
_MOST_TAPPED = 2**26


def draw_combiner(g: Draft, x: Node, bitwise: bool = False) -> Combiner:
    weights: dict[Combiner, int] = {"add": 10, "maximum": 5, "minimum": 3, "multiply": 1}
    if x.type.kind == "complex":
        weights = {"add": 5, "multiply": 1}
    elif bitwise and x.type.kind != "float":
        weights = ({} if x.type.kind == "bool" else weights) | {"or": 2, "and": 2, "xor": 1}
    return g.choices.weighted(weights)


def with_initial(program: Program, result: Node, init: Node, combiner: Combiner) -> Node:
    """StableHLO lets an initial value count any number of times, so only an idempotent reducer may have any."""
    if is_identity(init, combiner):
        return result
    require(combiner in ("maximum", "minimum", "and", "or"), "its initial value is not the reducer's identity")
    return program.apply(KINDS[combiner](), result, spread_to(program, init, result.type.shape))


@dataclasses.dataclass(frozen=True)
class Reduce(Combining):
    """Combines all elements along some axes."""

    axes: Axes = dataclasses.field(metadata=axes_of(0))
    kind = "reduce"
    weight = 14
    inverses = ("broadcast_in_dim", "reshape", "divide")

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        check_axes(self.axes, x.rank)
        self.check(x)
        require(x.dtype != "bool" or self.combiner not in ("add", "multiply"), "cannot sum bool")
        return x.without(*self.axes)

    def combined(self, ufunc: np.ufunc, start: complex, *operands: np.ndarray) -> np.ndarray:
        return ufunc.reduce(operands[0], self.axes, initial=start)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return np.broadcast_to(np.expand_dims(operands[0], self.axes), shape)

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        (x,) = node.operands
        starts = starts_of(places, node.type.shape, x.type.shape, self.axes)
        period = sampler.period(x)
        if period and 4 * period < x.type.size // node.type.size and self.combiner in TALLIED:
            return Tally.of(sampler, x, self.axes, starts, period, self.combiner)
        terms = sampler.offsets(x.type.shape, sorted(self.axes), places.size)
        return sampler.apply(self.replace(axes=(places.ndim,)), sampler.at(x, starts[..., None] + terms))

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        (cotangent,) = node.operands
        kept = [at for axis, at in enumerate(coordinates_of(places, node.type.shape)) if axis not in self.axes]
        spread = sampler.at(cotangent, np.broadcast_to(places_of(kept, cotangent.type.shape), places.shape))
        return sampler.apply(Adjoint(self.replace(axes=()), 0, spread.type), spread)

    def checksum(self, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        if self.combiner != "add":
            return None
        spans = list(box)
        factors = list(weights)
        for axis in sorted(self.axes):
            spans.insert(axis, range(operands[0].shape[axis]))
            factors.insert(axis, ones)
        return weighted_sum(operands[0], tuple(spans), factors)

    def work(self, result: Type, *operands: Type) -> int:
        return max(result.size, operands[0].size)

    def call(self, *operands: str) -> str:
        if self.combiner == "add":
            return call("jnp.sum", *operands, self.axes, dtype=f"{operands[0]}.dtype")
        return call(f"lax.reduce_{_JAX_NAMES.get(self.combiner, self.combiner)}", *operands, self.axes)

    def simpler(self) -> Iterator[Self]:
        yield from (self.replace(axes=(axis,)) for axis in self.axes if self.axes[1:])
        yield from super().simpler()

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node | Sequence[Node]:
        axes = tuple(sorted(op.attributes["dimensions"]))
        (region,) = op.regions
        try:
            if op.results[1:]:
                return read_apart(cls, op, program)
            combiner = combiner_of(region)
        except CaseError:
            require(not op.captured, "its reducer uses outer values")
            return program.apply(Fold(region, axes), *op.operands).results
        x, init = op.operands
        require(x.type.dtype == op.results[0].dtype, "its reducer has another type")
        combiner = {"add": "or", "multiply": "and"}.get(combiner, combiner) if x.type.dtype == "bool" else combiner  # type: ignore[assignment]
        return with_initial(program, program.apply(cls(axes, combiner=combiner), x), init, combiner)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        return g.apply(cls(g.axes(x), combiner=draw_combiner(g, x, bitwise=True)), x)


@dataclasses.dataclass(frozen=True)
class Cumulative(Combining):
    """Combines each element with all before it along one axis."""

    axis: int = dataclasses.field(metadata=axes_of(0))
    reverse: bool = False
    kind = "cumulative"
    reads = ("chlo.scan", "mhlo.scan")
    weight = 5
    inverses = ("slice", "reverse")

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        check_axes([self.axis], x.rank)
        require(self.combiner in _JAX_NAMES and x.kind in NUMBERS, f"JAX has no such step on {x}")
        return x

    def combined(self, ufunc: np.ufunc, start: complex, *operands: np.ndarray) -> np.ndarray:
        flipped = (self.axis,) if self.reverse else ()
        return np.flip(ufunc.accumulate(np.flip(operands[0], flipped), self.axis), flipped)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        return self.replace(reverse=not self.reverse).evaluate(*operands)

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        shape = node.type.shape
        along = coordinates_of(places, shape)[self.axis]
        starts, line = np.unique(places - along * strides_of(shape)[self.axis], return_inverse=True)
        terms = sampler.offsets(shape, [self.axis], starts.size)
        lines = sampler.apply(self.replace(axis=1), sampler.at(node.operands[0], starts[:, None] + terms))
        return sampler.picked(line.reshape(places.shape) * terms.size + along, lines)

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * min(result.shape[self.axis], 32)

    def call(self, *operands: str) -> str:
        return call(f"lax.cum{_JAX_NAMES[self.combiner]}", *operands, self.axis, reverse=self.reverse or None)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        """A scan that carries its own running result, as `cumsum` is on a GPU."""
        (region,) = op.regions
        require(len(op.operands) == 2 and region.results == ("t0", "t0"), "it carries something else than it gives")
        x, init = op.operands
        axis = op.attributes["dimension"]
        step = cls(axis, op.attributes.get("is_reverse", False), combiner=combiner_of(region))
        result = program.apply(step, x)
        if not is_identity(init, step.combiner):
            others = tuple(other for other in range(x.type.rank) if other != axis)
            result = program.apply(KINDS[step.combiner](), result, program.apply(Broadcast(x.type.shape, others), init))
        return result, unstacked(program, result, axis, 0 if step.reverse else x.type.shape[axis] - 1)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(NUMBERS, min_rank=1)
        return g.apply(cls(g.axis(x), g.choices.chance(35), combiner=draw_combiner(g, x)), x)


@dataclasses.dataclass(frozen=True)
class CumulativeLogSumExp(Step):
    """The logarithm of the running sum of the exponentials along one axis."""

    axis: int = dataclasses.field(metadata=axes_of(0))
    reverse: bool = False
    kind = "cumlogsumexp"
    reads = ("stablehlo.reduce_window",)
    weight = 1

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        check_axes([self.axis], x.rank)
        require(x.kind == "float", f"JAX has no such step on {x}")
        return x

    def _running(self, ufunc: np.ufunc, array: np.ndarray) -> np.ndarray:
        flipped = (self.axis,) if self.reverse else ()
        return np.flip(ufunc.accumulate(np.flip(array, flipped), self.axis), flipped)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        """An error in a partial result counts by that result's share of the sum, which is at most all of it."""
        (x,) = operands
        value = self._running(np.logaddexp, x.value)
        terms = self._running(np.add, np.ones(value.shape))
        size = np.where(np.isfinite(value), abs(value), 0) + np.log(terms)
        each = at.ulps(wide_ulps(at, "exp") + wide_ulps(at, "log1p") + 1, 3) + 2 * at.format.roundoff * size
        result = at.approximate(value, self._running(np.maximum, x.radius) + terms * each)
        return result.opened(not DTYPES[at.dtype].has_infinity)  # JAX starts from minus infinity.

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * min(result.shape[self.axis], 32)

    def call(self, *operands: str) -> str:
        return call("lax.cumlogsumexp", *operands, self.axis, reverse=self.reverse or None)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        x, init = op.operands[:2]
        require(_adds_exponentials(op.regions[0]) and is_identity(init, "maximum"), "it sums no exponentials")
        kernels = op.attributes["window_dimensions"]
        windows = read_windows(op.attributes, x.type.shape, kernels, "base_dilations", "window_dilations")
        axis = int(np.argmax(kernels))
        size = x.type.shape[axis]
        reverse = windows[axis].high > 0
        running = Window(size=size, kernel=size, low=0 if reverse else size - 1, high=size - 1 if reverse else 0)
        expected = [running if i == axis else Window(size=n) for i, n in enumerate(x.type.shape)]
        require(list(windows) == expected, "its reducer rounds, and its windows make no running sum")
        return program.apply(cls(axis, reverse), x)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(FLOATS, min_rank=1)
        return g.apply(cls(g.axis(x), g.choices.chance(35)), x)


def _adds_exponentials(reducer: Block) -> bool:
    """Whether it is `logaddexp`. Releases spell that differently, so its values on a few points tell."""
    if [type.kind for type in (*reducer.input_types, *reducer.result_types)] != ["float"] * 3:
        return False
    points = np.array([[0, 1, -2, 3, -np.inf], [0, 2, -3, 0.5, 1]])
    operands = [Enclosure.of(row, type.dtype) for row, type in zip(points, reducer.input_types)]
    (result,) = Evaluation(Device()).run(widened(reducer, points[0].shape).program, operands, {})
    return bool(np.allclose(result.value, np.logaddexp(*points), 1e-3, 0))


@dataclasses.dataclass(frozen=True)
class ArgReduce(Step):
    """The first index of the greatest or least element along one axis."""

    axis: int = dataclasses.field(metadata=axes_of(0))
    least: bool = False
    dtype: str = dataclasses.field(default="int32", metadata=LINKED)
    kind = "argmax"
    reads = ()
    weight = 4
    inverses = ("gather", "dynamic_slice", "compare")

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        check_axes([self.axis], x.rank)
        require(x.kind in ORDERED and x.shape[self.axis] and self.dtype in ("int32", "uint32", "int64"), "it has none")
        return x.without(self.axis).with_dtype(self.dtype)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        best = (np.argmin if self.least else np.argmax)(x.numbers, self.axis, keepdims=True)
        result = Enclosure(best.squeeze(self.axis), self.dtype)
        if not x.finite:  # A NaN wins, but nothing says which of several.
            result = result.opened(np.isnan(x.value).sum(self.axis) > 1)
        if not x.doubtful:
            return result
        radius = x.radius + np.take_along_axis(x.radius, best, self.axis)
        apart = abs(x.numbers * 1.0 - np.take_along_axis(x.numbers, best, self.axis))
        rival = (radius > 0) & ~(apart > radius)
        np.put_along_axis(rival, best, False, self.axis)
        return result.opened(rival.any(self.axis))

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        (x,) = node.operands
        starts = starts_of(places, node.type.shape, x.type.shape, [self.axis])
        terms = sampler.offsets(x.type.shape, [self.axis], places.size)
        return sampler.apply(self.replace(axis=places.ndim), sampler.at(x, starts[..., None] + terms))

    def work(self, result: Type, *operands: Type) -> int:
        return operands[0].size

    def call(self, *operands: str) -> str:
        return call("lax.argmin" if self.least else "lax.argmax", *operands, self.axis, dtype_source(self.dtype))

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(ORDERED, min_rank=1)
        return g.apply(cls(g.axis(x), g.choices.chance(40)), x)


@dataclasses.dataclass(frozen=True)
class Fold(Step):
    """Reduces several arrays together, by any reducer that does not round. Their initial values follow them."""

    reducer: Block = dataclasses.field(metadata=LINKED)
    axes: Axes = dataclasses.field(metadata=axes_of(0))
    kind = "fold"
    reads = ("stablehlo.reduce_window",)
    weight = 2

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        arrays = operands[: len(operands) // 2]
        initial = list(operands[len(operands) // 2 :])
        check_axes(self.axes, arrays[0].rank)
        fits = [x.with_shape(()) for x in arrays] == initial == self.reducer.result_types
        require(fits and self.reducer.input_types == 2 * initial, "its reducer must agree with its operands")
        require(len({x.shape for x in arrays}) == 1, "its arrays must have one shape")
        rounds = any(
            getattr(node.step, "algebra", "move") != "move" and node.type.inexact for node in self.reducer.program.nodes
        )
        require(not rounds, "its reducer rounds, in an order that is left open")
        return tuple(x.without(*self.axes) for x in arrays)

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        count = len(operands) // 2
        shape = at.type.shape

        def combine(left: Sequence[Enclosure], right: Sequence[Enclosure]) -> list[Enclosure]:
            types = [Type(x.value.shape, x.dtype) for x in (*left, *right)]
            return at.run(widened(self.reducer, types[0].shape).program, *left, *right)

        def in_a_row(array: np.ndarray) -> np.ndarray:
            return np.moveaxis(array, self.axes, range(len(self.axes))).reshape(-1 if at.type.size else 0, *shape)

        rows = [x.moved(in_a_row) for x in operands[:count]]
        initial = [x.moved(lambda a: np.broadcast_to(a, shape)) for x in operands[count:]]
        total = list[Enclosure]()
        while length := len(rows[0].value):  # Neighbours pair up, which keeps the elements in order.
            if length % 2:
                first = [x.moved(lambda a: a[0]) for x in rows]
                total = combine(total, first) if total else first
            rows = combine(*([x.moved(lambda a: a[length % 2 + i :: 2]) for x in rows] for i in (0, 1)))  # noqa: B023
        if not total:
            return initial
        # StableHLO lets the initial values count any number of times, and XLA may leave them out.
        once = combine(initial, total)
        pairs = [*zip(once, total), *zip(once, combine(total, initial))]
        matter = np.any([(x.value != y.value) & ~(np.isnan(x.value) & np.isnan(y.value)) for x, y in pairs], 0)
        return [x.opened(matter) for x in once]

    def bodies(self) -> tuple[Block, ...]:
        return (self.reducer,)

    def work(self, result: Type, *operands: Type) -> int:
        return operands[0].size * len(self.reducer.steps)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return self.replace(reducer=refitted_block(self.reducer, 2 * list(new[len(new) // 2 :])))

    def call(self, *operands: str) -> str:
        reducer, *rest = operands
        arrays = listed(rest[: len(rest) // 2])
        initial = listed(rest[len(rest) // 2 :])
        return call("lax.reduce", arrays, initial, f"lambda a, b: {reducer}(*a, *b)", self.axes)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        """Windows with such a reducer: a fold over new axes, which hold what each tap meets."""
        count = len(op.results)
        kernels = op.attributes["window_dimensions"]
        require(not op.captured, "its reducer uses outer values")
        taps = math.prod(kernels)
        require(taps <= _FEW_TAPS or taps * op.results[0].size <= _MOST_TAPPED, "its windows are too large")
        windows = read_windows(op.attributes, op.operands[0].type.shape, kernels, "base_dilations", "window_dilations")
        initial = op.operands[count:]
        arrays = [_tapped(program, x, init, windows) for x, init in zip(op.operands, initial)]
        return program.apply(cls(op.regions[0], tuple(range(len(windows)))), *arrays, *initial).results

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        """The greatest of one array, and the greatest or least of another at the places that hold it."""
        keys = g.operand(ORDERED, min_rank=1)
        dtype = g.choices.pick((keys.type.dtype, "int32", g.dtype(ORDERED)))
        values = g.like(keys.type.with_dtype(dtype))
        at_a_tie = g.choices.pick(("maximum", "minimum"))
        initial = [
            full(g.program, identity(combiner, x.type.dtype), x.type.with_shape(()))
            for x, combiner in ((keys, "maximum"), (values, at_a_tie))
        ]
        reducer = _by_greatest_key([x.type for x in initial], at_a_tie)
        return g.apply(cls(reducer, g.axes(keys)), keys, values, *initial).results


def _tapped(program: Program, x: Node, init: Node, windows: Sequence[Window]) -> Node:
    """The element that each tap meets, with the axes of a window before those of the result."""
    padded = program.apply(Pad(tuple((w.low, w.high, w.input_dilation - 1) for w in windows)), x, init)
    shape = (*(w.kernel for w in windows), *(w.output for w in windows), 1)
    strides = strides_of(padded.type.shape)
    steps = [w.kernel_dilation * n for w, n in zip(windows, strides)] + [w.stride * n for w, n in zip(windows, strides)]
    places = Term(program, full(program, 0, Type((), "int32")))
    for axis, step in enumerate(steps):
        reached = shape[: axis + 1]
        along = Term(program, program.apply(Iota((shape[axis],)))) * step
        places = places(Broadcast(reached, tuple(range(axis)))) + along(Broadcast(reached, (axis,)))
    fields: dict[str, Any] = {"indexed": (0,), "collapsed": (0,), "sizes": (1,)}
    flat = reshaped(program, padded, (padded.type.size,))
    return program.apply(KINDS["gather"](**fields), flat, reshaped(program, places.node, shape))


def read_apart(kind: type[Step], op: Operation, program: Program) -> list[Node]:
    """Of several arrays whose reducer treats each by itself. Raises `CaseError` for any other reducer."""
    count = len(op.results)
    body = op.regions[0].program
    are_own = (set(output.operands) == set(body.arguments[i::count]) for i, output in enumerate(body.outputs))
    require(all(are_own) and not op.captured, "its reducer mixes its arrays")
    results = []
    for index, type in enumerate(op.results):
        own = body.copy()
        own.outputs = [own.outputs[index]]
        region = Block(**Block.fields_of(own))
        alone = dataclasses.replace(op, operands=op.operands[index::count], results=[type], regions=[region])
        results += nodes_of(kind.read(alone, program))
    return results


def _by_greatest_key(types: Sequence[Type], at_a_tie: str) -> Block:
    """A reducer of keys and values that gives the same in any order. A NaN is the greatest key."""
    body = Program()
    key, value, other_key, other_value = map(body.fresh, [*types, *types])
    chosen = body.apply(KINDS[at_a_tie](), value, other_value)
    for own, rival, candidate in ((key, other_key, value), (other_key, key, other_value)):
        may_win = body.apply(Not(), body.apply(Compare("le"), own, rival))
        wins = body.apply(And(), may_win, body.apply(Compare("eq"), rival, rival))
        chosen = body.apply(Select(), wins, candidate, chosen)
    body.outputs = [body.apply(Maximum(), key, other_key), chosen]
    return Block.of(body)


def widened(block: Block, shape: Shape) -> Block:
    """A block of scalar steps, applied to whole arrays."""
    inputs = tuple(dataclasses.replace(x, shape=shape) for x in block.inputs)
    steps = (i if i.operands else dataclasses.replace(i, step=i.step.replace(shape=shape)) for i in block.steps)
    return Block(inputs, tuple(steps), block.results)


def on_elements(body: Block, arrays: Sequence[Type]) -> Block:
    """A body that takes one element of each array and gives one, applied to all elements at once."""
    scalars = [type.with_shape(()) for type in arrays]
    require(body.input_types == scalars and len(body.results) == 1, "its body must agree with it")
    require(len({type.shape for type in arrays}) == 1, "its operands must have one shape")
    require(not any(node.type.rank for node in body.program.nodes), "its body holds an array")
    whole = widened(body, arrays[0].shape)
    require(all(x.type.shape == arrays[0].shape for x in whole.program.nodes), "its body does not work by elements")
    return whole
