"""Cuts a program into windows: short stretches of its steps, each a graph on fresh inputs, for a search near it.

Each window also repeats the steps that feed it, so that every two steps that meet do so in one.
"""

from collections.abc import Iterator

from opsuite.ops.graph.geometry import Graph
from opsuite.program.graph import Node, Program
from opsuite.program.types import Shape
from opsuite.steps.opaque import Opaque

# A step with bodies that hold more than this is not run as one, and a constant of more elements becomes an input.
_SHORT_BODY = 24
_SMALL = 64


def operations(program: Program) -> list[Node]:
    """The nodes that compute something that is needed, those in long bodies included. A step counts once."""
    found: list[Node] = []
    for node in dict.fromkeys(node.results[0] for node in program.needed()):
        if node.step and _is_operation(node):
            found.append(node)
            found += [x for body in node.step.bodies() if not _fits(node) for x in operations(body.program)]
    return found


def windows(program: Program, mesh: Shape, length: int) -> Iterator[Graph]:
    """Of `length` operations each."""
    nodes = list(dict.fromkeys(node.results[0] for node in program.needed()))
    literal: set[Node] = set()
    for node in nodes:
        small = node.operands or len(getattr(node.step, "numbers", ())) <= _SMALL
        if _fits(node) and small and all(operand in literal for operand in node.operands):
            literal.update(node.results)
        if node.step and not _fits(node):
            for body in node.step.bodies():
                yield from windows(body.program, mesh, length)
    # What follows from constants alone comes along with the steps that use it.
    core = [node for node in nodes if _is_operation(node) and _fits(node) and node not in literal]
    for start in range(0, len(core), length):
        own = core[start : start + length]
        feeding = {x.results[0] for node in own for x in node.operands if _fits(x)}
        yield _window(program, mesh, own, feeding, literal)


def _is_operation(node: Node) -> bool:
    return bool(node.step and (node.operands or isinstance(node.step, Opaque)) and node.step.kind != "identity")


def _fits(node: Node) -> bool:
    if not node.step or isinstance(node.step, Opaque):
        return False
    inner = [x for body in node.step.bodies() for x in body.program.everywhere() if x.step]
    return len(inner) <= _SHORT_BODY and not any(isinstance(x.step, Opaque) for x in inner)


def _window(whole: Program, mesh: Shape, own: list[Node], feeding: set[Node], literal: set[Node]) -> Graph:
    program = Program()
    copies = dict[Node, Node]()
    inside = {*own, *feeding}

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
    return Graph.of(program, mesh)
