"""The plainer cases that lie one step from a given one."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import COMPILER_SETTINGS
from opsuite.cases.condition import Condition
from opsuite.cases.context import RESULT, Context, Placement
from opsuite.cases.domain import Domain
from opsuite.cases.inner import holds_within, in_context, inner_cases
from opsuite.errors import CaseError
from opsuite.ops.expand.geometry import Expand
from opsuite.ops.graph.geometry import Graph
from opsuite.program import edits
from opsuite.program.dtypes import DTYPES
from opsuite.program.features import Features
from opsuite.program.records import changed, replaced
from opsuite.search.reshaping import resized, with_geometry

# One of each family, and both where two members of a family often part ways.
_SAMPLE_DTYPES = ["float32", "int32", "bfloat16", "float16", "float64", "complex64", "int8", "uint8", "bool"]
_SAMPLE_DTYPES += ["float8_e4m3fn", "int4"]


def simpler(case: Case, domain: Domain) -> list[Case]:
    """Cases in the domain that are one step plainer, boldest first."""
    if case.label:
        case = dataclasses.replace(case, label="")
    return [other for other in dict.fromkeys(_simpler(case, domain.multiple)) if not domain.excludes(other)]


def unsharded(case: Case) -> list[Case]:
    """The case on one device, if it is sharded and can do without."""
    if not isinstance(graph := case.geometry, Graph):
        return list(changed(case, context=dataclasses.replace(case.context, sharding=None)))
    return [other for plain in graph.unsharded() for other in changed(case, geometry=plain)]


def without_trigger(case: Case, rules: Sequence[Condition], domain: Domain) -> list[Case]:
    """The nearest plainer cases in which no rule holds, looking two steps away if need be.

    Those that keep the context come first: on one device any fault of the partitioner would be gone.
    """
    empty = case.plan.reference.is_trivially_zero
    near = [case]
    for _ in range(2):
        near = [other for start in near[:4] for other in _one_less(start, domain) if other.op == case.op]
        free = [
            other
            for other in near
            if not any(holds_within(rule, other) for rule in rules)
            and (empty or not other.plan.reference.is_trivially_zero)
        ]
        if free:
            return sorted(free, key=lambda other: (-len(other.kinds), distance(other.features, case.features)))[:4]
    return []


def _one_less(case: Case, domain: Domain) -> list[Case]:
    graphs = case.geometry.without_each_kind() if isinstance(case.geometry, Graph) else ()
    return [*(other for graph in graphs for other in with_geometry(case, graph)), *simpler(case, domain)]


def distance(a: Features, b: Features) -> float:
    """How many features differ; two sizes count by their ratio."""

    def gap(x: Any, y: Any) -> float:
        return abs(math.log2((1 + x) / (1 + y))) if type(x) is type(y) is int else x != y

    return sum(gap(a.get(name), b.get(name)) for name in a.keys() | b.keys() if "_not_multiple_of_" not in name)


def is_identity(case: Case) -> bool:
    """Whether the operator does nothing, so that any fault is the context's."""
    geometry = case.geometry
    return isinstance(geometry, Expand) and geometry == _identity(geometry.shape)


def _identity(shape: tuple[int, ...]) -> Expand:
    return Expand(shape=shape, dimensions=tuple(range(len(shape))))


def _simpler(case: Case, unit: int) -> Iterator[Case]:
    context = case.context
    if case.geometry.module:  # Only a worker can edit that.
        for geometry in case.geometry.simpler(unit):
            yield from with_geometry(case, geometry)
        return
    for inner in inner_cases(case):
        yield from in_context(inner, case)
    yield from changed(case, context=Context())
    for field in dataclasses.fields(context):
        for plainer in changed(context, **{field.name: field.default}):
            yield from changed(case, context=plainer)
    yield from _without_operator(case)
    yield from changed(case, dtype="float32", result_dtype=None, rhs_dtype=None)
    caps = (1, 2, 3, 4, 9, 17, 33, 65, 129, 513) if unit == 1 else (unit, 2 * unit)
    for cap in caps:
        yield from resized(case, functools.partial(min, cap))
    for geometry in case.geometry.simpler(unit):
        yield from with_geometry(case, geometry)
    # Sizes that must stay equal, as a square's do, can only shrink together.
    sizes = case.geometry.sizes()
    for size in sorted({size for size in sizes if sizes.count(size) > 1}):
        for new in edits.smaller(size, 1, unit):
            yield from resized(case, lambda old: new if old == size else old)  # noqa: B023
    for plainer in itertools.chain(_simpler_context(context), edits.simpler(context)):
        yield from changed(case, context=plainer)
    yield from _simpler_dtypes(case)
    yield from changed(case, seed=0)


def _simpler_context(context: Context) -> Iterator[Context]:
    """The steps that change several fields at once."""
    for name, setting in COMPILER_SETTINGS.items():
        if context.compiler.includes(setting):
            yield from changed(context, compiler_setting=name)
    for kind in dict.fromkeys(n.kind for n in context.neighbours):
        yield from changed(context, neighbours=tuple(n for n in context.neighbours if n.kind != kind))
    for index, n in enumerate(context.neighbours):
        for dtype in _plainer(n.dtype):
            plainer = dataclasses.replace(n, dtype=dtype)
            yield from changed(context, neighbours=replaced(context.neighbours, index, plainer))
    if (sharding := context.sharding) and len(sharding.mesh) == 2:
        for over, ways in enumerate(sharding.mesh):
            splits = tuple(Placement(split.array, split.axis) for split in sharding.splits if split.over == over)
            for flat in changed(sharding, mesh=(ways,), splits=splits):
                yield from changed(context, sharding=flat)


def _plainer(dtype: str | None) -> list[str]:
    if not dtype:
        return []
    return [name for name in itertools.takewhile(lambda name: name != dtype, DTYPES) if name in _SAMPLE_DTYPES]


def _simpler_dtypes(case: Case) -> Iterator[Case]:
    yield from changed(case, result_dtype=None, rhs_dtype=None)
    yield from changed(case, rhs_dtype=None)
    for field in ("dtype", "result_dtype", "rhs_dtype"):
        for name in _plainer(getattr(case, field)):
            yield from changed(case, **{field: name})


def _without_operator(case: Case) -> Iterator[Case]:
    """The context of one array alone, around an expand that does nothing. The fault may well be there."""
    context = case.context
    if is_identity(case) or not (context.neighbours or context.sharding):
        return
    for array, type in case.plan.uses[0].types.items():
        side = RESULT if array == RESULT else 0
        with contextlib.suppress(CaseError):
            sharding = context.sharding
            splits = tuple(
                dataclasses.replace(s, array=side) for s in (sharding.splits if sharding else ()) if s.array == array
            )
            alone = Context(
                neighbours=tuple(dataclasses.replace(n, on=side) for n in context.neighbours if n.on == array),
                sharding=dataclasses.replace(sharding, splits=splits, replicated=()) if sharding and splits else None,
                transforms=tuple(dataclasses.replace(t, operands=(0,), axes=t.axes[:1]) for t in context.transforms),
                constants=tuple(dataclasses.replace(c, operand=0) for c in context.constants if c.operand == array),
                compiler_setting=context.compiler_setting,
            )
            if alone.neighbours or alone.sharding:
                yield Case(
                    _identity(type.shape), type.dtype, context=alone, seed=case.seed, data_version=case.data_version
                )
