"""Lets a derivative be written as a formula."""

import dataclasses

from opsuite.program.constant import full
from opsuite.program.graph import Node, Program
from opsuite.program.step import KINDS, Step


@dataclasses.dataclass(frozen=True)
class Term:
    """A node, with operators that append steps."""

    program: Program
    node: Node

    def __call__(self, step: Step | str, *others: "Term | float") -> "Term":
        """A step without attributes may be given by its kind."""
        step = KINDS[step]() if isinstance(step, str) else step
        return Term(self.program, self.program.apply(step, self.node, *(self._like(x).node for x in others)))

    def _like(self, other: "Term | float") -> "Term":
        return other if isinstance(other, Term) else Term(self.program, full(self.program, other, self.node.type))

    def __add__(self, other: "Term | float") -> "Term":
        return self("add", other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self("subtract", other)

    def __mul__(self, other: "Term | float") -> "Term":
        return self("multiply", other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self("divide", other)

    def __rsub__(self, other: float) -> "Term":
        return self._like(other) - self

    def __rtruediv__(self, other: float) -> "Term":
        return self._like(other) / self

    def __neg__(self) -> "Term":
        return self("negate")
