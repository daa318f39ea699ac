"""The programs that lie one change from a given one. Each is built only when asked for, and may turn out invalid."""

import contextlib
import dataclasses
import functools
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opsuite.errors import CaseError
from opsuite.program import edits, records
from opsuite.program.block import Block
from opsuite.program.constant import given_array
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Endless, Evaluation
from opsuite.program.graph import Node, Program
from opsuite.program.promises import Device
from opsuite.program.records import as_tuple
from opsuite.program.refitting import Change, refitted
from opsuite.program.step import Step
from opsuite.program.types import Input, Shape, Spec, Type
from opsuite.steps.arithmetic import Negate
from opsuite.steps.elementwise import Elementwise
from opsuite.steps.opaque import Opaque
from opsuite.steps.reductions import Fold

Variant = tuple[Callable[[], Program], Shape]
"""What builds a program, and its mesh."""
_PLAIN_DTYPES = ("float32", "int32", "bfloat16", "float16", "int8", "uint8")
# Up to the first of these many steps, each is tried alone. Past the second that would take too long.
_SHORT = 12
_LONG = 80
_ORDER = {name: index for index, name in enumerate(DTYPES)}


def sizes(program: Program) -> list[int]:
    """The sizes that are free: those of inputs and constants, and those that a step brings in."""
    found: list[int] = []
    for node in program.nodes:
        found += edits.sizes(node.step) if node.step else node.type.shape
    return found


def size_of(program: Program, mesh: Shape) -> tuple[int, ...]:
    """What `simpler` lowers, the weightiest first. That it always falls is what makes shrinking end."""
    nodes = program.everywhere()
    steps = [node.step for node in nodes if node.step and node is node.results[0]]
    return (
        sum(bool(node.operands) for node in nodes if node is node.results[0]),
        len(steps),
        len(program.outputs),
        sum(len(node.operands) for node in nodes),
        sum(not isinstance(step, Negate) for step in steps),
        sum(bool(spec.constant) for spec in program.inputs.values()),
        sum(1 + len("".join(node.sharding)) for node in nodes if node.sharding is not None) + sum(mesh),
        sum(node.type.size + node.type.rank for node in nodes),
        sum(_ORDER[node.type.dtype] for node in nodes),
        -len(program.inputs),
        sum(_weight(records.encode(step)) for step in steps),
        sum(len(spec.values or "") + len(set((spec.values or "").split())) for spec in program.inputs.values()),
    )


def _weight(data: Any) -> int:
    if isinstance(data, dict):
        return _weight(list(data.values()))
    if isinstance(data, list):
        return sum(1 + _weight(item) for item in data)
    return 2 * abs(data) + (data < 0) if isinstance(data, int) else len(json.dumps(data)) + (data not in ("1", "2"))


def simpler(program: Program, mesh: Shape) -> Iterator[Variant]:
    """Boldest first."""
    given = {name: spec for name, spec in program.inputs.items() if spec.values}
    for name, spec in given.items():
        yield functools.partial(_with_inputs, program, {name: dataclasses.replace(spec, values=None)}), mesh
    if sum(bool(node.operands) for node in program.nodes) > _LONG:
        changes = _stretches(program)
    else:
        changes = itertools.chain(
            _stretches(program), _fewer_steps(program), _smaller(program), _plainer_steps(program), _negations(program)
        )
    for change in changes:
        if given:
            change = dataclasses.replace(change, given=values_in(program))
        yield functools.partial(refitted, program, change), mesh
        if given and (change.sizes or change.types):
            yield functools.partial(refitted, program, dataclasses.replace(change, from_the_end=True)), mesh
    for name, spec in given.items():
        for values in _plainer_values(str(spec.values).split()):
            yield functools.partial(_with_inputs, program, {name: dataclasses.replace(spec, values=values)}), mesh
    for body in (body for node in program.nodes if node.step for body in node.step.bodies()):
        yield body.program.copy, ()
    yield from _plainer_placements(program, mesh)
    for name, spec in program.inputs.items():
        if spec.constant:
            yield functools.partial(_with_inputs, program, {name: dataclasses.replace(spec, constant=None)}), mesh


@functools.lru_cache(1)
def values_in(program: Program) -> Callable[[Node], np.ndarray | None]:
    """What each node holds on the given values. An input without any counts as zeros."""

    @functools.cache
    def values() -> dict[Node, Enclosure]:
        inputs = {name: Enclosure.of(given_array(spec), spec.type.dtype) for name, spec in program.inputs.items()}
        with contextlib.suppress(Endless):
            return Evaluation.of(program, inputs, Device()).values
        return {}

    def of(node: Node) -> np.ndarray | None:
        with np.errstate(all="ignore"):
            return values()[node].value.astype(DTYPES[node.type.dtype].numpy) if node in values() else None

    return of


def _plainer_values(words: list[str]) -> Iterator[str]:
    """Ones in place of some, and then fewer digits."""
    for parts in (1, 2, 4, 8):
        for part in range(min(parts, len(words))):
            yield " ".join("1" if i * min(parts, len(words)) // len(words) == part else w for i, w in enumerate(words))
    for digits in (0, 1, 3):
        yield " ".join(
            re.sub(rf"(\.\d{{{digits}}})\d+", r"\1", word).replace(".e", "e").removesuffix(".") for word in words
        )


def _stretches(program: Program) -> Iterator[Change]:
    """For a long program: half of its results; the part before, or after, some point; all but one stretch."""
    computed = [node for node in program.needed() if node.operands]
    outputs = program.outputs
    if len(computed) <= _SHORT:
        return
    if len(outputs) > 1:
        yield Change(outputs=outputs[: len(outputs) // 2])
        yield Change(outputs=outputs[len(outputs) // 2 :])
    for parts in (2, 4, 8, 16):
        for start in range(0, len(computed), length := math.ceil(len(computed) / parts)):
            gone = set(computed[start : start + length])
            feeding = [x for node in computed if node in gone for x in node.operands if x.operands and x not in gone]
            if kept := [node for node in outputs if node not in gone] or feeding:
                yield Change(cut=gone, outputs=list(dict.fromkeys(kept)))


def further(program: Program, mesh: Shape) -> Iterator[Variant]:
    grown = (
        Change(sizes={size: new}) for size in set(sizes(program)) - {1} for new in (size + 1, 2 * size, 4 * size + 1)
    )
    used = {node.type.dtype for node in program.nodes} - {"bool"}
    retyped = (Change(dtypes={old: new}) for old in sorted(used) for new in _PLAIN_DTYPES if new != old)
    for change in (*grown, *retyped):
        yield functools.partial(refitted, program, change), mesh
    if len(mesh) == 1:
        for ways in (2, 3, 4):
            yield program.copy, (ways,)


def unsharded(program: Program) -> Program:
    return _with_shardings(program, dict.fromkeys(program.nodes))


def evaluable(program: Program, outputs: Sequence[Node] | None) -> Program:
    """With an input for the result of each step that cannot be evaluated, and for each that holds such a step."""

    def is_opaque(node: Node) -> bool:
        if not node.step:
            return False
        inner = (x for body in node.step.bodies() for x in body.program.everywhere())
        return any(isinstance(x.step, Opaque) for x in (node, *inner))

    return refitted(program, Change(cut=list(filter(is_opaque, program.nodes)), outputs=outputs))


def without_kind(program: Program, kind: str) -> Program:
    """The results of such steps become inputs and their operands results, so that all else is still computed."""
    cut = [node for node in program.needed() if node.step and node.step.kind == kind]
    kept = [*program.outputs, *(operand for node in cut for operand in node.operands if operand.operands)]
    outputs = [node for node in dict.fromkeys(kept) if node not in cut]
    return refitted(program, Change(cut=cut, outputs=outputs or cut[0].operands[:1]))


def _fewer_steps(program: Program, keep_signature: bool = False) -> Iterator[Change]:
    outputs = program.outputs
    computed = [node for node in program.needed() if node.operands]
    if not keep_signature:
        for index, output in enumerate(outputs if outputs[1:] else ()):
            yield Change(outputs=[output])
            yield Change(outputs=records.without(tuple(outputs), index))
        # The middle of a long chain first, since either half may be enough.
        by_boldness = sorted(computed, key=lambda node: abs(2 * computed.index(node) - len(computed)))
        for node in by_boldness:
            if [node] != outputs:
                yield Change(outputs=[node])
            if node not in outputs:
                yield Change(cut=[node])
    for node in reversed(computed):
        for operand in dict.fromkeys(node.operands):
            if operand.type == node.type or (operand.type.rank == node.type.rank and not keep_signature):
                yield Change(bypassed={node: operand})
    if keep_signature:
        return
    for node in program.needed():
        if node.step and not node.operands:
            yield Change(cut=[node])


def _smaller(program: Program) -> Iterator[Change]:
    free = sorted(set(sizes(program)) - {1}, reverse=True)
    for cap in (2, 3, 4, 9):
        yield Change(sizes={size: cap for size in free if size > cap})
    for size in free:
        yield from (Change(sizes={size: new}) for new in edits.smaller(size, 1) if new)
    repeated = {size for size in free if sizes(program).count(size) > 1}
    for node in program.arguments:  # Equal sizes need not be tied.
        for axis, size in enumerate(node.type.shape):
            for new in {1, 2, size // 2}:
                if 0 < new < size and size in repeated:
                    yield Change(types={node: node.type.with_axis(axis, new)})
    yield Change(dropped=lambda type: [axis for axis, size in enumerate(type.shape) if size == 1])
    for place in range(-3, 3):
        yield Change(dropped=functools.partial(_unit_axis_at, place))
    for old in sorted({node.type.dtype for node in program.nodes}):
        yield from (Change(dtypes={old: new}) for new in _PLAIN_DTYPES[:3] if _ORDER[new] < _ORDER[old])


def _unit_axis_at(place: int, type: Type) -> list[int]:
    return [place % type.rank] if -type.rank <= place < type.rank and type.shape[place] == 1 else []


def _plainer_steps(program: Program) -> Iterator[Change]:
    for node in program.needed():
        if not node.step:
            continue
        for step in (*node.step.simpler(), *_with_plainer_body(node.step)):
            yield Change(steps={node: step})
        if node.step.variadic and len(node.operands) > 1:
            for slot in range(len(node.operands)):
                yield Change(dropped_operands={node: slot})


def _negations(program: Program) -> Iterator[Change]:
    """A fault may need only some step to fuse with. Each such step would otherwise make a finding of its own."""
    for node in program.needed():
        if isinstance(node.step, Elementwise) and set(node.operand_types) == {node.type}:
            dropped = [{node: 1}, {node: 0}] if node.step.arity == 2 else [{}]
            yield from (Change(steps={node: Negate()}, dropped_operands=each) for each in dropped)


def _with_plainer_body(step: Step) -> Iterator[Step]:
    """A body keeps its inputs and the number of its results."""
    if isinstance(step, Fold):  # A plainer reducer may depend on the order of the elements.
        return
    for field in dataclasses.fields(step):  # type: ignore[arg-type]
        value = getattr(step, field.name)
        bodies = [item for item in as_tuple(value) if isinstance(item, Block)]
        for index, body in enumerate(bodies):
            for change in (*_fewer_steps(body.program, keep_signature=True), *_plainer_steps(body.program)):
                arguments = {node: node.type for node in body.program.arguments}
                try:
                    plainer = Block.of(refitted(body.program, dataclasses.replace(change, types=arguments)))
                except CaseError:
                    continue
                yield step.replace(
                    **{field.name: records.replaced(value, index, plainer) if value is not body else plainer}
                )


def _plainer_placements(program: Program, mesh: Shape) -> Iterator[Variant]:
    placed = [node for node in program.nodes if node.sharding is not None]

    def without(letter: str, node: Node, rename: str = "") -> Spec:
        return tuple(letters.replace(letter, "").replace("j", rename or "j") for letters in node.sharding or ())

    if placed:
        for nodes in [placed, *([node] for node in placed)]:
            yield functools.partial(_with_shardings, program, dict.fromkeys(nodes)), mesh
    if len(mesh) == 2:
        yield functools.partial(_with_shardings, program, {x: without("j", x) for x in placed}), mesh[:1]
        yield functools.partial(_with_shardings, program, {x: without("i", x, "i") for x in placed}), mesh[1:]
        for node, letter in itertools.product(placed, "ij"):
            yield functools.partial(_with_shardings, program, {node: without(letter, node)}), mesh
    for axis, ways in enumerate(mesh):
        yield from ((program.copy, records.replaced(mesh, axis, fewer)) for fewer in range(2, min(ways, 5)))


def _with_shardings(program: Program, shardings: dict[Node, Spec | None]) -> Program:
    result = program.copy()
    for old, new in zip(program.nodes, result.nodes, strict=True):
        new.sharding = shardings.get(old, old.sharding)
    return result


def _with_inputs(program: Program, inputs: dict[str, Input]) -> Program:
    result = program.copy()
    result.inputs |= inputs
    return result
