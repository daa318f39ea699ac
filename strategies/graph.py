"""Draws graphs.

Compilers fail on patterns, so a graph is made in one of four styles: from a small random subset of the kinds of step
(swarm testing), as chains of kinds that compilers rewrite together, around a motif of models, or of values that fold
to constants. Elsewhere than in the last, a step is evaluated on small integers as it is added, and is taken back if
its values are constant or uncertain, since it would then hide the steps before it.
"""

import collections
import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.context import Context
from opsuite.errors import CaseError, require
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.fills import small_recipe
from opsuite.program.block import Block
from opsuite.program.choices import Choices
from opsuite.program.constant import full, literal
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Endless, Evaluation
from opsuite.program.graph import Node, Program, nodes_of
from opsuite.program.outside import ANY, FLOATS, Draft
from opsuite.program.promises import Device
from opsuite.program.refitting import Change, refitted
from opsuite.program.step import KINDS, Step
from opsuite.program.types import MESH_AXES, Axes, Input, Role, Shape, Type
from opsuite.steps.arithmetic import Add, Subtract
from opsuite.steps.bitwise import Xor
from opsuite.steps.comparisons import Compare
from opsuite.steps.contraction import Contraction
from opsuite.steps.control import While
from opsuite.steps.conversions import Convert
from opsuite.steps.elementwise import Elementwise
from opsuite.steps.moves import Broadcast
from opsuite.strategies.chains import first_pair, follower
from opsuite.strategies.contexts import draw_mesh
from opsuite.strategies.motifs import MOTIFS
from opsuite.strategies.sketch import Sketch

Style = Literal["swarm", "chains", "motif", "folded"]
_STYLES: dict[Style, int] = {"swarm": 35, "chains": 42, "motif": 18, "folded": 5}
_SIZES_OF_A_CHAIN = 1, 3, 4, 5, 6, 8, 8, 9, 12, 16, 17
_RANKS_OF_A_CHAIN = {2: 35, 3: 45, 4: 15, 1: 5}
_LENGTHS = {2: 20, 3: 24, 4: 20, 5: 13, 6: 9, 8: 8, 12: 4, 30: 2}
_RANKS = {1: 22, 2: 44, 3: 24, 4: 7, 0: 2, 5: 1}
_INDEX_DTYPES = {"int32": 30, "uint32": 2, "int64": 2, "int8": 1, "uint8": 2, "int16": 1}
_FOLDED_DTYPES = ("float32", "float64", "bfloat16", "float16")
_ATTEMPTS = 6
# Graphs look for wrong rewrites, which need no large arrays. These bound what the reference costs beside a compile.
_ELEMENTS = {"tiny": 300, "tiles": 1200, "wide": 5000, "long": 40_000, "huge": 40_000}


def draw(sketch: Sketch, swarm: Sequence[type[Step]] = ()) -> Case:
    """`swarm` names the kinds of step to build from, in place of a random few."""
    choices, domain = sketch.choices, sketch.domain
    sharded = (
        "sharding" in domain.contexts
        and domain.devices > 1
        and (choices.chance(45) or any(kind.needs_mesh for kind in swarm))
    )
    mesh = draw_mesh(choices, domain.devices) if sharded else ()
    weights = {kind: kind.weight for kind in KINDS.values() if kind.weight and not kind.between_shards}
    weights = {kind: weight for kind, weight in weights.items() if mesh or not kind.needs_mesh}
    style = "swarm" if swarm else choices.weighted(_STYLES)
    swarm = swarm or [choices.weighted(weights) for _ in range(choices.weighted({2: 3, 3: 5, 4: 5, 6: 4, 10: 2}))]
    grower = _Grower(sketch, mesh, swarm)
    if style == "folded":
        grower.fold()
    elif style == "chains":
        grower.chain(min(choices.integer(6, 16), sketch.bounds.max_steps))
    elif style == "motif":
        grower.surround(choices.pick(MOTIFS))
    else:
        grower.grow(min(choices.weighted(_LENGTHS), sketch.bounds.max_steps))
    graph = grower.finished()
    if not choices.chance(8):
        return Case(graph)
    graph = _with_shared_results(choices, graph)
    may_donate = "layout" in domain.contexts and not all(x.constant for x in graph.inputs)
    return Case(graph, context=Context(donate=may_donate and choices.chance(60)))


def _resized(before: Type, after: Type) -> Axes:
    return tuple(axis for axis, (old, new) in enumerate(zip(before.shape, after.shape)) if old != new)


def _resized_axes(program: Program) -> Mapping[Node, list[int]]:
    """For each value, the axes that a step to or from it resizes. Devices exchange data only where those are split."""
    found = collections.defaultdict[Node, list[int]](list)
    for node in program.needed():
        for operand in node.operands:
            if operand.type.rank == node.type.rank:
                axes = _resized(operand.type, node.type)
                found[node] += axes
                found[operand] += axes
    return found


def _with_shared_results(choices: Choices, graph: Graph) -> Graph:
    """Results that repeat each other or an input share a buffer, unless the runtime copies them."""
    program = graph.program.copy()
    repeats = choices.several(choices.integer(0, 3), lambda: choices.pick(program.outputs))
    passed = [node for node in program.arguments if not repeats or choices.chance(60)]
    spares = [program.input(Input(f"x{100 + i}", program.output.type)) for i in range(choices.integer(0, 3))]
    outputs = [*program.outputs, *repeats, *passed, *spares]
    program.outputs = list(choices.shuffled(outputs)) if choices.chance(50) else outputs
    return Graph.of(program, graph.mesh)


def grown(sketch: Sketch, graph: Graph, shard: bool = False) -> Graph:
    """The graph with a few more steps, mostly of its own kinds, and perhaps sharded anew. May raise `CaseError`."""
    choices, domain = sketch.choices, sketch.domain
    kinds = {
        kind: kind.weight for kind in KINDS.values() if kind.weight and not (kind.between_shards or kind.needs_mesh)
    }
    own = [type(step) for step in graph.all_steps if type(step) in kinds]
    may_shard = "sharding" in domain.contexts and domain.devices > 1 and (shard or choices.chance(25))
    mesh = graph.mesh or (draw_mesh(choices, domain.devices) if may_shard else ())
    grower = _Grower(sketch, mesh, [*own, choices.weighted(kinds), choices.weighted(kinds)])
    grower.start_from(graph.program)
    grower.grow(0 if shard else choices.integer(0, 3))
    return grower.finished(shard=shard or not graph.mesh or choices.chance(40))


def retyped(graph: Graph, old: str, new: str) -> Graph:
    """With one dtype in place of another. Raises `CaseError` where a step cannot follow, or JAX would not."""
    alike = DTYPES[old].kind == DTYPES[new].kind or DTYPES[old].integer and DTYPES[new].integer
    require(alike, "each step was drawn for the kind of number that it has")
    program = refitted(graph.program, Change(dtypes={old: new}))
    for node in (node for node in program.everywhere() if node.step):
        assert node.step
        for slot, operand in enumerate(node.operand_types):
            require(node.step.is_data(slot) or operand.dtype in ("bool", *_INDEX_DTYPES), "it cannot be an index")
            if isinstance(node.step, Contraction) and node.step.is_data(slot) and operand.dtype != node.type.dtype:
                wider = DTYPES[operand.dtype].bits < DTYPES[node.type.dtype].bits == 32
                require(wider, "a product cannot have this result")
    return Graph.of(program, graph.mesh)


class _Grower:
    """Implements `program.outside.Draft`. That of a body has a `parent`, and can make no new input."""

    def __init__(self, sketch: Sketch, mesh: Shape, swarm: Sequence[type[Step]], parent: "_Grower | None" = None):
        self.sketch, self.choices, self.mesh, self.program = sketch, sketch.choices, mesh, Program()
        self._swarm, self._parent = swarm, parent
        self._values: list[Node] = []
        """What later steps may build on, oldest first."""
        self._probes: tuple[dict[Node, Enclosure], ...] = {}, {}
        self._roles: dict[Node, Role] = {}
        self._style: Style = "swarm"
        self._last_axes: Axes = ()
        self._may_have_bodies = True
        self._walk = Evaluation(Device())
        self._limit = min(_ELEMENTS[sketch.scale], sketch.bounds.max_elements)
        # A few sizes recur, as they do in models, so that values fit each other and equal axes can be mixed up.
        self._sizes: list[int] = (
            parent._sizes if parent else [self._new_size() for _ in range(self.choices.integer(1, 4))]
        )
        self._dtype: str = parent._dtype if parent else sketch.dtype()

    def start_from(self, other: Program) -> None:
        specs = (dataclasses.replace(spec, name=f"x{i}", values=None) for i, spec in enumerate(other.inputs.values()))
        results = self.program.call(other, *map(self.program.input, specs))
        inner = [node for node in self.program.nodes if node not in results and (node.operands or not node.step)]
        self.program.outputs, self._roles = results, self.program.roles()
        values = [*self.choices.shuffled([node for node in inner if node not in self._roles]), *results]
        self._values = [node for node in values if node.type.size]  # No step is drawn on an empty value.
        self._limit = max(self._limit, self.program.elements)

    def grow(self, length: int) -> None:
        for _ in range(length):
            for attempt in range(_ATTEMPTS):
                if self._attempt(self._next_kind(attempt).draw):
                    break

    def chain(self, length: int) -> None:
        """Steps that each take the result of the last. Where little is left of that, another chain starts."""
        self._style = "chains"
        self._limit = min(_ELEMENTS["tiles"], self.sketch.bounds.max_elements)
        # Each step needs room to cut, pad or stride what the last one left.
        self._sizes = [self.sketch.clamp(self.choices.pick(_SIZES_OF_A_CHAIN)) for _ in range(3)]
        for _ in range(length):
            last = self._values[-1] if self._values else None
            if last and last.step and last.type.size >= 6 and not self.choices.chance(12):
                draw = follower(self.choices, last.step.kind).draw
            else:
                draw = functools.partial(_Grower._pair, kinds=first_pair(self.choices))
            for _ in range(3):
                if self._attempt(draw):
                    break

    def _pair(self, kinds: Sequence[type[Step]]) -> Sequence[Node]:
        first, second = kinds
        self._values.append(
            self._new_input(
                (first.drawn_on or first.takes) if issubclass(first, Elementwise) else ANY, _RANKS_OF_A_CHAIN
            )
        )
        self._values += self.choices.shuffled(nodes_of(first.draw(self)))
        require(self._values[-1].type.size, "no step is drawn on an empty value")
        return nodes_of(second.draw(self))

    def surround(self, motif: Callable[[Draft], Node]) -> None:
        """A motif, with a few steps before and after it that a compiler may fuse into it."""
        self._style = "motif"
        if any(DTYPES[name].kind == "float" for name in self.sketch.domain.dtypes):
            self._dtype = self.dtype(FLOATS)
        self.grow(self.choices.integer(0, 2))
        for _ in range(_ATTEMPTS):
            if self._attempt(motif):
                break
        if self.choices.chance(25):
            self._attempt(self.choices.pick(MOTIFS))
        self.grow(self.choices.integer(0, 2))

    def fold(self) -> None:
        """Values that depend on an input and yet are constant, and then several functions of them.

        Some layer of the compiler sees through each, and evaluates the functions with code that nothing else runs.
        """
        choices, program = self.choices, self.program
        floats = {name: 1 for name in _FOLDED_DTYPES if name in self.sketch.domain.dtypes}
        self._dtype = choices.weighted(floats) if floats and choices.chance(85) else self._dtype
        x = self.operand()
        values = choices.several(2, lambda: self._folded(x))
        kinds = [kind for kind in KINDS.values() if kind.weight and issubclass(kind, Elementwise)]
        kinds = [kind for kind in kinds if x.type.kind in (kind.drawn_on or kind.takes) and kind.arity < 3]
        # By their weights, but that the four operations would crowd out the functions.
        weights = {kind: min(kind.weight, 4) for kind in kinds}
        count = min(choices.integer(3, 12), self.sketch.bounds.max_steps // 2 - 3)
        for kind in dict.fromkeys(choices.several(count, lambda: choices.weighted(weights))):
            for value in values:
                others = choices.several(kind.arity - 1, lambda: choices.pick((*values, x)))
                with contextlib.suppress(CaseError):
                    program.outputs.append(self.apply(kind(), *choices.shuffled([value, *others])))
        program.outputs = program.outputs or values
        self._style = "folded"

    def _folded(self, x: Node) -> Node:
        choices, dtype = self.choices, DTYPES[x.type.dtype]
        if dtype.kind == "float" and dtype.has_infinity and choices.chance(50):
            constant = full(self.program, choices.pick((math.nan, math.nan, math.inf, -math.inf)), x.type)
            return self.apply(KINDS[choices.pick(("multiply", "add"))](), x, constant)
        mask = self.apply(Compare("ne"), x, full(self.program, 0, x.type))
        same = self.apply(choices.pick((Xor(), Compare("eq"), Compare("gt"))), mask, mask)
        if dtype.kind != "bool" and choices.chance(30):
            return self.apply(Subtract(), x, x)
        return self.apply(Convert(dtype.name), same)

    def _next_kind(self, attempt: int) -> type[Step]:
        last, choices = self._values[-1].step if self._values else None, self.choices
        if last and attempt < 2 and choices.chance(30):
            kind = KINDS[choices.pick([last.kind, last.kind, *last.inverses])]
            allowed = kind in self._swarm or not (kind.between_shards or (self._parent and kind.has_bodies()))
            if kind.weight and allowed:
                return kind
        if attempt >= _ATTEMPTS - 2:  # The swarm may have nothing that fits these values.
            return choices.weighted(
                {kind: kind.weight for kind in KINDS.values() if kind.weight > 6 and not kind.needs_mesh}
            )
        return choices.pick([kind for kind in self._swarm if self._parent or not kind.between_shards])

    def _attempt(self, draw: Callable[[Draft], Node | Sequence[Node]]) -> bool:
        program = self.program
        start, inputs, values = len(program.nodes), dict(program.inputs), list(self._values)
        try:
            results = nodes_of(self.choices.together(lambda: draw(self)))
            alive = [node for node in results if node.type.size and (self._parent or self._is_alive(node))]
        except (CaseError, Endless):
            alive = []
        if not alive:
            program.nodes[start:], program.inputs, self._values = [], inputs, values
        self._values += self.choices.shuffled(alive)
        return bool(alive)

    @np.errstate(all="ignore")
    def _is_alive(self, node: Node) -> bool:
        x = self._probed(node, 0)
        known = (
            x.value if x.error is None and x.finite else x.value[np.isfinite(x.value) & (x.radius <= abs(x.value) / 32)]
        )
        if not 2 * known.size >= x.value.size > 0 or 5 * np.count_nonzero(known) < known.size:
            return False
        # A few elements may be equal by chance, and a few that differ may still be the same on any data.
        if x.value.size < 8 and node.operands:
            return not np.array_equal(x.value, self._probed(node, 1).value, equal_nan=True)
        return bool((known != known.flat[0]).any())

    def _probed(self, node: Node, seed: int) -> Enclosure:
        values, nodes = self._probes[seed], self.program.needed([node])
        for leaf in (leaf for leaf in nodes if not leaf.step and leaf not in values):
            spec = Input(leaf.name, leaf.type, role=self._roles.get(leaf))
            recipe = small_recipe(spec, seed, 7)
            values[leaf] = recipe.enclosure(spec, recipe.array(spec))
        self._walk.extend(nodes, values)
        return values[node]

    def finished(self, shard: bool = True) -> Graph:
        program, choices = self.program, self.choices
        if self._style == "folded":
            return Graph.of(program)
        if not self._values:
            self.operand()
        used = {operand for node in program.nodes for operand in node.operands}
        ends = [node for node in self._values if node.step and node not in used and node is not self._values[-1]]
        inner = [node for node in self._values[:-1] if node.operands and node not in ends]
        outputs = [
            self._values[-1],
            *(ends if self._style == "chains" else ends[-2:]),
            *([choices.pick(inner)] if inner and choices.chance(15) else []),
        ]
        program.outputs = [node for node in outputs if not all(x.step for x in program.needed([node]))] or outputs[:1]
        if "constants" in self.sketch.domain.contexts and choices.chance(15):
            spared = choices.pick([None, *[next(iter(program.inputs), None)] * 3])
            for name, spec in program.inputs.items():
                if spec.type.size <= 2000 and name != spared and choices.chance(70):
                    program.inputs[name] = dataclasses.replace(spec, constant="data")
        if self.mesh and shard:
            self._shard()
        return Graph.of(program, self.mesh)

    def _shard(self) -> None:
        """Splits some values. The partitioner places the rest, and moves data between any two that differ."""
        choices, rate = self.choices, self.choices.pick((25, 50, 80))
        arrays = [node for node in self.program.needed() if node.type.rank and node is node.results[0]]
        resized = _resized_axes(self.program)
        # A sharding between two steps keeps them apart.
        if self._style != "swarm" and choices.chance(60):
            arrays = [node for node in arrays if not node.step or node in self.program.outputs]
        for node in [node for node in arrays if choices.chance(rate if node.step else rate + 25)] or arrays[-1:]:
            spec = [""] * node.type.rank
            for letter in MESH_AXES[: len(self.mesh)]:
                axes = resized[node] if resized[node] and choices.chance(70) else range(node.type.rank)
                if not choices.chance(12 * len(self.mesh)):
                    spec[choices.pick(axes)] += letter
            node.sharding = tuple(spec)

    def apply(self, step: Step, *operands: Node) -> Node:
        node, sketch = self.program.apply(step, *operands), self.sketch
        for result in node.results:
            fits = result.type.size <= 4 * self._limit and result.type.rank <= min(sketch.bounds.max_rank, 6)
            require(fits and result.work <= min(100 * self._limit, sketch.bounds.max_work), "it is too large")
            require(result.type.dtype in (*sketch.domain.dtypes, *sketch.domain.results, "bool", "int32"), "its dtype")
        return node

    def operand(self, kinds: Sequence[str] = ANY, min_rank: int = 0) -> Node:
        choices = self.choices
        shaped = [node for node in self._values if node.type.rank >= min_rank]
        fitting = [node for node in shaped if node.type.kind in kinds]
        if shaped and shaped[-1] not in fitting and shaped[-1].type.kind != "complex" and choices.chance(60):
            return self.apply(Convert(self.dtype(kinds)), shaped[-1])
        if self._style == "chains" and self._values:
            require(self._values[-1] in fitting, "it would not build on the last step")
            return self._values[-1]
        if fitting and (self._parent or not choices.chance(6)):
            return choices.pick(fitting[::-1]) if choices.chance(25) else fitting[-1]
        require(not self._values or choices.chance(30), "it would not build on what is there")
        self._values.append(self._new_input(kinds, {rank: share for rank, share in _RANKS.items() if rank >= min_rank}))
        return self._values[-1]

    def _new_input(self, kinds: Sequence[str], ranks: Mapping[int, int]) -> Node:
        shape = [self.size() for _ in range(self.sketch.rank(ranks))]
        while math.prod(shape) > self._limit:
            shape[shape.index(max(shape))] = max(shape) // 2
        return self._input(Type(tuple(shape), self.dtype(kinds)))

    def like(self, type: Type) -> Node:
        choices = self.choices
        require(type.size <= 4 * self._limit, "it is too large")
        same = [node for node in self._values[:-1] or self._values if node.type == type]
        ways = {
            "input": 8 * (not self._parent),
            "earlier": 9 * bool(same),
            "splat": 3,
            "broadcast": 2 * bool(type.rank),
        }
        match choices.weighted(ways | {"literal": int(1 < type.size <= 16) + bool(self._parent)}):
            case "earlier":
                return choices.pick([node for node in self._values[::-1] if node.type == type])
            case "splat":
                return full(self.program, self._number(type), type)
            case "broadcast":
                axes = tuple(axis for axis in range(type.rank) if choices.chance(35))[: type.rank - 1]
                return self.apply(Broadcast(type.shape, axes), self.like(type.with_shape(type.shape[i] for i in axes)))
            case "literal":
                return self._literal(type, lambda: self._number(type))
        return self._input(type)

    def index(self, shape: Shape, extent: int, dtype: str, plain: bool = False) -> Node:
        choices, type = self.choices, Type(shape, dtype)
        require(type.size <= self._limit, "it is too large")
        earlier = [node for node in self.program.nodes if node.type == type and not plain]
        ways = {"input": 10 * (not self._parent), "literal": 3, "earlier": 5 * bool(earlier), "offset": 2 * (not plain)}
        match "input" if plain and not self._parent else choices.weighted(ways):
            case "earlier":
                return choices.pick(earlier[::-1])
            case "offset":
                return self.apply(
                    Add(), self.index(shape, extent, dtype), full(self.program, choices.integer(1, 2), type)
                )
            case "literal":
                beyond = 2 * (not plain and choices.chance(30))
                return self._literal(type, lambda: choices.integer(-beyond * (type.kind == "int"), extent - 1 + beyond))
        return self._input(type, Role("index", extent))

    def block(self, inputs: Sequence[Type], results: Sequence[Type | None], collectives: bool = False) -> Block:
        require(self._may_have_bodies, "bodies nest only once, and not within shards")
        swarm = [kind for kind in self._swarm if not kind.has_bodies() and (collectives or not kind.between_shards)]
        swarm.append(Add)
        nests = not (self._parent or collectives) and self.choices.chance(30)
        if nests:
            swarm = [*swarm[-2:], While, KINDS[self.choices.pick(("discard", "scan", "case"))]]
        if collectives:
            talking = {kind: kind.weight for kind in KINDS.values() if kind.between_shards}
            swarm = swarm[:2] + [self.choices.weighted(talking) for _ in range(3)]
        body = _Grower(self.sketch, self.mesh, swarm, self)
        body._may_have_bodies = nests
        body._values = [body.program.fresh(type) for type in inputs]
        first, last = body._values[-2:][0], body._values[-1]
        if first is not last and first.type == last.type and self.choices.chance(80):
            body._values.append(
                body.apply(KINDS[self.choices.pick(("add", "add", "multiply", "maximum"))](), first, last)
            )
        body.grow(self.choices.integer(1, 3))
        for type in results:
            fitting = [node for node in body._values if type in (None, node.type)]
            require(fitting, "the body has no such result")
            body.program.outputs.append(fitting[-1])
        return Block.of(body.program)

    def _input(self, type: Type, role: Role | None = None) -> Node:
        require(not self._parent, "a body has no further input")
        node = self.program.input(Input(f"x{len(self.program.inputs)}", type))
        self._roles |= {node: role} if role else {}
        return node

    def _literal(self, type: Type, number: Callable[[], Any]) -> Node:
        return literal(self.program, np.array([number() for _ in range(min(type.size, 16))]), type)

    def _number(self, type: Type) -> float:
        """Those that simplifiers look for come first."""
        numbers = {"bool": (1, 0), "uint": (1, 2, 0, 3, 4, 7), "int": (1, 2, 0, -1, 3, 4, -2, 7)}
        if type.kind == "float" and DTYPES[type.dtype].has_infinity and self.choices.chance(6):
            return self.choices.pick((math.inf, -math.inf, math.nan))
        return self.choices.pick(numbers.get(type.kind, (1, 2, 0, -1, 0.5, 3, 4, -2)))

    def _new_size(self) -> int:
        size = self.sketch.size()
        if self.sketch.scale == "long" and self.choices.chance(40):
            size = self.choices.pick((4097, 1025, 8192, 32769))
        size = size * self.mesh[0] if self.mesh and size < 8 and self.choices.chance(45) else size
        return self.sketch.clamp(max(size, 1))

    def size(self) -> int:
        return self.choices.pick(self._sizes) if not self.choices.chance(30) else self._new_size()

    def dtype(self, kinds: Sequence[str] = ANY) -> str:
        fresh = self._values and self.choices.chance(70) or DTYPES[self._dtype].kind not in kinds
        if tuple(kinds) == ("bool",):
            return "bool"
        return self.sketch.dtype([name for name in DTYPES if DTYPES[name].kind in kinds]) if fresh else self._dtype

    def index_dtype(self) -> str:
        return self.choices.weighted(
            {k: w for k, w in _INDEX_DTYPES.items() if k in ("int32", *self.sketch.domain.dtypes)}
        )

    def axis(self, node: Node) -> int:
        return self._worked_on(node, (self.choices.integer(0, node.type.rank - 1),))[0]

    def axes(self, node: Node) -> Axes:
        count = min(node.type.rank, self.choices.weighted({1: 13, 2: 5, 6: 2}))
        return self._worked_on(node, tuple(sorted(self.choices.shuffled(range(node.type.rank))[:count])))

    def _worked_on(self, node: Node, drawn: Axes) -> Axes:
        """Often the axes that the step before resized or chose. Steps on different axes hardly interact."""
        before = node.operands[0].type if node.operands else node.type
        earlier = _resized(before, node.type) or self._last_axes
        if earlier and earlier[-1] < node.type.rank and self.choices.chance(55):
            drawn = earlier
        self._last_axes = drawn
        return drawn
