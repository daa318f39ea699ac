"""Makes the `Listing` of a module."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir

from opsuite.importer import shards
from opsuite.importer.attributes import attributes_of, type_of
from opsuite.importer.listing import (
    Body,
    Branch,
    Call,
    Item,
    Listing,
    Literal,
    Loop,
    ShardMap,
    Unit,
    numbered,
    values_in,
)
from opsuite.importer.parsing import callee_of, grid_of, main_of, named, target_of, walk
from opsuite.importer.places import Place
from opsuite.importer.reader import RETURNS, Reader
from opsuite.program.constant import Constant, literal
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Node, Program
from opsuite.steps.arithmetic import Add
from opsuite.steps.comparisons import Compare

_Head = tuple[int, tuple[int, ...], tuple[int, ...], Place]
"""What every item starts with."""
_BRANCHES = ("stablehlo.case", "stablehlo.if")


def listing_of(module: Any, file: str, program: Program, home: str = "") -> Listing:
    """`program` has the module's steps. They serve where its own values are not plain arrays on one replica."""
    ops, values = numbered(module)
    has_tuples = any(isinstance(value.type, ir.TupleType) for value in values)
    has_shards = any(target_of(op).startswith("xla.sdy.GlobalToLocal") for op in ops)
    if has_tuples or has_shards or grid_of(module).replicas > 1:
        return Listing.of_steps(program)
    locate = functools.partial(Place.of, file=file, home=home)
    with module.context:
        lister = _Lister(module, locate, ops, values, opens_shard_maps=True)
        main = lister.function(main_of(module), 1)
        if lister.shares_a_function:
            lister = _Lister(module, locate, ops, values, opens_shard_maps=False)
            main = lister.function(main_of(module), 1)
        return Listing(main, lister.types, grid_of(module).partitions > 1, stride=len(values))


class _Lister:
    def __init__(
        self,
        module: Any,
        locate: Callable[[Any], Place],
        ops: Sequence[Any],
        values: Sequence[Any],
        opens_shard_maps: bool,
    ):
        self._locate = locate
        self._opens_shard_maps = opens_shard_maps
        self._reader = Reader(module)
        self._functions = named(module, "func.func")
        self._ops = {op: number for number, op in enumerate(ops)}
        self._values = {value: number for number, value in enumerate(values)}
        self._calling_lines: list[str] = []
        self._implied = itertools.count(-2, -1)
        self._literals: dict[int, np.ndarray] = {}
        self._bodies: dict[tuple[Any, int], Body] = {}
        self.types = {number: type for number, value in enumerate(values) if (type := type_of(value.type))}

    @property
    def shares_a_function(self) -> bool:
        """Whether one is called both within a `shard_map` and without. It cannot be exposed in both ways."""
        return len({op for op, _ in self._bodies}) < len(self._bodies)

    def function(self, op: Any, devices: int) -> Body:
        if (op, devices) not in self._bodies:
            self._bodies[op, devices] = self._body(op.regions[0], devices)
        return self._bodies[op, devices]

    def _number(self, value: Any, device: int) -> int:
        first = self._values[value]
        number = first + device * len(self._values)
        if first in self.types:
            self.types[number] = self.types[first]
        return number

    def _numbers(self, values: Sequence[Any], devices: int) -> tuple[int, ...]:
        return tuple(self._number(value, device) for value in values for device in range(devices))

    def _body(self, region: Any, devices: int) -> Body:
        block = region.blocks[0]
        *ops, last = (view.operation for view in block)
        assert last.name in RETURNS
        ops = [op for op in ops if any(self._values[value] in self.types for value in op.results)]
        items = tuple(item for op in ops for item in self._items(op, devices))
        return Body(self._numbers(block.arguments, devices), items, self._numbers(last.operands, devices))

    def _items(self, op: Any, devices: int) -> Iterator[Item]:
        """A loop or a branch that each device may take in a way of its own is one unit."""
        number = self._ops[op]
        place = self._locate(op)
        if place.line in self._calling_lines:  # JAX traces a helper once, and it keeps the line of that first call.
            place = dataclasses.replace(place, is_library=True)
        head = number, self._numbers(op.operands, devices), self._numbers(op.results, devices), place
        if op.name.endswith(".constant"):
            array = attributes_of(op)["value"]
            for result in head[2]:
                self._literals[result] = array
                yield Literal(number, (), (result,), place, array)
        elif op.name == "func.call" and (callee := callee_of(op)):
            self._calling_lines.append(place.line)
            function = self.function(self._functions[callee], devices)
            self._calling_lines.pop()
            yield Call(*head, function)
        elif op.name == "stablehlo.while" and (loop := self._loop(op, head, devices)):
            yield loop
        elif op.name in _BRANCHES and devices == 1:
            yield Branch(*head, tuple(self._body(region, 1) for region in op.regions), op.name == "stablehlo.if")
        elif op.name == "sdy.manual_computation" and devices == 1 and (mapped := self._shard_map(op, head)):
            yield mapped
        elif self._reader.differs_between_devices(op):
            yield self._unit(op, place, range(devices))
        else:
            yield from (self._unit(op, place, [device]) for device in range(devices))

    def _loop(self, op: Any, head: _Head, devices: int) -> Loop | None:
        condition, body = (self._body(region, devices) for region in op.regions)
        trips = self._trips(head[1], condition, body)
        if devices > 1 and trips is None and not self._reader.differs_between_devices(op):
            return None
        return Loop(*head, Body(condition.arguments, condition.items, condition.results[:1]), body, trips)

    def _shard_map(self, op: Any, head: _Head) -> ShardMap | None:
        """None where the compiler still partitions its body over some axes."""
        name = shards.mesh_name(op)
        mesh = self._reader.meshes[name]
        is_manual = all(f'"{axis}"' in str(op.attributes["manual_axes"]) for axis in mesh)
        if not (self._opens_shard_maps and is_manual and all(x in self.types for x in (*head[1], *head[2]))):
            return None
        devices = math.prod(mesh.values())
        body = self._body(op.regions[0], devices)
        cutting = Program()
        joining = Program()
        parts = [joining.fresh(self.types[number]) for number in body.results]
        wholes = [[cutting.fresh(self.types[number])] for number in head[1]]
        cutting.outputs = [node for nodes in shards.cut(cutting, op, wholes, self._reader.meshes) for node in nodes]
        each = [parts[start : start + devices] for start in range(0, len(parts), devices)]
        joining.outputs = [node for (node,) in shards.joined(joining, op, each, self._reader.meshes)]
        arguments, results = (tuple(map(self._like, numbers)) for numbers in head[1:3])
        items = (
            *self._implied_units(cutting, arguments, body.arguments, head[3]),
            *body.items,
            *self._implied_units(joining, body.results, results, head[3]),
        )
        axes = ", ".join(f'"{axis}"' for axis in mesh)
        return ShardMap(*head, Body(arguments, items, results), devices, f"@{name}, [{{{axes}}}")

    def _like(self, number: int) -> int:
        """A new value of that one's type."""
        new = next(self._implied)
        self.types[new] = self.types[number]
        return new

    def _implied_units(
        self, program: Program, operands: Sequence[int], results: Sequence[int], place: Place
    ) -> Iterator[Unit]:
        """One for each result."""
        numbers = dict(zip(program.arguments, operands))
        for node, result in zip(program.outputs, results):
            own = Program()
            copies: dict[Node, Node] = {}
            for each in program.needed([node]):
                arguments = (copies[x] for x in each.operands)
                copies[each] = own.apply(each.step, *arguments) if each.step else own.fresh(each.type)
            own.outputs = [copies[node]]
            used = tuple(numbers[each] for each in copies if not each.step)
            yield Unit(next(self._implied), used, (result,), place, own, "shard_map", is_implied=True)

    def _unit(self, op: Any, place: Place, devices: Sequence[int]) -> Item:
        program = Program()
        inner = set(values_in([op, *walk(op)])) - set(op.results)
        used = (value for each in (op, *walk(op)) for value in each.operands if value not in inner)
        nodes: dict[Any, list[Node | None]] = {value: [] for value in used}
        operands = []
        for value, device in itertools.product(nodes, devices):
            own = self._number(value, device)
            if own not in self.types:
                nodes[value].append(None)
            elif own in self._literals and not self.types[own].shape:
                nodes[value].append(literal(program, self._literals[own], self.types[own], private=True))
            else:
                nodes[value].append(program.fresh(self.types[own]))
                operands.append(own)
        read = zip(op.results, self._reader.operation(program, op, nodes, len(devices)))
        every = {self._number(value, device): node for value, each in read for device, node in zip(devices, each)}
        results = {number: node for number, node in every.items() if number in self.types}
        program.outputs = list(results.values())
        if op.name == "stablehlo.broadcast_in_dim" and not operands and not program.output.type.shape:
            (result,) = results  # JAX spells the initial value of a window so.
            self._literals[result] = self._literals[self._number(op.operands[0], devices[0])]
        kind = target_of(op).removeprefix("stablehlo.").removeprefix("chlo.")
        return Unit(self._ops[op], tuple(operands), tuple(results), place, program, kind)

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
