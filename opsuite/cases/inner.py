"""The plain convolutions and dots inside a vendor operator, so that one fault is one finding under any of them."""

import contextlib
import dataclasses
from collections.abc import Iterator

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, meets
from opsuite.cases.context import RESULT, Context, Placement
from opsuite.errors import CaseError
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.dot.geometry import Dot
from opsuite.program.records import changed
from opsuite.steps.convolution import Convolution
from opsuite.steps.dot import DotGeneral


def inner_cases(case: Case) -> list[Case]:
    """Each as a case of its own, with the precision and the compiler setting but no other context."""
    if case.op in ("conv", "dot"):
        return []
    found = []
    for node in case.plan.uses[0].nodes:
        if isinstance(step := node.step, Convolution | DotGeneral):
            lhs, rhs = node.operand_types
            with contextlib.suppress(CaseError):
                geometry = (
                    Conv.of(step, lhs.shape, rhs.shape)
                    if isinstance(step, Convolution)
                    else Dot.of(lhs.shape, rhs.shape, step.dimension_numbers)
                )
                context = Context(precision=step.precision, compiler_setting=case.context.compiler_setting)
                found.append(Case(geometry, lhs.dtype, step.result_dtype, rhs.dtype, context, case.seed))
    return list(dict.fromkeys(found))


def holds_within(condition: Condition, case: Case) -> bool:
    """Whether the condition holds of the case, or of one of its inner cases in the case's context."""
    if meets(condition.needs.get("op", case.op), case.op):
        return condition.holds(case.features)
    own = case.geometry.features()
    around = {name: value for name, value in case.features.items() if name not in own and name != "mixed_result"}
    return any(condition.holds(around | inner.features) for inner in inner_cases(case))


def in_context(inner: Case, case: Case) -> Iterator[Case]:
    """An inner case alone, and then with as much of the case's context as fits."""
    yield inner
    context = case.context
    around = dataclasses.replace(
        inner.context,
        eager=context.eager,
        constants=tuple(constant for constant in context.constants if constant.operand < 2),
        neighbours=tuple(neighbour for neighbour in context.neighbours if neighbour.on < 2),
        transforms=tuple(t for t in context.transforms if max(t.operands) < 2),
    )
    yield from changed(inner, context=around)
    if not (sharding := context.sharding):
        return
    old = case.geometry.roles()
    new = inner.geometry.roles()
    assert new
    # Axes correspond by role where the roles agree, and else the last two are tried.
    for from_last in (None, 1, 2):
        splits = {}
        for split in sharding.splits:
            array = RESULT if split.array == RESULT else min(split.array, 1)
            role = old[split.array][split.axis] if old else ""
            roles = new[array]
            axis = roles.index(role) if role in roles and not from_last else max(0, len(roles) - (from_last or 1))
            splits[array, split.over] = Placement(array, axis, split.over)
        moved = dataclasses.replace(sharding, splits=tuple(splits.values()), replicated=())
        yield from changed(inner, context=dataclasses.replace(around, sharding=moved))
