"""Cuts a large program down to a small one, which computes only some elements of its results.

Each step says in `Step.sampled` which elements of its operands the wanted ones need. The small program has the same
arithmetic as the large one, so the ordinary rules bound its errors.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np

from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation, Site, lone_step
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Move
from opsuite.program.places import NOWHERE, strides_of
from opsuite.program.promises import Device
from opsuite.program.step import Step, Unsampled
from opsuite.program.types import Shape, Type

# So many multiplications in a matrix product cost the reference as much as one element does.
_PRODUCTS_PER_ELEMENT = 32


class TooCostly(Unsampled):
    """Fewer elements may still be sampled."""


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """Some elements of an input of the large program."""

    name: str
    places: np.ndarray


class Sampler:
    """Builds the small `program`. Places may be an array of any shape, which the node for them then has."""

    def __init__(self, large: Program, tables: Mapping[str, np.ndarray], budget: int):
        """Each input repeats its flat table. The small program may hold about `budget` elements."""
        self.program = Program()
        self.program.differentiated = large.differentiated
        self.program.has_unseen_steps = not lone_step(large)
        self.excerpts: dict[str, Excerpt] = {}
        """What each input of the small program holds."""
        self.reads_data = False
        """Whether other data, such as other group sizes, would give another program."""
        self.is_blunt = False
        """Whether some value hardly depends on which of its terms count, because they repeat."""
        self._large = large
        self._tables = tables
        self._budget = budget
        self._spent = 0
        self._made: dict[tuple[Node, Shape, int], tuple[np.ndarray, Node]] = {}

    def finish(self, outputs: Sequence[Node], places: Sequence[np.ndarray]) -> Program:
        """The program whose results are these places of these nodes, each in a row."""
        for node, wanted in zip(outputs, places):
            if wanted.size:
                small = self.picked(np.arange(wanted.size), self.at(node, wanted))
            else:
                small = self.known(np.zeros(0), node.type.dtype)
            if self._large.sharded:
                small.sharding = ("",)
            self.program.outputs.append(small)
        return self.program

    def at(self, node: Node, places: np.ndarray) -> Node:
        """The small program's node for these elements of `node`. Raises `Unsampled`."""
        key = node, places.shape, int(places.sum())
        if key not in self._made or not np.array_equal(self._made[key][0], places):
            small = node.step.sampled(self, node, places) if node.step else self._input(node, places)
            self._made[key] = places, small
        return self._made[key][1]

    def moved(self, node: Node, places: np.ndarray) -> Node:
        """The same behind a move. The places have done its work, but some bounds ask whether an operand was moved."""
        return self.apply(Moved(), self.at(node, places))

    def padded(self, node: Node, places: np.ndarray, filler: complex = 0) -> Node:
        """As `at`, with `filler` for the places that are `NOWHERE`."""
        is_real = places != NOWHERE
        if is_real.all():
            return self.at(node, places)
        data = self.at(node, np.maximum(places, 0))
        picks = np.where(is_real, np.arange(places.size).reshape(places.shape), places.size)
        return self.picked(picks, data, self.known(np.array(filler), node.type.dtype))

    def merged(self, nodes: Sequence[Node], origins: Sequence[np.ndarray]) -> Node:
        """Each element from the last of `nodes` in which it has a place."""
        picks = np.zeros(origins[0].shape, np.int64)
        parts: list[Node] = []
        for node, places in zip(nodes, origins):
            is_real = places != NOWHERE
            wanted = places[is_real]
            picks[is_real] = sum(part.type.size for part in parts) + np.arange(wanted.size)
            # An operand that gives nothing is kept, since the bounds ask what else a program computes.
            parts.append(self.at(node, wanted if wanted.size else np.zeros(1, np.int64)))
        return self.picked(picks, *parts)

    def picked(self, picks: np.ndarray, *small: Node) -> Node:
        """Elements of nodes of the small program, counted through all of them."""
        return self.apply(Pick(np.asarray(picks)), *small)

    def known(self, array: np.ndarray, dtype: str) -> Node:
        return self.enclosed(Enclosure.of(array, dtype))

    def enclosed(self, values: Enclosure) -> Node:
        return self.apply(Known(values))

    def unspecified(self, small: Node, where: np.ndarray) -> Node:
        """With anything allowed at `where`."""
        return self.apply(Opened(where), small) if where.any() else small

    def apply(self, step: Step, *small: Node) -> Node:
        node = self.program.apply(step, *small)
        if getattr(step, "contracts", False):
            self.spend(node.work // _PRODUCTS_PER_ELEMENT)
        return node

    def values(self, node: Node) -> np.ndarray:
        """All of an operand that steers, such as group sizes."""
        self.reads_data = True
        self.spend(node.type.size)
        sampler = Sampler(self._large, self._tables, self._budget)
        program = sampler.finish([node], [np.arange(node.type.size)])
        inputs = {
            name: Enclosure.of(array, program.inputs[name].type.dtype)
            for name, array in sampler.arrays(self._tables).items()
        }
        (result,) = Evaluation.of(program, inputs, Device()).results
        if result.doubtful:
            raise Unsampled("an index or a length is in doubt")
        return result.numbers.reshape(node.type.shape)

    def period(self, node: Node) -> int | None:
        """After how many places its values repeat, if they are sure to."""
        if not node.step:
            return self._tables[node.name].size
        if not (node.operands and node.step.keeps_places):
            return 1 if node.step.is_uniform else None
        periods = {self.period(operand) for operand in node.operands} - {1}
        return None if len(periods) > 1 else next(iter(periods), 1)

    def spend(self, elements: int) -> None:
        """A step calls this before it lists many places."""
        self._spent += elements
        if self._spent > self._budget:
            raise TooCostly("one element of its result depends on too many others")

    def offsets(self, shape: Shape, axes: Sequence[int], times: int) -> np.ndarray:
        """The places of all elements along these axes, in a row. They are to be added to `times` others."""
        self.spend(times * math.prod(shape[axis] for axis in axes))
        offsets = np.zeros(1, np.int64)
        for axis in axes:
            offsets = np.add.outer(offsets, np.arange(shape[axis]) * strides_of(shape)[axis]).ravel()
        return offsets

    def arrays(self, tables: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The inputs of the small program."""
        return {name: looked_up(tables[each.name], each.places) for name, each in self.excerpts.items()}

    def _input(self, node: Node, places: np.ndarray) -> Node:
        name = f"{node.name}_{len(self.excerpts)}"
        self.excerpts[name] = Excerpt(node.name, places)
        spec = self._large.inputs[node.name]
        return self.program.input(dataclasses.replace(spec, name=name, type=node.type.with_shape(places.shape)))


def looked_up(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Of the array that repeats `table`."""
    return np.asarray(table[places % table.size])


class _OnlySampled(Step):
    def call(self, *operands: str) -> str:
        raise NotImplementedError("only the reference evaluates a sample")


class Moved(_OnlySampled, Move):
    def infer(self, *operands: Type) -> Type:
        return operands[0]

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0]


@dataclasses.dataclass(frozen=True, eq=False)
class Pick(_OnlySampled, Move):
    """Elements of its operands, which are counted as if they stood in one row."""

    picks: np.ndarray

    def infer(self, *operands: Type) -> Type:
        return operands[0].with_shape(self.picks.shape)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return np.concatenate([np.ravel(operand) for operand in operands])[self.picks]


@dataclasses.dataclass(frozen=True, eq=False)
class Known(_OnlySampled):
    values: Enclosure

    def infer(self, *operands: Type) -> Type:
        return Type(self.values.value.shape, self.values.dtype)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return self.values


@dataclasses.dataclass(frozen=True, eq=False)
class Opened(_OnlySampled):
    where: np.ndarray

    @property
    def computes(self) -> bool:
        return False

    def infer(self, *operands: Type) -> Type:
        return operands[0]

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return operands[0].opened(self.where)
