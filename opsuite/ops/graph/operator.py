"""Graphs: their features, their corners and their record."""

import collections
from collections.abc import Callable, Sequence

import numpy as np

from opsuite.ops.base import Example, Operator
from opsuite.ops.graph.geometry import Graph
from opsuite.program.block import Block
from opsuite.program.constant import Constant
from opsuite.program.features import Feature, of_sizes
from opsuite.program.graph import Node, Program, nodes_of
from opsuite.program.types import Type
from opsuite.steps.arithmetic import Add, Multiply, Subtract
from opsuite.steps.collectives import AllGather, ShardMap
from opsuite.steps.comparisons import Compare, Maximum, Select
from opsuite.steps.control import Scan, Switch
from opsuite.steps.conversions import Convert
from opsuite.steps.dot import DotGeneral
from opsuite.steps.dynamic import DynamicSlice, DynamicUpdate
from opsuite.steps.functions import Exponential
from opsuite.steps.indexing import Gather, ScatterCombine
from opsuite.steps.moves import Pad, Transpose
from opsuite.steps.pooling import ReduceWindow
from opsuite.steps.reductions import Cumulative, Reduce
from opsuite.steps.sorting import Sort
from opsuite.steps.window import Window


def _shares_a_value(g: Graph) -> bool:
    uses = collections.Counter([name for step in g.steps for name in step.operands] + list(g.results))
    return max(uses.values()) > 1


def _repeats_a_kind(g: Graph) -> bool:
    return any(
        x.step and node.step and x.step.kind == node.step.kind for node in g.program.nodes for x in node.operands
    )


def _nests(g: Graph) -> bool:
    return any(inner.step.bodies() for step in g.all_steps for body in step.bodies() for inner in body.steps)


def _has_nonfinite_constant(g: Graph) -> bool:
    return any(isinstance(step, Constant) and not np.isfinite(step.numbers).all() for step in g.all_steps)


FEATURES = (
    Feature("steps", "The number of steps, those in bodies included.", lambda g: len(g.all_steps), int),
    Feature("rank", "The highest rank.", lambda g: max(node.type.rank for node in g.program.nodes), int),
    Feature(
        "longest_axis",
        "The size of the longest axis.",
        lambda g: max((n for x in g.program.nodes for n in x.type.shape), default=1),
        int,
    ),
    Feature("shared_value", "A value is used more than once.", _shares_a_value),
    Feature("several_results", "There are several results.", lambda g: len(g.results) > 1),
    Feature("repeated_result", "One value is several results.", lambda g: len(set(g.results)) < len(g.results)),
    Feature("passed_input", "An input is itself a result.", lambda g: any(not x.step for x in g.program.outputs)),
    Feature("nested_bodies", "A loop or a branch holds another.", _nests),
    Feature("nonfinite_constant", "A constant holds a NaN or an infinity.", _has_nonfinite_constant),
    Feature("repeated_kind", "A step feeds one of its own kind.", _repeats_a_kind),
    Feature(
        "mixed_dtypes", "Its values have several dtypes.", lambda g: len({x.type.dtype for x in g.program.nodes}) > 1
    ),
    Feature("sharded_step", "The result of a step is sharded.", lambda g: any(step.sharding for step in g.steps)),
    *of_sizes(lambda g: {size for node in g.program.nodes for size in node.type.shape}),
)

_MATRIX = Type((4, 6), "float32")
_ROW = Type((6,), "float32")
_INDEX = Type((), "int32")


def _program(types: Sequence[Type], build: Callable[..., Node | Sequence[Node]]) -> Program:
    """`build` gets `Program.apply`, and an input of each type."""
    program = Program()
    program.outputs = nodes_of(build(program.apply, *map(program.fresh, types)))
    return program


def _examples() -> dict[str, Example]:
    def graph(build: Callable[..., Node | Sequence[Node]], inputs: int = 1) -> Graph:
        return Graph.of(_program([_MATRIX] * inputs, build), (2,))

    def sharded(node: Node) -> Node:
        node.sharding = "", "i"
        return node

    def block(type: Type, inputs: int, build: Callable[..., Node | Sequence[Node]]) -> Block:
        return Block.of(_program([type] * inputs, build))

    rows = {"indexed": (0,), "collapsed": (0,), "window_axes": (1,)}
    indices = Type((5, 1), "int32")
    flip = Transpose((1, 0))
    branches = block(_ROW, 1, lambda do, x: do(Add(), x, x)), block(_ROW, 1, lambda do, x: do(Multiply(), x, x))
    summing = Scan(block(_ROW, 2, lambda do, c, x: [do(Add(), c, x), c]))
    scanning = block(_ROW, 1, lambda do, x: do(summing, x, do(Constant("1 2 3 4 5", _MATRIX.shape))))
    gathering = block(Type((2, 6), "float32"), 1, lambda do, x: do(AllGather(2, 1), x))
    return {
        "shared_value": graph(lambda do, x, y: do(Multiply(), total := do(Add(), x, y), do(Subtract(), total, y)), 2),
        "several_results": graph(lambda do, x: [flipped := do(flip, x), do(Reduce((0,)), flipped)]),
        "repeated_result": graph(lambda do, x: [do(flip, x)] * 2),
        "passed_input": graph(lambda do, x, y: [y, do(Add(), x, y), x], 2),
        "nested_bodies": Graph.of_step(Switch((branches[0], scanning)), _INDEX, _ROW),
        "nonfinite_constant": graph(lambda do, x: do(Maximum(), x, do(Constant("-inf", _MATRIX.shape)))),
        "repeated_kind": graph(lambda do, x: do(Reduce((0,)), do(Reduce((1,), combiner="maximum"), x))),
        "mixed_dtypes": graph(lambda do, x: do(Reduce((1,)), do(Convert("int8"), x))),
        "sharded_step": graph(lambda do, x: do(Reduce((1,)), sharded(do(flip, x)))),
        "has_select": graph(lambda do, x, y: do(Select(), do(Compare(), x, y), x, y), 2),
        "has_exponential": Graph.of_step(Exponential(), _MATRIX),
        "has_pad": Graph.of_step(Pad(((1, -1, 1), (0, 2, 0))), _MATRIX, Type((), "float32")),
        "has_dynamic_slice": Graph.of_step(DynamicSlice((1,), (0, 3)), _MATRIX, _INDEX),
        "has_dynamic_update_slice": Graph.of_step(DynamicUpdate((0,)), _MATRIX, Type((2, 6), "float32"), _INDEX),
        "has_gather": Graph.of_step(Gather(sizes=(1, 6), mode="fill", **rows), _MATRIX, indices),  # type: ignore[arg-type]
        "has_scatter_combine": Graph.of_step(ScatterCombine(**rows), _MATRIX, indices, Type((5, 6), "float32")),  # type: ignore[arg-type]
        "has_cumulative": Graph.of_step(Cumulative(1, reverse=True), _MATRIX),
        "has_reduce_window": Graph.of_step(
            ReduceWindow((Window(size=6, kernel=3, stride=2, low=1),), combiner="maximum"), _ROW
        ),
        "has_sort": Graph.of_step(Sort(1), _MATRIX, _MATRIX),
        "has_dot_general": Graph.of_step(DotGeneral(lhs_summed=(1,), rhs_summed=(0,)), _MATRIX, _ROW),
        "has_scan": Graph.of_step(summing, _ROW, _MATRIX),
        "has_case": Graph.of_step(Switch(branches), _INDEX, _ROW),
        "has_shard_map": Graph.of_step(ShardMap(gathering, 2, (0,), (0,)), _MATRIX, mesh=(2,)),
    }


OPERATOR = Operator(
    geometry=Graph,
    share=40,
    features=FEATURES,
    examples=_examples,
    functions=(),
    contexts=("constants", "transforms", "layout", "sharding"),
    inner_contexts=("constants", "sharding"),
    context_percent=35,
)
