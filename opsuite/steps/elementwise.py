"""What steps that work element by element share."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

from opsuite.errors import require
from opsuite.program.graph import Node, Program
from opsuite.program.outside import ANY, Draft
from opsuite.program.step import Step, call
from opsuite.program.types import Type


@dataclasses.dataclass(frozen=True)
class Elementwise(Step):
    """Its operands have one type, which by default is also the result's."""

    function: ClassVar[str]
    """Its name in `lax`, or a format string with a place for each operand."""
    arity: ClassVar[int] = 1
    takes: ClassVar[Sequence[str]] = ANY
    """Kinds of dtype."""
    drawn_on: ClassVar[Sequence[str]] = ()
    """Those of them that JAX's function takes, if that is fewer."""
    pointwise = True

    def infer(self, *operands: Type) -> Type:
        first = operands[0]
        if operands != (first,) * self.arity or first.kind not in self.takes:
            require(False, f"it takes {self.arity} of one type, which is {' or '.join(self.takes)}")
        return first

    def call(self, *operands: str) -> str:
        return self.function.format(*operands) if "{" in self.function else call(f"lax.{self.function}", *operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        return g.apply(cls(), *cls.draw_operands(g))

    @classmethod
    def draw_operands(cls, g: Draft) -> Sequence[Node]:
        first = g.operand(cls.drawn_on or cls.takes)
        return g.choices.shuffled([first, *(g.like(first.type) for _ in range(1, cls.arity))])


class Diagonal(Elementwise):
    """Its derivative scales each element, and so is its own transpose."""

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        return self.tangent(program, node, slot, cotangent)


class Stepped(Diagonal):
    """Constant between its jumps."""

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        return None
