"""Gives a case another geometry, and keeps its context with the axes and inputs that it spoke of."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

from opsuite.cases.case import Case
from opsuite.cases.context import RESULT, Context, Placement
from opsuite.errors import CaseError, require
from opsuite.ops.base import Geometry, Options
from opsuite.program.records import changed

_Roles = tuple[tuple[str, ...], ...]


def resized(case: Case, resize: Callable[[int], int]) -> Iterator[Case]:
    """The case with `resize` applied to each size, if that is valid and a change."""
    with contextlib.suppress(CaseError):
        geometry = case.geometry.resized(resize)
        if geometry != case.geometry:
            yield from with_geometry(case, geometry)


def further(case: Case) -> list[Case]:
    """With one parameter of its geometry less plain."""
    return [other for geometry in case.geometry.further() for other in with_geometry(case, geometry)]


def with_geometry(case: Case, geometry: Geometry) -> Iterator[Case]:
    """The valid ways to do it, the most faithful first."""
    if geometry.dtype:
        with contextlib.suppress(CaseError):
            yield dataclasses.replace(case, geometry=geometry, context=_with_inputs_followed(case, geometry))
        return
    old = case.geometry.roles()
    new = geometry.roles()
    if old and new and old != new and case.context != Context():
        for renumber in (False, True):
            with contextlib.suppress(CaseError):
                context = _with_axes_followed(case.context, old, new, renumber)
                yield dataclasses.replace(case, geometry=geometry, context=context)
    yield from changed(case, geometry=geometry)


def _with_inputs_followed(case: Case, geometry: Geometry) -> Context:
    """For a geometry whose inputs come and go. The context follows them by name; one that is new may stand in."""
    old, new = ([spec.name for spec in g.operands(Options())] for g in (case.geometry, geometry))
    stand_in = next((index for index, name in enumerate(new) if name not in old), 0)
    places = {index: new.index(name) if name in new else stand_in for index, name in enumerate(old)}
    places[RESULT] = RESULT
    context = case.context
    transforms = tuple(
        dataclasses.replace(t, operands=tuple(dict.fromkeys(places[index] for index in t.operands)))
        for t in context.transforms
    )
    layouts = tuple(dataclasses.replace(p, array=places[p.array]) for p in context.layouts)
    return dataclasses.replace(context, transforms=transforms, layouts=layouts)


def _with_axes_followed(context: Context, old: _Roles, new: _Roles, renumber: bool) -> Context:
    """By their roles. With `renumber`, `spatial1` is taken to have become `spatial0`."""

    def moved(array: int, axis: int) -> int:
        require(array < len(new) - 1, "the new geometry lacks that operand")
        if not old[array]:
            return axis
        role = old[array][axis % len(old[array])]
        if renumber and role[-1] in "123456789":
            role = f"{role[:-1]}{int(role[-1]) - 1}"
        return new[array].index(role) if role in new[array] else min(axis, max(len(new[array]) - 1, 0))

    def placed(placements: tuple[Placement, ...]) -> tuple[Placement, ...]:
        return tuple(dataclasses.replace(p, axis=moved(p.array, p.axis)) for p in placements)

    return dataclasses.replace(
        context,
        neighbours=tuple(dataclasses.replace(n, axis=n.axis and moved(n.on, n.axis)) for n in context.neighbours),
        layouts=placed(context.layouts),
        sharding=context.sharding and dataclasses.replace(context.sharding, splits=placed(context.sharding.splits)),
    )
