"""What `jax.vjp`, `jax.jvp`, `jax.vmap` and `lax.map` should compute, as rewrites of a program.

Each gives a straight line again, so that they compose and one error analysis serves them all.
"""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np

from opsuite.errors import require
from opsuite.program.arithmetic import Add, Gate
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Input, Node, Program, Step, Type
from opsuite.program.moves import Broadcast, Concatenate, Full, Reshape, Slice


@dataclasses.dataclass(frozen=True)
class Adjoint(Step):
    """`forward` transposed in operand `slot`, where the result's cotangent now stands."""

    forward: Step
    slot: int
    type: Type

    @property
    def algebra(self) -> Literal["sum", "product"]:
        return "product" if self.forward.algebra == "product" else "sum"

    @property
    def vanishes(self) -> bool:
        return self.forward.vanishes

    def infer(self, *operands: Type) -> Type:
        return self.type

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return self.forward.adjoint(self.slot, self.type.shape, *operands)

    def call(self, *operands: str) -> str:
        raise NotImplementedError("JAX derives its own adjoints")

    def work(self, result: Type, *operands: Type) -> int:
        forward_operands = [self.type if i == self.slot else type for i, type in enumerate(operands)]
        return self.forward.work(operands[self.slot], *forward_operands) + result.size


def vjp(program: Program, wrt: str, cotangent: str) -> Program:
    """The gradient for input `wrt`, given a new input `cotangent`. Complex values are not conjugated."""
    result, inputs, output = _copy(program, [wrt])
    forward = list(result.nodes)
    active = {inputs[wrt]}
    for node in forward:
        if any(node.operands[slot] in active for slot in _linear_slots(node)):
            active.add(node)
    terms: dict[Node, list[Node]] = {output: [result.input(Input(cotangent, output.type))]}
    for node in reversed(forward):
        if node.step and node in active and node in terms:
            total = _total(result, terms[node], node.type)
            for slot in _linear_slots(node):
                if node.operands[slot] in active:
                    terms.setdefault(node.operands[slot], []).append(_pull_back(result, node, slot, total))
    result.output = _total(result, terms.get(inputs[wrt], []), inputs[wrt].type)
    return result


def jvp(program: Program, tangents: Mapping[str, str]) -> Program:
    """The output's tangent, given a new input `tangents[name]` for each input that varies."""
    result, inputs, output = _copy(program, tangents)
    forward = list(result.nodes)
    known = {inputs[name]: result.input(Input(new, inputs[name].type)) for name, new in tangents.items()}
    for node in forward:
        slots = [slot for slot in _linear_slots(node) if node.operands[slot] in known]
        if slots:
            terms = [_push_forward(result, node, slot, known[node.operands[slot]]) for slot in slots]
            known[node] = _total(result, terms, node.type)
    result.output = known.get(output) or _total(result, [], output.type)
    return result


def mapped(program: Program, axes: Mapping[str, int], out_axis: int, size: int, share: bool) -> Program:
    """The program once for each of `size` slices of the inputs in `axes`, stacked along `out_axis`.

    With `share`, what depends on no slice is computed once, as `vmap` does and a scan does not. That decides where
    a gradient is summed over the slices, and so in which type.
    """
    result = Program()
    inputs = {}
    for name, spec in program.inputs.items():
        type = _with_new_axis(spec.type, axes[name], size) if name in axes else spec.type
        inputs[name] = result.input(dataclasses.replace(spec, type=type))
    stackable = _with_new_axis(program.output.type, out_axis, 1)
    kept = tuple(axis for axis in range(stackable.rank) if axis != out_axis)
    varying: set[Node] = set()
    for node in program.nodes:
        if node.name in axes or varying.intersection(node.operands):
            varying.add(node)
    outputs, shared = [], dict[Node, Node]()
    for index in range(size):
        slices = dict(inputs)
        for name, axis in axes.items():
            piece = result.apply(Slice(axis, index, index + 1), inputs[name])
            slices[name] = result.apply(Reshape(program.inputs[name].type.shape), piece)
        copies = result.inline(program, slices, shared)
        shared = {node: copy for node, copy in copies.items() if share and node not in varying}
        outputs.append(result.apply(Broadcast(stackable.shape, kept), copies[program.output]))
    result.output = result.apply(Concatenate(out_axis), *outputs)
    return result


def _with_new_axis(type: Type, axis: int, size: int) -> Type:
    return type.with_shape((*type.shape[:axis], size, *type.shape[axis:]))


def _copy(program: Program, varying: Iterable[str]) -> tuple[Program, dict[str, Node], Node]:
    for name in varying:
        dtype = program.inputs[name].type.dtype
        require(DTYPES[dtype].inexact, f"cannot differentiate with respect to {name}, which is {dtype}")
    result = Program()
    inputs = {name: result.input(spec) for name, spec in program.inputs.items()}
    return result, inputs, result.inline(program, inputs)[program.output]


def _linear_slots(node: Node) -> Iterable[int]:
    """The operands through which a derivative flows."""
    if isinstance(node.step, Gate):
        return [0]
    if isinstance(node.step, Adjoint) and node.step.algebra == "sum":
        return [node.step.slot]
    return range(len(node.operands))


def _total(program: Program, terms: list[Node], type: Type) -> Node:
    if not terms:
        return program.apply(Full(0, type))
    return functools.reduce(lambda a, b: program.apply(Add(), a, b), terms)


def _with(program: Program, node: Node, slot: int, value: Node) -> list[Node]:
    """The node's operands with `value` in `slot`. A product keeps the others; a sum drops them."""
    assert node.step
    keep = node.step.algebra == "product"
    return [
        value if i == slot else operand if keep else program.apply(Full(0, operand.type))
        for i, operand in enumerate(node.operands)
    ]


def _push_forward(program: Program, node: Node, slot: int, tangent: Node) -> Node:
    assert node.step
    if isinstance(node.step, Gate):
        return program.apply(node.step, tangent, node.operands[-1])
    return program.apply(node.step, *_with(program, node, slot, tangent))


def _pull_back(program: Program, node: Node, slot: int, cotangent: Node) -> Node:
    step, type = node.step, node.operands[slot].type
    assert step
    if isinstance(step, Gate):
        return program.apply(step, cotangent, node.operands[-1])
    if not isinstance(step, Adjoint):
        return program.apply(Adjoint(step, slot, type), *_with(program, node, slot, cotangent))
    operands = _with(program, node, step.slot, cotangent)
    if slot == step.slot:
        return program.apply(step.forward, *operands)
    operands[slot] = node.operands[step.slot]
    return program.apply(Adjoint(step.forward, slot, type), *operands)
