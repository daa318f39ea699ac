"""Draws cases near given ones."""

import contextlib
import dataclasses
from collections.abc import Sequence

from opsuite.cases.case import Case
from opsuite.cases.context import Context
from opsuite.cases.domain import Domain
from opsuite.cases.limits import over_limit
from opsuite.errors import CaseError
from opsuite.formats.scale_down import scale_down
from opsuite.ops.graph.geometry import Graph
from opsuite.program.choices import Choices
from opsuite.program.records import changed
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.contexts import ContextBuilder, draw_kinds, draw_mesh
from opsuite.strategies.graph import grown
from opsuite.strategies.sketch import Sketch


def draw_around(choices: Choices, origins: Sequence[Case], domain: Domain, bounds: Bounds) -> Case | None:
    """One of `origins`, cut down to the bounds, up to three parameters away, and perhaps in another context."""
    case = dataclasses.replace(choices.pick(origins), label="", seed=choices.integer(0, 999))
    if over_limit(case, bounds.max_elements, bounds.max_work):
        case = dataclasses.replace(scale_down(case, bounds.max_elements, bounds.max_work), label="")
    for _ in range(choices.integer(1, 3)):
        steps = list(case.geometry.further() if choices.chance(70) else case.geometry.simpler())
        case = next(changed(case, geometry=choices.pick(steps)), case) if steps else case
    sketch = Sketch(choices, domain, bounds)
    if isinstance(case.geometry, Graph) and choices.chance(60):
        with contextlib.suppress(CaseError):
            case = dataclasses.replace(case, geometry=grown(sketch, case.geometry))
    if case.dtype not in domain.dtypes or choices.chance(25):
        case = next(changed(case, dtype=sketch.dtype(), result_dtype=None, rhs_dtype=None), case)
    if (case.context == Context() or choices.chance(30)) and choices.chance(case.geometry.operator.context_percent):
        kinds = draw_kinds(choices, domain.contexts_of(case.op))
        case = ContextBuilder(sketch, case, draw_mesh(choices, domain.devices) if "sharding" in kinds else ()).add(
            kinds
        )
    return None if over_limit(case, bounds.max_elements, bounds.max_work) else case
