"""A module operation by operation, with its calls, loops and branches as they stand.

Operations and values have numbers, by which `exposing` finds them again in a copy of the module. The body of a
`shard_map` is listed for all of its devices in step, and each device's values have numbers of their own.
"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opsuite.importer.parsing import walk
from opsuite.importer.places import Place
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Node, Program
from opsuite.program.types import Type
from opsuite.steps.opaque import Opaque
from opsuite.steps.random_bits import RandomBits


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
    is_implied: bool = False
    """Whether the module has no operation for it, as where a `shard_map` cuts and joins its arrays."""

    @functools.cached_property
    def nodes(self) -> list[Node]:
        return [node for node in self.program.needed() if node.step]

    @functools.cached_property
    def opaque(self) -> str:
        """Why it cannot be evaluated, if it cannot."""
        return next((x.step.reason for x in self.program.everywhere() if isinstance(x.step, Opaque)), "")

    @property
    def is_followed(self) -> bool:
        """Whether only the device can say what it gives."""
        return bool(self.opaque) or isinstance(self.program.output.step, RandomBits)

    @functools.cached_property
    def is_operation(self) -> bool:
        """False for one that only makes a constant or marks a sharding."""
        if self.is_implied:
            return False
        return bool(self.opaque) or any(x.operands and x.step and x.step.kind != "identity" for x in self.nodes)


@dataclasses.dataclass(frozen=True, eq=False)
class Call(Item):
    function: Body

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.function,)


@dataclasses.dataclass(frozen=True, eq=False)
class ShardMap(Call):
    devices: int
    stacking: str
    """The start of a sharding that splits a first axis over all of them."""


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
    stride: int = 1 << 62
    """From the number of a value on one device to that on the next. One that the module lacks has a negative number."""
    result_names: tuple[str, ...] = ()

    def name_of(self, position: int) -> str:
        """Of a result, as its user knows it."""
        if len(self.main.results) == 1:
            return "the result"
        return self.result_names[position] if len(self.result_names) == len(self.main.results) else f"result {position}"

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
        bodies = (item.body,) if isinstance(item, Loop) else item.bodies
        for inner in bodies:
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
