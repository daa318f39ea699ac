"""Faults that touch one operation of a module, on its way into XLA. The module that opsuite reads stays right."""

import collections
import contextlib
import dataclasses
import math
import re
from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np
from jax._src import compiler
from jax._src.interpreters import mlir
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

_FRAME = re.compile(r'benchmarks/models/((?:layers|architectures|programs)\.py)":(\d+):(\d+)')
_PRODUCTS = ("dot_general", "convolution")
_FUNCTIONS = ("exponential", "tanh", "rsqrt", "sqrt", "log", "sine", "cosine")
_ARITHMETIC = (*_PRODUCTS, *_FUNCTIONS, "add", "subtract", "multiply", "divide", "maximum", "reduce", "reduce_window")
_MOVES = ("transpose", "slice", "concatenate", "pad", "reverse", "gather", "scatter", "select_and_scatter")
_DROPPED = 2


@dataclasses.dataclass(frozen=True)
class Site:
    """An operation, in terms that last when results and barriers are added to its module."""

    operation: str
    line: str
    column: int
    type: str
    ordinal: int
    """Among the operations that agree in the other fields."""


@dataclasses.dataclass(frozen=True)
class Plant:
    kind: str
    site: Site
    seed: int
    """Of the element or the turn."""
    uses: int
    """Of the operation's result, in the unmodified module."""


def _name(op: ir.Operation) -> str:
    return op.name.removeprefix("stablehlo.")


def _inlined(module: ir.Module) -> ir.Module:
    """A copy, in which a function that is called twice has two sets of operations."""
    copy = ir.Module.parse(mlir.module_to_bytecode(module))
    passmanager.PassManager.parse("builtin.module(inline{default-pipeline=''})").run(copy.operation)
    return copy


def _operations(op: ir.Operation) -> Iterator[ir.Operation]:
    for region in op.regions:
        for inner in region.blocks[0]:
            yield inner.operation
            yield from _operations(inner.operation)


def _sites(module: ir.Module) -> dict[Site, ir.Operation]:
    """The operations that have a line of the model."""
    found = {}
    seen = collections.Counter[Site]()
    for op in _operations(module.operation):
        if len(op.results) and (frame := _FRAME.search(str(op.location))):
            first = Site(_name(op), f"{frame[1]}:{frame[2]}", int(frame[3]), str(op.results[0].type), 0)
            found[dataclasses.replace(first, ordinal=seen[first])] = op
            seen[first] += 1
    return found


def _is(op: ir.Operation, names: tuple[str, ...], dtypes: tuple[str, ...] = ("f32", "bf16")) -> bool:
    if _name(op) not in names:
        return False
    type = op.results[0].type
    return str(type.element_type) in dtypes and math.prod(type.shape) > 1


def _constant(like: ir.Value, values: np.ndarray | float) -> ir.Value:
    floats = mlir.ir_constant(np.broadcast_to(np.float32(values), like.type.shape))
    return stablehlo.convert(like.type, floats)


def _times(x: ir.Value, factors: np.ndarray | float) -> ir.Value:
    return stablehlo.multiply(x, _constant(x, factors))


def _equals(x: ir.Value, value: int) -> ir.Value:
    return stablehlo.compare(x, _constant(x, value), stablehlo.ComparisonDirectionAttr.get("EQ"))


def _one_element(like: ir.Value, plant: Plant) -> np.ndarray:
    chosen = np.zeros(like.type.shape, bool)
    chosen.flat[plant.seed % chosen.size] = True
    return chosen


def _rounded(x: ir.Value, mantissa_bits: int) -> ir.Value:
    return stablehlo.reduce_precision(x, mlir.i32_attr(8), mlir.i32_attr(mantissa_bits))


def _change_result(op: ir.Operation, change: Callable[[ir.Value], ir.Value]) -> None:
    op.results[0].replace_all_uses_with(change(op.clone().results[0]))


def _summed_axis(op: ir.Operation) -> int | None:
    """The longest axis of the first operand that it sums over, if some terms would be left."""
    if _is(op, ("dot_general",)):
        axes = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"]).lhs_contracting_dimensions
    elif _is(op, ("convolution",)):
        axes = [stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"]).input_feature_dimension]
    elif _is(op, ("reduce",)) and _name(next(_operations(op))) == "add":
        axes = list(op.attributes["dimensions"])
    else:
        return None
    shape = op.operands[0].type.shape
    return max((axis for axis in axes if shape[axis] > _DROPPED), key=shape.__getitem__, default=None)


@dataclasses.dataclass(frozen=True)
class _Counter:
    position: int
    """Among the values that the loop carries."""
    turns: int

    @classmethod
    def of(cls, loop: ir.Operation) -> "_Counter | None":
        if _name(loop) != "while":
            return None
        condition = loop.regions[0].blocks[0]
        counter, limit = next(op for op in condition if _name(op.operation) == "compare").operands
        turns = np.asarray(ir.DenseIntElementsAttr(limit.owner.attributes["value"]))
        return cls(list(condition.arguments).index(counter), int(turns))


def _tf32(op: ir.Operation, plant: Plant) -> None:
    for position in (0, 1):
        op.operands[position] = _rounded(op.operands[position], 10)


def _dropped_terms(op: ir.Operation, plant: Plant) -> None:
    kept = np.ones(op.operands[0].type.shape)
    np.moveaxis(kept, _summed_axis(op), 0)[-_DROPPED:] = 0
    op.operands[0] = _times(op.operands[0], kept)


def _mask_element(op: ir.Operation, plant: Plant) -> None:
    _change_result(op, lambda mask: stablehlo.xor(mask, mlir.ir_constant(_one_element(mask, plant))))


def _one_turn(op: ir.Operation, plant: Plant) -> None:
    counter = _Counter.of(op.parent)
    is_due = _equals(op.parent.regions[1].blocks[0].arguments[counter.position], plant.seed % counter.turns)
    _change_result(op, lambda y: stablehlo.select(is_due, _times(y, 1.1), y))


def _skipped_turn(loop: ir.Operation, plant: Plant) -> None:
    counter = _Counter.of(loop)
    skipped = 1 + plant.seed % (counter.turns - 1)
    *_, end = loop.regions[1].blocks[0]
    with ir.InsertionPoint(end):
        coming = end.operands[counter.position]
        after = _constant(coming, skipped + 1)
        end.operands[counter.position] = stablehlo.select(_equals(coming, skipped), after, coming)


def _hidden(op: ir.Operation, plant: Plant) -> None:
    users = [_name(use.owner.operation) for use in op.results[0].uses]
    if len(users) == plant.uses and "optimization_barrier" not in users:
        _change_result(op, lambda y: _times(y, 1.1))


def _can_hide(op: ir.Operation) -> bool:
    ends = ("return", "func.return", "optimization_barrier")
    return _is(op, _ARITHMETIC) and not any(_name(use.owner.operation) in ends for use in op.results[0].uses)


def _zero_element(op: ir.Operation, plant: Plant) -> None:
    _change_result(op, lambda y: _times(y, ~_one_element(y, plant)))


def _coarse_function(op: ir.Operation, plant: Plant) -> None:
    bits = 12 if _is(op, _FUNCTIONS, ("f32",)) else 4
    _change_result(op, lambda y: _rounded(y, bits))


def _swapped_pair(op: ir.Operation, plant: Plant) -> None:
    shape = op.results[0].type.shape
    axis = int(np.argmax(shape))
    at = plant.seed % (shape[axis] - 1)

    def part(y: ir.Value, start: int, stop: int) -> ir.Value:
        starts = [start if each == axis else 0 for each in range(len(shape))]
        stops = [stop if each == axis else size for each, size in enumerate(shape)]
        return stablehlo.slice(y, starts, stops, [1] * len(shape))

    spans = [(0, at), (at + 1, at + 2), (at, at + 1), (at + 2, shape[axis])]
    _change_result(op, lambda y: stablehlo.concatenate([part(y, *span) for span in spans], axis))


@dataclasses.dataclass(frozen=True)
class _Kind:
    fits: Callable[[ir.Operation], bool]
    spoil: Callable[[ir.Operation, Plant], None]


TF32 = "a product in TF32"
KINDS = {
    TF32: _Kind(lambda op: _is(op, _PRODUCTS, ("f32",)), _tf32),
    "two terms dropped": _Kind(lambda op: _summed_axis(op) is not None, _dropped_terms),
    "one mask element flipped": _Kind(lambda op: _is(op, ("compare",), ("i1",)), _mask_element),
    "10% off in one turn": _Kind(lambda op: _is(op, _ARITHMETIC) and bool(_Counter.of(op.parent)), _one_turn),
    "one turn skipped": _Kind(lambda op: bool(_Counter.of(op)), _skipped_turn),
    "10% off unless exposed": _Kind(_can_hide, _hidden),
    "one element zeroed": _Kind(lambda op: _is(op, _ARITHMETIC), _zero_element),
    "a coarse function": _Kind(lambda op: _is(op, _FUNCTIONS), _coarse_function),
    "two slices swapped": _Kind(lambda op: _is(op, _MOVES), _swapped_pair),
}


def drawn(module: ir.Module, rng: np.random.Generator) -> list[Plant]:
    """One plant of each kind that fits some operation, in a random order."""
    plants = []
    with module.context:
        copy = _inlined(module)
        sites = _sites(copy)
        for kind in map(str, rng.permutation(list(KINDS))):
            if fitting := [site for site, op in sites.items() if KINDS[kind].fits(op)]:
                site = fitting[rng.integers(len(fitting))]
                plants.append(Plant(kind, site, int(rng.integers(1 << 30)), len(list(sites[site].results[0].uses))))
    return plants


@contextlib.contextmanager
def planted(plant: Plant | None) -> Iterator[None]:
    """Every module that is compiled meanwhile has the fault, if it has the operation. With None it is only inlined."""
    compile = compiler.backend_compile_and_load
    reached = []

    def compile_wrongly(backend, module: ir.Module, *args, **kwargs):
        with module.context, ir.Location.unknown():
            copy = _inlined(module)
            if plant and (op := _sites(copy).get(plant.site)) is not None:
                reached.append(plant)
                with ir.InsertionPoint(op):
                    KINDS[plant.kind].spoil(op, plant)
        return compile(backend, copy, *args, **kwargs)

    with mock.patch.object(compiler, "backend_compile_and_load", compile_wrongly):
        yield
    if plant and not reached:
        raise RuntimeError(f"no module had the operation of {plant}")
