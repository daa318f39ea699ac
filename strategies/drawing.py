"""Draws a whole case."""

import dataclasses
from collections.abc import Callable

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import CaseError
from opsuite.strategies import conv, depthwise, dot, expand, gemm, image_filter, tiled_expand
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.choices import Choices
from opsuite.strategies.contexts import Surroundings, draw_kinds, draw_mesh
from opsuite.strategies.sketch import Sketch

# Each operator's share of a session, roughly by the size of its space, and what draws its bare case.
DRAWS: dict[str, tuple[int, Callable[[Sketch], Case]]] = {
    "conv": (40, conv.draw),
    "dot": (28, dot.draw),
    "expand": (12, expand.draw),
    "gemm": (8, gemm.draw),
    "depthwise": (5, depthwise.draw),
    "image_filter": (4, image_filter.draw),
    "tiled_expand": (3, tiled_expand.draw),
}


def draw_case(choices: Choices, domain: Domain, bounds: Bounds) -> Case | None:
    """A case in the domain, or None where this draw fell outside it. Only a narrow domain has such draws."""
    op = choices.weighted({op: share for op, (share, _) in DRAWS.items() if op in domain.ops})
    kinds = draw_kinds(choices, domain.contexts_of(op))
    mesh = draw_mesh(choices, domain.devices) if "sharding" in kinds else ()
    # Most real shardings divide their axis, and small sizes seldom would by chance.
    sketch = Sketch(choices, domain, bounds, divisor=mesh[0] if mesh and choices.chance(50) else 1)
    try:
        case = DRAWS[op][1](sketch)
    except CaseError:
        if domain == Domain(ops=domain.ops, contexts=domain.contexts, devices=domain.devices) and bounds == Bounds():
            raise
        return None
    program = case.plan.forward
    if program.elements > bounds.max_elements or program.work > bounds.max_work:
        return None
    case = Surroundings(sketch, dataclasses.replace(case, seed=choices.integer(0, 999)), mesh).add(kinds)
    return None if domain.excludes(case) else case
