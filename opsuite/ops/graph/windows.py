"""Cuts a program into windows: short stretches of its steps, each a graph on fresh inputs.

Worst-case bounds grow with every step, so that the results of a deep model may be almost anything. Within a window
they stay tight. Each window also repeats the steps that feed it, so that every two steps that meet do so in one.
"""

import dataclasses
from collections.abc import Collection, Iterator

from opsuite.ops.graph.geometry import Graph
from opsuite.program.graph import Node, Program
from opsuite.program.types import Shape
from opsuite.steps.opaque import Opaque

# A step with bodies that hold more than this is not run as one, and a constant of more elements becomes an input.
_SHORT_BODY, _SMALL = 24, 64


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """One window of a program."""

    graph: Graph
    covers: list[set[Node]]
    """For each result, the operations of the whole program that it depends on within the window."""


def operations(program: Program) -> list[Node]:
    """The nodes that compute something that is needed, those in long bodies included. A step counts once."""
    found: list[Node] = []
    for node in dict.fromkeys(node.results[0] for node in program.needed()):
        if node.step and (node.operands or isinstance(node.step, Opaque)) and node.step.kind != "identity":
            found.append(node)
            found += [x for body in node.step.bodies() if not _fits(node) for x in operations(body.program)]
    return found


def covered_by(program: Program, result: Node) -> set[Node]:
    """The operations whose work shows in `result`. Nothing shows through a step that cannot be evaluated."""
    wanted = {result}
    for node in reversed(program.nodes):
        if node in wanted and not isinstance(node.step, Opaque):
            wanted.update([*node.operands, node.results[0]])
    inner = (x for node in wanted if node.step for body in node.step.bodies() for x in operations(body.program))
    return {node for node in (*wanted, *inner) if not isinstance(node.step, Opaque)}


def windows(program: Program, mesh: Shape, wanted: Collection[Node], length: int) -> Iterator[Excerpt]:
    """Those that hold the operations in `wanted`, `length` of them each. A length of 1 repeats nothing."""
    nodes = list(dict.fromkeys(node.results[0] for node in program.needed()))
    literal: set[Node] = set()
    for node in nodes:
        small = node.operands or len(getattr(node.step, "numbers", ())) <= _SMALL
        if _fits(node) and small and all(operand in literal for operand in node.operands):
            literal.update(node.results)
        for body in node.step.bodies() if node.step and not _fits(node) else ():
            yield from windows(body.program, mesh, wanted, length)
    # What follows from constants alone comes along with the steps that use it.
    core = [node for node in nodes if node in wanted and _fits(node) and (length == 1 or node not in literal)]
    for start in range(0, len(core), length):
        own = core[start : start + length]
        feeding = {x.results[0] for node in own for x in node.operands if length > 1 and _fits(x)}
        yield _window(program, mesh, own, feeding, set() if own[0] in literal else literal)


def _fits(node: Node) -> bool:
    if not node.step or isinstance(node.step, Opaque):
        return False
    inner = [x for body in node.step.bodies() for x in body.program.everywhere() if x.step]
    return len(inner) <= _SHORT_BODY and not any(isinstance(x.step, Opaque) for x in inner)


def _window(whole: Program, mesh: Shape, own: list[Node], feeding: set[Node], literal: set[Node]) -> Excerpt:
    program, copies, inside = Program(), dict[Node, Node](), {*own, *feeding}

    def copy(node: Node) -> Node:
        if node not in copies and node.step and (node.results[0] in inside or node in literal):
            copies.update(zip(node.results, program.apply(node.step, *map(copy, node.operands)).results))
        elif node not in copies:
            copies[node] = program.fresh(node.type)
        copies[node].sharding = node.sharding
        return copies[node]

    needed = whole.needed()
    outside = {*whole.outputs, *(x for node in needed if node.results[0] not in own for x in node.operands)}
    results = [x for node in own for x in node.results if x in outside]
    program.outputs = [copy(node) for node in results]
    originals = {new: old.results[0] for old, new in copies.items() if new.step}
    covers = [{originals[x] for x in program.needed([output]) if x in originals} for output in program.outputs]
    return Excerpt(Graph.of(program, mesh), covers)
