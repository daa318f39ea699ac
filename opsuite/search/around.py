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
from opsuite.program.dtypes import DTYPES
from opsuite.program.records import changed
from opsuite.search.neighbourhood import crossed
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.contexts import FOLDABLE_WORK, computes_on_stored, draw_valid_kinds, with_context
from opsuite.strategies.drawing import draw_case
from opsuite.strategies.graph import grown, retyped
from opsuite.strategies.sketch import Sketch


def draw_around(choices: Choices, origins: Sequence[Case], domain: Domain, bounds: Bounds) -> Case | None:
    """One of `origins`, cut down to the bounds, with a few changes to its geometry, its dtypes and its context."""
    case = dataclasses.replace(choices.pick(origins), label="", seed=choices.integer(0, 999))
    if over_limit(case, bounds.max_elements, bounds.max_work):
        case = dataclasses.replace(scale_down(case, bounds.max_elements, bounds.max_work), label="")
    sketch = Sketch(choices, domain, bounds)
    changes = [choices.weighted(_CHANGES) for _ in range(choices.weighted({1: 1, 2: 3, 3: 2}))]
    for change in [*[_retyped] * (case.dtype not in domain.dtypes), *changes]:
        with contextlib.suppress(CaseError):
            case = change(sketch, case)
        if over_limit(case, bounds.max_elements, bounds.max_work):  # The next change may evaluate it.
            return None
    folds_long = case.context.constants and case.plan.forward.foldable_work > FOLDABLE_WORK
    return None if folds_long or computes_on_stored(case) else case


def _nudged(sketch: Sketch, case: Case) -> Case:
    """One parameter away."""
    choices, geometry = sketch.choices, case.geometry
    if isinstance(geometry, Graph):
        old, new = choices.pick(geometry.sizes() or [1]), max(1, sketch.size())
        return dataclasses.replace(case, geometry=geometry.resized(lambda size: new if size == old else size))
    near = list(geometry.further() if choices.chance(70) else geometry.simpler())
    return dataclasses.replace(case, geometry=choices.pick(near)) if near else case


def _reshaped(sketch: Sketch, case: Case) -> Case:
    """A graph gets more steps, and any other geometry some parameters of a fresh one."""
    if isinstance(case.geometry, Graph):
        return dataclasses.replace(case, geometry=grown(sketch, case.geometry))
    donor = draw_case(sketch.choices, dataclasses.replace(sketch.domain, ops=[case.op], contexts=()), sketch.bounds)
    return dataclasses.replace(case, geometry=crossed(case.geometry, donor.geometry, sketch.choices)) if donor else case


def _retyped(sketch: Sketch, case: Case) -> Case:
    """Fresh cases favour the common dtypes, so here all are equally likely."""
    choices, domain = sketch.choices, sketch.domain
    results: Sequence[str | None] = [name for name in domain.results if DTYPES[name].computes] or [None]
    for dtype in choices.shuffled([name for name in domain.dtypes if DTYPES[name].computes])[:6]:
        with contextlib.suppress(CaseError):
            if isinstance(case.geometry, Graph):
                return dataclasses.replace(case, geometry=retyped(case.geometry, choices.pick(case.plan.dtypes), dtype))
            result = choices.pick([case.result_dtype, None, choices.pick(results)])
            return dataclasses.replace(case, dtype=dtype, result_dtype=result, rhs_dtype=None)
    return case


def _surrounded(sketch: Sketch, case: Case) -> Case:
    """With more context, which replaces a sharding or a precision and adds to the rest."""
    choices, domain = sketch.choices, sketch.domain
    if not choices.chance(case.geometry.operator.context_percent):
        return _reshaped(sketch, case)
    kinds = draw_valid_kinds(sketch, case.op)[:1]
    kinds += ["sharding"] * bool(case.context.sharding and "sharding" in domain.contexts_of(case.op))
    if len(case.context.neighbours) + len(case.context.transforms) > 3:
        case = next(changed(case, context=Context(compiler_setting=case.context.compiler_setting)), case)
    return with_context(sketch, case, kinds)


def _sharded(sketch: Sketch, case: Case) -> Case:
    """Split anew over devices. The partitioner has code of its own for nearly every operation and parameter."""
    domain = sketch.domain
    if "sharding" not in domain.contexts_of(case.op) or domain.devices < 2:
        return _surrounded(sketch, case)
    if isinstance(case.geometry, Graph):
        return dataclasses.replace(case, geometry=grown(sketch, case.geometry, shard=True))
    return with_context(sketch, case, ["sharding"])


_CHANGES = {_nudged: 2, _reshaped: 4, _retyped: 5, _surrounded: 3, _sharded: 4}
