"""What `jax.vjp`, `jax.jvp`, `jax.vmap` and `lax.map` should compute, as rewrites of a flattened program.

Each gives a program again, so that they compose and one error analysis serves them all.
"""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence

from opsuite.errors import require
from opsuite.program.constant import full
from opsuite.program.graph import Node, Program
from opsuite.program.types import Input, Type
from opsuite.steps.arithmetic import Add
from opsuite.steps.moves import stacked, unstacked


def vjp(program: Program, wrt: str, cotangents: Sequence[str]) -> Program:
    """The gradient for input `wrt`, given a new input for the cotangent of each result. Nothing is conjugated."""
    result, inputs = _copy(program, [wrt])
    forward = list(result.nodes)
    given = dict[Node, list[Node]]()
    for name, output in zip(cotangents, result.outputs):
        given.setdefault(output, []).append(result.input(Input(name, output.type)))
    result.outputs = [_total(result, _pulled_back(result, forward, inputs[wrt], given), inputs[wrt].type)]
    return result


def jvp(program: Program, tangents: Mapping[str, str]) -> Program:
    """The tangent of each result, given a new input `tangents[name]` for each input that varies."""
    result, inputs = _copy(program, tangents)
    forward = result.needed()
    known = {inputs[name]: result.input(Input(new, inputs[name].type)) for name, new in tangents.items()}
    for node in forward:
        slots = [slot for slot in _varying_slots(node) if node.operands[slot] in known]
        terms = [node.step and node.step.tangent(result, node, slot, known[node.operands[slot]]) for slot in slots]
        if any(terms):
            known[node] = _total(result, [term for term in terms if term], node.type)
    result.outputs = [known.get(output) or full(result, 0, output.type) for output in result.outputs]
    return result


def mapped(program: Program, axes: Mapping[str, int], out_axes: Sequence[int], size: int, share: bool) -> Program:
    """The program once for each of `size` slices of the inputs in `axes`, with its results stacked along `out_axes`.

    With `share`, what depends on no slice is computed once, as `vmap` does and a scan does not. That decides where
    a gradient is summed over the slices, and so in which type.
    """
    result = Program()
    result.differentiated = program.differentiated
    inputs = {}
    for name, spec in program.inputs.items():
        if name in axes:
            role = spec.role and spec.role.with_new_axis(axes[name])
            spec = dataclasses.replace(spec, type=spec.type.with_new_axis(axes[name], size), role=role)
        inputs[name] = result.input(spec)
    varying: set[Node] = set()
    for node in program.nodes:
        if node.name in axes or varying.intersection(node.operands):
            varying.add(node)
    outputs = []
    shared = dict[Node, Node]()
    for index in range(size):
        slices = inputs | {name: unstacked(result, inputs[name], axis, index) for name, axis in axes.items()}
        copies = result.inline(program, slices, shared)
        shared = {node: copy for node, copy in copies.items() if share and node not in varying}
        outputs.append([copies[output] for output in program.outputs])
    result.outputs = [stacked(result, pieces, axis) for pieces, axis in zip(zip(*outputs), out_axes)]
    return result


def _copy(program: Program, varying: Iterable[str]) -> tuple[Program, dict[str, Node]]:
    for type in [*(program.inputs[name].type for name in varying), *(output.type for output in program.outputs)]:
        require(type.inexact, f"cannot differentiate {type.dtype}")
    result = program.flattened(fully=True).copy()
    result.differentiated = True
    return result, {node.name: node for node in result.arguments}


def _varying_slots(node: Node) -> list[int]:
    """The operands through which a derivative may flow."""
    if not (node.step and node.type.inexact):
        return []
    return [slot for slot, operand in enumerate(node.operands) if operand.type.inexact and node.step.is_data(slot)]


def _total(program: Program, terms: list[Node], type: Type) -> Node:
    return functools.reduce(lambda a, b: program.apply(Add(), a, b), terms) if terms else full(program, 0, type)


def _pulled_back(program: Program, nodes: Sequence[Node], source: Node, terms: dict[Node, list[Node]]) -> list[Node]:
    """The terms of the cotangent of `source`, given those of some of `nodes`."""
    active = {source}
    for node in nodes:
        if any(node.operands[slot] in active for slot in _varying_slots(node)):
            active.add(node)
    for node in reversed(nodes):
        if node.step and node in active and terms.get(node):
            total = _total(program, terms[node], node.type)
            for slot in _varying_slots(node):
                if node.operands[slot] in active:
                    terms.setdefault(node.operands[slot], []).extend(_through(program, node, slot, total))
    return terms.get(source, [])


def _through(program: Program, node: Node, slot: int, cotangent: Node) -> list[Node]:
    assert node.step
    if (term := node.step.cotangent(program, node, slot, cotangent)) is not NotImplemented:
        return [term] if term else []
    # The tangent's steps are linear, and so have cotangents of their own. They are needed only to be transposed.
    start = len(program.nodes)
    source = Node("", node.operands[slot].type)
    tangent = node.step.tangent(program, node, slot, source)
    linear = program.nodes[start:]
    stale = {source}
    for made in linear:
        if stale.intersection(made.operands):
            stale.add(made)
    terms = _pulled_back(program, linear, source, {tangent: [cotangent]}) if tangent else []
    program.nodes[start:] = [made for made in program.nodes[start:] if made not in stale]
    return terms
