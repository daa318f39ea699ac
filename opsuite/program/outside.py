"""What a step sees of the two sources of graphs: a StableHLO module, and the generator."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from opsuite.program.choices import Choices
from opsuite.program.graph import Node, Program
from opsuite.program.step import Step
from opsuite.program.types import Axes, Shape, Type

if TYPE_CHECKING:
    from opsuite.program.block import Block

ANY: tuple[str, ...] = ("bool", "int", "uint", "float", "complex")
NUMBERS = ANY[1:]
REAL = ANY[1:4]
ORDERED = ANY[:4]
BITS = ANY[:3]
INTEGERS = ANY[1:3]
FLOATS = ANY[3:4]
INEXACT = ANY[3:]


@dataclasses.dataclass(frozen=True)
class Operation:
    """One operation of a module, in plain Python."""

    name: str
    operands: Sequence[Node]
    results: Sequence[Type]
    attributes: Mapping[str, Any]
    """By StableHLO's names. The fields of dimension numbers stand among them."""
    regions: Sequence["Block"] = ()
    captured: Sequence[Node] = ()
    """The outer values that the regions use. Each region takes them after its own arguments."""


class Draft(Protocol):
    """A graph that is being drawn."""

    choices: Choices
    program: Program
    mesh: Shape

    def operand(self, kinds: Sequence[str] = ANY, min_rank: int = 0) -> Node:
        """A value with one of these kinds of dtype: mostly the latest, else an earlier one or a new input."""

    def like(self, type: Type) -> Node:
        """Another operand: an earlier value, a new input, a constant or a broadcast."""

    def index(self, shape: Shape, extent: int, dtype: str, plain: bool = False) -> Node:
        """Integers, mostly from 0 to just below `extent`. A `plain` one is a new input, which follows its role."""

    def index_dtype(self) -> str: ...

    def block(self, inputs: Sequence[Type], results: Sequence[Type | None], collectives: bool = False) -> "Block":
        """A body. None stands for a result of any type."""

    def size(self) -> int: ...

    def dtype(self, kinds: Sequence[str] = ANY) -> str: ...

    def axis(self, node: Node) -> int: ...

    def axes(self, node: Node) -> Axes:
        """One or more, in order."""

    def apply(self, step: Step, *operands: Node) -> Node: ...
