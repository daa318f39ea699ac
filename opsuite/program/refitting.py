"""Builds a program again with something changed, and lets the sizes and dtypes of later steps follow."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from opsuite.errors import CaseError
from opsuite.program import edits
from opsuite.program.block import Block
from opsuite.program.constant import given_array, text_of
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Node, Program
from opsuite.program.step import Step
from opsuite.program.types import Input, Type


@dataclasses.dataclass(frozen=True, kw_only=True)
class Change:
    sizes: Mapping[int, int] = dataclasses.field(default_factory=dict)
    dtypes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    types: Mapping[Node, Type] = dataclasses.field(default_factory=dict)
    """Of particular inputs."""
    cut: Collection[Node] = ()
    """These become inputs."""
    given: Callable[[Node], np.ndarray | None] = lambda node: None
    """The values of a node that becomes an input."""
    from_the_end: bool = False
    """Whether given values that get fewer keep their last ones, and not their first."""
    bypassed: Mapping[Node, Node] = dataclasses.field(default_factory=dict)
    """Each gives way to an earlier node."""
    steps: Mapping[Node, Step] = dataclasses.field(default_factory=dict)
    dropped_operands: Mapping[Node, int] = dataclasses.field(default_factory=dict)
    outputs: Sequence[Node] | None = None
    dropped: Callable[[Type], Collection[int]] = lambda type: ()
    """The axes of size 1 that a value of this type loses."""


def refitted(program: Program, change: Change) -> Program:
    """Raises `CaseError` where a step cannot follow."""
    try:
        return _Refitting(program, change).result
    except (IndexError, ValueError, ZeroDivisionError) as error:
        raise CaseError(str(error)) from None


def refitted_block(block: Block, inputs: Sequence[Type]) -> Block:
    """The same steps, on inputs of other types."""
    if list(inputs) == block.input_types:
        return block
    sizes, dtypes = _followed(block.input_types, inputs)
    types = dict(zip(block.program.arguments, inputs))
    return Block.of(refitted(block.program, Change(types=types, sizes=sizes, dtypes=dtypes)))


def _followed(old: Sequence[Type], new: Sequence[Type]) -> tuple[dict[int, int], dict[str, str]]:
    """What became of each size and dtype. The first operand has the last word."""
    pairs = list(zip(old, new))[::-1]
    sizes = {a: b for x, y in pairs if x.rank == y.rank for a, b in zip(x.shape, y.shape) if a != 1}
    return sizes, {x.dtype: y.dtype for x, y in pairs}


def _corner(values: np.ndarray, old: Type, new: Type, change: Change) -> str | None:
    values = values.reshape(old.without(*change.dropped(old)).shape)
    if not (values.size and new.size and values.ndim == new.rank and (old.inexact == new.inexact or not old.inexact)):
        return None
    for axis, (had, size) in enumerate(zip(values.shape, new.shape)):
        start = had - size if change.from_the_end else 0
        values = values.take(np.arange(size) + start, axis, mode="wrap")
    return text_of(values.real if new.kind != "complex" else values, old.dtype if old.kind == new.kind else new.dtype)


class _Refitting:
    """An input or a constant gets its type only when it is first used, from what became of the operands beside it."""

    def __init__(self, old: Program, change: Change):
        self._old = old
        self._change = change
        self.result = Program()
        self._new: dict[Node, Node] = {}
        self._numbers = (n for n in range(10**6) if f"x{n}" not in old.inputs)
        for node, type in change.types.items():
            self._input(node, type)
        outputs = change.outputs or old.outputs
        for node in self._needed(outputs):
            if node in change.bypassed:
                self._new[node] = self._value(change.bypassed[node], change.sizes, change.dtypes)
            elif node.operands and node not in change.cut and node not in self._new:
                self._step(node)
        self.result.outputs = [self._value(node, change.sizes, change.dtypes) for node in outputs]

    def _needed(self, outputs: Sequence[Node]) -> list[Node]:
        wanted = set(outputs)
        for node in reversed(self._old.nodes):
            if node in wanted and node not in self._change.cut:
                wanted.update([self._change.bypassed[node]] if node in self._change.bypassed else node.operands)
        return [node for node in self._old.nodes if node in wanted]

    def _value(self, node: Node, sizes: Mapping[int, int], dtypes: Mapping[str, str]) -> Node:
        if node not in self._new and node.step and node not in self._change.cut:
            self._apply(node, [], sizes, dtypes)
        elif node not in self._new:
            shape = node.type.without(*self._change.dropped(node.type)).shape
            self._input(node, Type(tuple(sizes.get(n, n) for n in shape), dtypes.get(node.type.dtype, node.type.dtype)))
        return self._new[node]

    def _input(self, node: Node, type: Type) -> None:
        spec = Input(f"x{next(self._numbers)}", type) if node.step else self._old.inputs[node.name]
        values = None
        if node.step:
            values = self._change.given(node)
        elif spec.values:
            values = given_array(spec)
        if values is not None and (node.step or type != spec.type):
            spec = dataclasses.replace(spec, values=_corner(values, node.type, type, self._change))
        self._keep(node, self.result.input(dataclasses.replace(spec, type=type)))

    def _step(self, node: Node) -> None:
        done = [operand for operand in node.operands if operand in self._new]
        sizes, dtypes = _followed([x.type for x in done], [self._new[x].type for x in done])
        sizes = {**self._change.sizes, **sizes}
        dtypes = {**self._change.dtypes, **dtypes}
        # An index stays an integer, and a mask a boolean.
        alike = {old: new for old, new in dtypes.items() if DTYPES[old].integer and DTYPES[new].integer}
        data = [bool(node.step and node.step.is_data(slot)) for slot in range(len(node.operands))]
        operands = [self._value(x, sizes, dtypes if is_data else alike) for x, is_data in zip(node.operands, data)]
        operands = [x for slot, x in enumerate(operands) if slot != self._change.dropped_operands.get(node)]
        self._apply(node, operands, sizes, dtypes)

    def _apply(self, node: Node, operands: list[Node], sizes: Mapping[int, int], dtypes: Mapping[str, str]) -> None:
        change = self._change
        step = next((change.steps[result] for result in node.results if result in change.steps), node.step)
        assert step
        old = [type.without(*change.dropped(type)) for type in node.operand_types]
        step = edits.without_axes(step, [change.dropped(type) for type in (*node.operand_types, node.type)])
        step = edits.retyped(edits.resized(step, lambda n: sizes.get(n, n)), change.dtypes if operands else dtypes)
        new = self.result.apply(step.fitted(old, [operand.type for operand in operands]), *operands)
        for result, copy in zip(node.results, new.results, strict=True):
            if result not in change.cut and result not in change.bypassed:
                self._keep(result, copy)

    def _keep(self, old: Node, new: Node) -> None:
        self._new[old] = new
        dropped = self._change.dropped(old.type)
        spec = tuple(letters for axis, letters in enumerate(old.sharding or ()) if axis not in dropped)
        new.sharding = spec if old.sharding is not None and len(spec) == new.type.rank else None
