"""A program as the source of a Python function, written as a person would write it."""

import collections
import re
from collections.abc import Mapping

from opsuite.program.graph import Node, Program
from opsuite.program.step import Operand, call, listed
from opsuite.program.types import Spec

_INLINE_LENGTH = 44


def sharding_source(spec: Spec) -> str:
    return call("sharded", *(repr(tuple(letters) if letters[1:] else letters or None) for letters in spec))


def function_source(
    name: str,
    program: Program,
    instead: Mapping[Node, str | None] | None = None,
    constrain: str = "lax.with_sharding_constraint",
    as_list: bool = False,
) -> list[str]:
    """The lines of a definition. `instead` replaces the expressions of some nodes, and None leaves a node out."""
    instead = instead or {}
    lines = []
    uses = collections.Counter(operand for node in program.nodes for operand in node.operands)
    # On a constant that is still a NumPy array, a step such as + would run in NumPy.
    names = {node: f"jnp.asarray({node.name})" if is_baked(program, node) else node.name for node in program.nodes}
    for node in program.nodes:
        source = instead.get(node, names[node] if not node.step or node is not node.results[0] else "")
        if source is None:
            continue
        if not source and node.step:
            bodies = [f"body_{node.name}_{i}" if i else f"body_{node.name}" for i in range(len(node.step.bodies()))]
            for title, body in zip(bodies, node.step.bodies()):
                lines += function_source(title, body.program, as_list=True)
            source = node.step.call(*bodies, *(_operand(names[x], x) for x in node.operands))
        if node.siblings[1:] and node is node.siblings[0]:
            lines.append(f"{', '.join(result.name for result in node.siblings)} = {source}")
            source = node.name
        elif node.siblings == (node,):
            source += "[0]"
        if node.sharding is not None:
            source = call(constrain, source, sharding_source(node.sharding))
            names[node] = f"{node.name}_" if is_baked(program, node) else node.name
        if node.step and not node.operands and uses[node] == 1 and len(source) < _INLINE_LENGTH and not instead:
            names[node] = source
        elif source != names[node]:
            lines.append(f"{names[node]} = {source}")
    results = [names[node] for node in program.outputs]
    returned = listed(results) if as_list else ", ".join(results)
    if lines and not results[1:] and (last := re.fullmatch(rf"(?s){re.escape(results[0])} = (.*)", lines[-1])):
        lines.pop()
        returned = f"[{last[1]}]" if as_list else last[1]
    parameters = [spec.name for spec in program.inputs.values() if not spec.constant]
    return [f"def {name}({', '.join(parameters)}):", *(f"    {line}" for line in [*lines, f"return {returned}"])]


def _operand(source: str, node: Node) -> Operand:
    operand = Operand(source)
    operand.type = node.type
    return operand


def is_baked(program: Program, node: Node) -> bool:
    return not node.step and bool(program.inputs[node.name].constant)
