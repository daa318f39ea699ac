"""The operations around one, as cases on generated data: what a compiler may have fused it with."""

import collections
import contextlib
from collections.abc import Sequence

from opsuite.cases.case import Case
from opsuite.errors import CaseError
from opsuite.importer.listing import Body, Call, Listing, Path, Unit
from opsuite.ops.graph.geometry import Graph
from opsuite.program.graph import Node, Program
from opsuite.program.refitting import Change, refitted

_RADII = (1, 2, 4, 8)
_MOST_STEPS = 80


def neighbourhoods(listing: Listing, path: Path, unit: Unit) -> tuple[Case, ...]:
    """The smallest first. None reaches out of the loop or the branch that the operation is in."""
    cases = []
    with contextlib.suppress(CaseError):
        flat = _Flat(listing, path, unit)
        users = collections.defaultdict(list)
        for node in flat.program.nodes:
            for operand in node.operands:
                users[operand].append(node)
        near = set(flat.centre)
        for radius in range(1, _RADII[-1] + 1):
            beside = (x for node in near for x in (*node.operands, *users[node]) if x.operands)
            near |= {result for node in beside for result in node.results}
            if len(near) > _MOST_STEPS:
                break
            if radius in _RADII:
                own = [node for node in flat.program.nodes if node in near]
                # A value that is used elsewhere too is a result, but the centre would then be exposed.
                outputs = [x for x in own if not users[x] or not (x in flat.centre or near.issuperset(users[x]))]
                cut = {x for node in own for x in node.operands if x not in near and not _is_literal(x)}
                cases.append(Case(Graph.of(refitted(flat.program, Change(cut=cut, outputs=outputs)))))
    return tuple(dict.fromkeys(cases))


def _is_literal(node: Node) -> bool:
    """Whether it is a constant, or a broadcast of one."""
    return bool(node.step) and all(x.step and not x.operands for x in node.operands)


class _Flat:
    """The innermost body around an operation, with its calls unfolded. What is no step in it is an input."""

    def __init__(self, listing: Listing, path: Path, unit: Unit):
        self.program = Program()
        self.centre: Sequence[Node] = ()
        self._types = listing.types
        self._site = (*path, unit)
        while path and isinstance(path[-1], Call):
            path = path[:-1]
        inner = self._site[len(path)]
        bodies = path[-1].bodies if path else (listing.main,)
        self._unfold(next(body for body in bodies if inner in body.items), {}, path)

    def _unfold(self, body: Body, nodes: dict[int, Node], path: Path) -> None:
        def node(value: int) -> Node:
            if value not in nodes:
                nodes[value] = self.program.fresh(self._types[value])
            return nodes[value]

        for item in body.items:
            if isinstance(item, Call):
                pairs = zip(item.function.arguments, item.operands)
                inner = {argument: node(operand) for argument, operand in pairs if operand in self._types}
                self._unfold(item.function, inner, (*path, item))
                nodes |= {own: inner[x] for own, x in zip(item.results, item.function.results) if x in inner}
            elif isinstance(item, Unit) and not item.opaque:
                results = self.program.call(item.program, *map(node, item.operands))
                nodes.update(zip(item.results, results))
                if (*path, item) == self._site:
                    self.centre = results
