"""A module operation by operation, with its calls, loops and branches as they stand.

Operations and values have numbers, by which `exposing` finds them again in a copy of the module.
"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir

from opsuite.importer.attributes import attributes_of, type_of
from opsuite.importer.parsing import callee_of, grid_of, main_of, named, target_of, walk
from opsuite.importer.places import Place
from opsuite.importer.reader import RETURNS, Reader
from opsuite.program.constant import Constant, literal
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Node, Program
from opsuite.program.types import Type
from opsuite.steps.arithmetic import Add
from opsuite.steps.comparisons import Compare
from opsuite.steps.opaque import Opaque

_BRANCHES = ("stablehlo.case", "stablehlo.if")


@dataclasses.dataclass(frozen=True, eq=False)
class Item:
    number: int
    operands: tuple[int, ...]
    results: tuple[int, ...]
    place: Place

    @property
    def bodies(self) -> tuple["Body", ...]:
        return ()

    @functools.cached_property
    def uses(self) -> frozenset[int]:
        """Its operands, and the outer values that its bodies use."""
        return frozenset(self.operands).union(*(body.captured for body in self.bodies))


@dataclasses.dataclass(frozen=True, eq=False)
class Body:
    arguments: tuple[int, ...]
    items: tuple[Item, ...]
    results: tuple[int, ...]

    @functools.cached_property
    def producers(self) -> Mapping[int, Item]:
        return {value: item for item in self.items for value in item.results}

    @functools.cached_property
    def captured(self) -> frozenset[int]:
        used = frozenset(self.results).union(*(item.uses for item in self.items))
        return used - {*self.arguments, *self.producers}

    @functools.cached_property
    def dying(self) -> Mapping[Item, list[int]]:
        """The values that nothing needs after each item."""
        last = {value: item for item in self.items for value in (*item.results, *item.uses)}
        result: dict[Item, list[int]] = {item: [] for item in self.items}
        for value in last.keys() - self.captured - set(self.results):
            result[last[value]].append(value)
        return result


@dataclasses.dataclass(frozen=True, eq=False)
class Literal(Item):
    array: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Unit(Item):
    """One operation, as the steps that it is read as. They hold its scalar constants."""

    program: Program
    kind: str

    @functools.cached_property
    def nodes(self) -> list[Node]:
        return [node for node in self.program.needed() if node.step]

    @functools.cached_property
    def opaque(self) -> str:
        """Why it cannot be evaluated, if it cannot."""
        return next((x.step.reason for x in self.program.everywhere() if isinstance(x.step, Opaque)), "")

    @functools.cached_property
    def is_operation(self) -> bool:
        """False for one that only makes a constant or marks a sharding."""
        return bool(self.opaque) or any(x.operands and x.step and x.step.kind != "identity" for x in self.nodes)


@dataclasses.dataclass(frozen=True, eq=False)
class Call(Item):
    function: Body

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.function,)


@dataclasses.dataclass(frozen=True, eq=False)
class Loop(Item):
    condition: Body
    body: Body
    trips: int | None
    """Where constants decide how many turns it takes."""

    @property
    def bodies(self) -> tuple[Body, ...]:
        return self.condition, self.body

    def is_invariant(self, slot: int) -> bool:
        return self.body.arguments[slot] == self.body.results[slot]


@dataclasses.dataclass(frozen=True, eq=False)
class Branch(Item):
    branches: tuple[Body, ...]
    is_if: bool

    @property
    def bodies(self) -> tuple[Body, ...]:
        return self.branches

    def taken(self, index: np.ndarray) -> int:
        if self.is_if:
            return 0 if index else 1
        return int(index) if 0 <= index < len(self.branches) else len(self.branches) - 1


@dataclasses.dataclass(frozen=True)
class Listing:
    main: Body
    types: Mapping[int, Type]
    """A token has none."""
    is_sharded: bool
    can_be_exposed: bool = True

    @classmethod
    def of(cls, module: Any, file: str, program: Program) -> "Listing":
        """`program` has the module's steps. They serve where its own values are not plain arrays on one replica."""
        ops, values = numbered(module)
        has_tuples = any(isinstance(value.type, ir.TupleType) for value in values)
        has_shards = any(target_of(op).startswith("xla.sdy.GlobalToLocal") for op in ops)
        if has_tuples or has_shards or grid_of(module).replicas > 1:
            return cls.of_steps(program)
        with module.context:
            lister = _Lister(module, file, ops, values)
            return cls(lister.function(main_of(module)), lister.types, grid_of(module).partitions > 1)

    @classmethod
    def of_steps(cls, program: Program) -> "Listing":
        numbers = {node: number for number, node in enumerate(program.nodes)}
        units = []
        for node in dict.fromkeys(node.results[0] for node in program.needed()):
            if node.step:
                own = Program()
                own.outputs = list(own.apply(node.step, *map(own.fresh, node.operand_types)).results)
                operands = tuple(numbers[x] for x in node.operands)
                units.append(
                    Unit(
                        numbers[node],
                        operands,
                        tuple(map(numbers.__getitem__, node.results)),
                        Place(),
                        own,
                        node.step.kind,
                    )
                )
        main = Body(
            tuple(numbers[x] for x in program.arguments), tuple(units), tuple(numbers[x] for x in program.outputs)
        )
        return cls(main, {number: node.type for node, number in numbers.items()}, True, can_be_exposed=False)

    def bytes_of(self, value: int) -> int:
        type = self.types[value]
        return type.size * DTYPES[type.dtype].numpy.itemsize


Path = tuple[Item, ...]
"""The calls, loops and branches around an item, from the outermost."""


def unfolded(body: Body, path: Path = ()) -> Iterator[tuple[Path, Item]]:
    """Each item once for each call that leads to it, without those in the conditions of loops."""
    for item in body.items:
        yield path, item
        for inner in (item.body,) if isinstance(item, Loop) else item.bodies:
            yield from unfolded(inner, (*path, item))


def place_of(path: Path, item: Item, turns: Sequence[int] = ()) -> Place:
    place = item.place
    for outer in reversed(path):
        if isinstance(outer, Call):
            place = place.within(outer.place)
    return dataclasses.replace(place, turns=tuple(turns))


def numbered(module: Any) -> tuple[list[Any], list[Any]]:
    """Its operations and its values, in an order that any copy of it shares."""
    ops = list(walk(module.operation))
    return ops, values_in(ops)


def values_in(ops: Sequence[Any]) -> list[Any]:
    """Their results, and the arguments of their regions."""
    arguments = (value for op in ops for region in op.regions for block in region for value in block.arguments)
    return [*arguments, *(value for op in ops for value in op.results)]


class _Lister:
    def __init__(self, module: Any, file: str, ops: Sequence[Any], values: Sequence[Any]):
        self._file = file
        self._reader = Reader(module)
        self._functions = named(module, "func.func")
        self._ops = {op: number for number, op in enumerate(ops)}
        self._values = {value: number for number, value in enumerate(values)}
        self._literals: dict[int, np.ndarray] = {}
        self._bodies: dict[Any, Body] = {}
        self.types = {number: type for number, value in enumerate(values) if (type := type_of(value.type))}

    def function(self, op: Any) -> Body:
        if op not in self._bodies:
            self._bodies[op] = self._body(op.regions[0])
        return self._bodies[op]

    def _numbers(self, values: Sequence[Any]) -> tuple[int, ...]:
        return tuple(self._values[value] for value in values)

    def _body(self, region: Any) -> Body:
        block = region.blocks[0]
        *ops, last = (view.operation for view in block)
        assert last.name in RETURNS
        items = (self._item(op) for op in ops if any(value in self.types for value in self._numbers(op.results)))
        return Body(self._numbers(block.arguments), tuple(items), self._numbers(last.operands))

    def _item(self, op: Any) -> Item:
        head = self._ops[op], self._numbers(op.operands), self._numbers(op.results), Place.of(op, self._file)
        if op.name.endswith(".constant"):
            self._literals[head[2][0]] = attributes_of(op)["value"]
            return Literal(*head, self._literals[head[2][0]])
        if op.name == "func.call" and (callee := callee_of(op)):
            return Call(*head, self.function(self._functions[callee]))
        if op.name == "stablehlo.while":
            condition, body = map(self._body, op.regions)
            return Loop(*head, condition, body, self._trips(head[1], condition, body))
        if op.name in _BRANCHES:
            return Branch(*head, tuple(map(self._body, op.regions)), op.name == "stablehlo.if")
        return self._unit(op, head[0], head[3])

    def _unit(self, op: Any, number: int, place: Place) -> Item:
        program = Program()
        inner = set(values_in([op, *walk(op)])) - set(op.results)
        used = (value for each in (op, *walk(op)) for value in each.operands if value not in inner)
        nodes: dict[Any, Any] = {}
        operands = []
        for value in dict.fromkeys(used):
            own = self._values[value]
            if own not in self.types:
                nodes[value] = [None]
            elif own in self._literals and not self.types[own].shape:
                nodes[value] = [literal(program, self._literals[own], self.types[own], private=True)]
            else:
                nodes[value] = [program.fresh(self.types[own])]
                operands.append(own)
        read = zip(self._numbers(op.results), self._reader.operation(program, op, nodes, 1))
        results = {value: node for value, (node,) in read if value in self.types}
        program.outputs = list(results.values())
        if op.name == "stablehlo.broadcast_in_dim" and not operands and not program.output.type.shape:
            (value,) = results  # JAX spells the initial value of a window so.
            self._literals[value] = self._literals[self._values[op.operands[0]]]
        kind = target_of(op).removeprefix("stablehlo.").removeprefix("chlo.")
        return Unit(number, tuple(operands), tuple(results), place, program, kind)

    def _trips(self, operands: Sequence[int], condition: Body, body: Body) -> int | None:
        """Of a counter that starts at a constant, and goes up by a constant while it is below another."""
        test = condition.producers.get(condition.results[0])
        limit = _constant_in(test, Compare("lt"))
        if limit is None or not test or test.operands[0] not in condition.arguments:
            return None
        slot = condition.arguments.index(test.operands[0])
        advance = body.producers.get(body.results[slot])
        step = _constant_in(advance, Add())
        if not step or step < 0 or not advance or advance.operands != (body.arguments[slot],):
            return None
        start = self._literals.get(operands[slot])
        return None if start is None else max(0, -((int(start) - limit) // step))


def _constant_in(item: Item | None, step: Any) -> int | None:
    """Where it applies this step to one integer and then a constant."""
    if not isinstance(item, Unit) or item.program.output.step != step or len(item.operands) != 1:
        return None
    constant = item.program.output.operands[1]
    is_integer = DTYPES[constant.type.dtype].integer
    return int(constant.step.numbers[0]) if isinstance(constant.step, Constant) and is_integer else None
