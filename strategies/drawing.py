"""Draws a whole case."""

import dataclasses
import importlib

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.limits import over_limit
from opsuite.errors import CaseError
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.program.choices import Choices
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.contexts import ContextBuilder, draw_kinds, draw_mesh
from opsuite.strategies.sketch import Sketch


def draw_case(choices: Choices, domain: Domain, bounds: Bounds) -> Case | None:
    """A case in the domain, or None where this draw fell outside it. Only a narrow domain has such draws."""
    ops = [op for op in (OPERATORS if domain.signature else BUILT_IN) if op in domain.ops]
    op = choices.weighted({op: OPERATORS[op].share for op in ops})
    operator = OPERATORS[op]
    outer = [kind for kind in domain.contexts_of(op) if kind not in operator.inner_contexts]
    kinds = (
        draw_kinds(choices, outer)
        if operator.context_percent == 100 or choices.chance(operator.context_percent)
        else []
    )
    mesh = draw_mesh(choices, domain.devices) if "sharding" in kinds else ()
    # Most real shardings divide their axis, and small sizes seldom would by chance.
    sketch = Sketch(choices, domain, bounds, divisor=mesh[0] if mesh and choices.chance(50) else 1)
    try:
        case = importlib.import_module(f"opsuite.strategies.{op}").draw(sketch)
    except CaseError:
        widest = Domain(ops=domain.ops, contexts=domain.contexts, devices=domain.devices, platform=domain.platform)
        if domain == widest and bounds == Bounds():
            raise
        return None
    if over_limit(case, bounds.max_elements, bounds.max_work):
        return None
    case = dataclasses.replace(case, seed=choices.integer(0, 999))
    case = ContextBuilder(sketch, case, mesh).add(kinds)
    return None if domain.excludes(case) else case
