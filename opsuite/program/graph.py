"""Types, steps and the straight line that they form."""

import abc
import dataclasses
import math
from collections.abc import Mapping
from typing import Literal

import numpy as np

Shape = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Type:
    shape: Shape
    dtype: str

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def with_shape(self, shape: Shape) -> "Type":
        return Type(tuple(shape), self.dtype)

    def with_axis(self, axis: int, size: int) -> "Type":
        return self.with_shape((*self.shape[:axis], size, *self.shape[axis + 1 :]))


class Step(abc.ABC):
    """One kind of operation: its shape rule, its NumPy evaluation, its adjoint and its JAX call.

    `evaluate` and `adjoint` get arrays widened to float64, complex128 or int64, and never round.
    """

    @property
    @abc.abstractmethod
    def algebra(self) -> Literal["move", "sum", "product", "other"]:
        """What error bounds and derivatives may assume.

        A `move` copies elements. A `sum` adds elements of its operands. A `product` is linear in each
        operand, with coefficients of 1. `other` is neither, and must be exact.
        """

    @abc.abstractmethod
    def infer(self, *operands: Type) -> Type:
        """The result's type. Raises `CaseError` for operands that do not fit."""

    @abc.abstractmethod
    def evaluate(self, *operands: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def call(self, *operands: str) -> str:
        """A Python expression over `jax`, `jnp`, `lax` and `np`. `ops.f` is the target's `f`."""

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        """The cotangent, of `shape`, for operand `slot`; the result's cotangent stands in that slot."""
        raise NotImplementedError(f"{type(self).__name__} has no adjoint")

    @property
    def vanishes(self) -> bool:
        """Whether the result is all zeros whatever the operands hold."""
        return False

    def work(self, result: Type, *operands: Type) -> int:
        """Roughly how many multiplications or copies an evaluation takes."""
        return result.size


@dataclasses.dataclass(frozen=True)
class Input:
    """An array that the oracle fills."""

    name: str
    type: Type
    live: tuple[tuple[int, int], ...] | None = None
    """The elements that may be read, as (count, stride) pairs over the flat array. None is all of them."""
    offset: int = 0
    """The flat index of the first live element."""
    constant: Literal["data", "splat", "zero", "identity"] | None = None
    """What it holds, if it is baked into the program."""


@dataclasses.dataclass(eq=False)
class Node:
    """A named value: an input, or a step applied to earlier nodes."""

    name: str
    type: Type
    step: Step | None = None
    operands: tuple["Node", ...] = ()

    @property
    def work(self) -> int:
        return self.step.work(self.type, *(operand.type for operand in self.operands)) if self.step else 0


class Program:
    """Inputs and the nodes computed from them, in order."""

    output: Node

    def __init__(self) -> None:
        self.inputs: dict[str, Input] = {}
        self.nodes: list[Node] = []

    def input(self, spec: Input) -> Node:
        self.inputs[spec.name] = spec
        self.nodes.append(Node(spec.name, spec.type))
        return self.nodes[-1]

    def fresh(self, type: Type) -> Node:
        """A further input, such as a bias."""
        return self.input(Input(f"u{len(self.inputs)}", type))

    def apply(self, step: Step, *operands: Node) -> Node:
        result = step.infer(*(operand.type for operand in operands))
        self.nodes.append(Node(f"t{len(self.nodes)}", result, step, operands))
        return self.nodes[-1]

    def inline(
        self, other: "Program", inputs: Mapping[str, Node], done: Mapping[Node, Node] | None = None
    ) -> dict[Node, Node]:
        """Appends the steps of `other` but those `done`, fed from `inputs`. Returns the copy of each of its nodes."""
        copies = dict(done or {})
        for node in (node for node in other.nodes if node not in copies):
            operands = (copies[operand] for operand in node.operands)
            copies[node] = self.apply(node.step, *operands) if node.step else inputs[node.name]
        return copies

    def needed(self) -> list[Node]:
        """The nodes that the output depends on, in order."""
        wanted = {self.output}
        for node in reversed(self.nodes):
            if node in wanted:
                wanted.update(node.operands)
        return [node for node in self.nodes if node in wanted]

    @property
    def vanishes(self) -> bool:
        """Whether the output is plainly empty or all zeros, on any data."""
        zero: dict[Node, bool] = {}
        for node in self.needed():
            if not node.type.size:
                zero[node] = True
            elif not node.step:
                zero[node] = self.inputs[node.name].constant == "zero"
            else:
                operands = [zero[operand] for operand in node.operands]
                inherited = any(operands) if node.step.algebra in ("product", "other") else all(operands or [False])
                zero[node] = inherited or node.step.vanishes
        return zero[self.output]

    @property
    def work(self) -> int:
        return sum(node.work for node in self.needed())

    @property
    def foldable_work(self) -> int:
        """The work on constant inputs alone. XLA does it while compiling, in an interpreter."""
        folded: set[Node] = set()
        for node in self.needed():
            if all(o in folded for o in node.operands) if node.step else self.inputs[node.name].constant:
                folded.add(node)
        return sum(node.work for node in folded if any(operand.type.rank for operand in node.operands))

    @property
    def elements(self) -> int:
        """The size of the largest array."""
        return max(node.type.size for node in self.nodes)


def call(function: str, *arguments: object, **keywords: object) -> str:
    """Python source for a call. Strings are source already; keywords that are None are left out."""
    named = (f"{name}={value}" for name, value in keywords.items() if value is not None)
    return f"{function}({', '.join([*map(str, arguments), *named])})"


def dtype_source(dtype: str) -> str:
    return "jnp.bool_" if dtype == "bool" else f"jnp.{dtype}"
