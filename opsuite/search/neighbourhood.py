"""The cases that lie one step from a given one."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import COMPILER_SETTINGS
from opsuite.cases.condition import Condition
from opsuite.cases.context import RESULT, Context, Placement
from opsuite.cases.domain import Domain
from opsuite.cases.inner import holds_within, in_context, inner_cases
from opsuite.errors import CaseError
from opsuite.ops.base import Geometry, Options
from opsuite.ops.expand.geometry import Expand
from opsuite.ops.graph.geometry import Graph
from opsuite.program import edits
from opsuite.program.choices import Choices
from opsuite.program.dtypes import DTYPES
from opsuite.program.features import TILES, Features
from opsuite.program.records import changed, replaced

# One of each family, and both where two members of a family often part ways.
_SAMPLE_DTYPES = ["float32", "int32", "bfloat16", "float16", "float64", "complex64", "int8", "uint8", "bool"]
_SAMPLE_DTYPES += ["float8_e4m3fn", "int4"]


def simpler(case: Case, domain: Domain) -> list[Case]:
    """Cases in the domain that are one step plainer, boldest first."""
    case = dataclasses.replace(case, label="") if case.label else case
    return _inside(domain, _simpler(case, domain.multiple))


def unsharded(case: Case) -> list[Case]:
    """The case on one device, if it is sharded and can do without."""
    if not isinstance(graph := case.geometry, Graph):
        return list(changed(case, context=dataclasses.replace(case.context, sharding=None)))
    return [other for plain in graph.unsharded() for other in changed(case, geometry=plain)]


def without_trigger(case: Case, rules: Sequence[Condition], domain: Domain) -> list[Case]:
    """The nearest plainer cases in which no rule holds, looking two steps away if need be.

    Those that keep the context come first: on one device any fault of the partitioner would be gone.
    """
    empty, near = case.plan.reference.is_trivially_zero, [case]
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
    return [*(other for graph in graphs for other in _with_geometry(case, graph)), *simpler(case, domain)]


def distance(a: Features, b: Features) -> float:
    """How many features differ; two sizes count by their ratio."""

    def gap(x: Any, y: Any) -> float:
        return abs(math.log2((1 + x) / (1 + y))) if type(x) is type(y) is int else x != y

    return sum(gap(a.get(name), b.get(name)) for name in a.keys() | b.keys() if "_not_multiple_of_" not in name)


def further(case: Case) -> list[Case]:
    """Cases that differ in one parameter of the geometry or the context, and are not plainer."""
    geometries = (other for geometry in case.geometry.further() for other in _with_geometry(case, geometry))
    return [*geometries, *(other for c in _other_contexts(case.context) for other in changed(case, context=c))]


def mutated(case: Case, donor: Case, choices: Choices) -> Case:
    """The case with some parameters changed, or taken from `donor`. It keeps its kinds of context."""
    for _ in range(choices.weighted({1: 3, 2: 3, 3: 2, 5: 1})):
        geometry, variants = case.geometry, list[Case]()
        match choices.weighted({"crossed": 6, "size": 4, "further": 3, "simpler": 1, "types": 3, "context": 1}):
            case "crossed" if not geometry.dtype:
                with contextlib.suppress(CaseError):
                    variants += _with_geometry(case, crossed(geometry, donor.geometry, choices))
            case "size" if sizes := geometry.sizes():
                places, place = itertools.count(), choices.integer(0, len(sizes) - 1)
                tile = choices.pick(TILES)
                near = sizes[place] + 1, sizes[place] - 1, sizes[place] // tile * tile + tile, 2 * sizes[place] + 1
                new = max(1, choices.pick((*near, tile, 2 * tile, choices.pick([*donor.geometry.sizes(), 1]))))
                for other in _resized(geometry, lambda size: new if next(places) == place else size):  # noqa: B023
                    variants += _with_geometry(case, other)
            case "further" | "simpler" as way if others := list(itertools.islice(getattr(geometry, way)(), 60)):
                variants += _with_geometry(case, choices.pick(others))
            case "types":
                variants += changed(case, dtype=donor.dtype, rhs_dtype=donor.rhs_dtype, result_dtype=donor.result_dtype)
                variants += changed(case, **{choices.pick(("dtype", "result_dtype")): choices.pick(list(DTYPES))})
            case "context" if contexts := _other_contexts(case.context):
                variants += changed(case, context=choices.pick(contexts))
        case = choices.pick(variants) if variants else case
    return case


def crossed(own: Any, other: Any, choices: Choices) -> Any:
    """Some fields of one record and some of the other. May raise `CaseError`."""
    first, second = choices.shuffled([own, other])
    if dataclasses.is_dataclass(own) and type(own) is type(other):
        names = [field.name for field in dataclasses.fields(own) if choices.chance(35)]
        return dataclasses.replace(
            first, **{name: crossed(getattr(first, name), getattr(second, name), choices) for name in names}
        )
    if isinstance(own, tuple) and isinstance(other, tuple) and own and other and dataclasses.is_dataclass(own[0]):
        return tuple(crossed(item, choices.pick(other), choices) if choices.chance(70) else item for item in own)
    return other


def _other_contexts(context: Context) -> list[Context]:
    others = itertools.chain(edits.further(context), edits.simpler(context))
    kinds = (changed(t, kind=kind) for t in context.transforms[:1] for kind in ("grad", "jvp", "vmap", "scan"))
    others = itertools.chain(others, (dataclasses.replace(context, transforms=(t,)) for each in kinds for t in each))
    return [c for c in others if c.kinds == context.kinds and (c.threads, c.every_device) == (1, False)]


def is_identity(case: Case) -> bool:
    """Whether the operator does nothing, so that any fault is the context's."""
    geometry = case.geometry
    return isinstance(geometry, Expand) and geometry == _identity(geometry.shape)


def _identity(shape: tuple[int, ...]) -> Expand:
    return Expand(shape=shape, dimensions=tuple(range(len(shape))))


def _inside(domain: Domain, cases: Iterable[Case]) -> list[Case]:
    return [case for case in dict.fromkeys(cases) if not domain.excludes(case)]


def _simpler(case: Case, unit: int) -> Iterator[Case]:
    context = case.context
    for inner in inner_cases(case):
        yield from in_context(inner, case)
    yield from changed(case, context=Context())
    for field in dataclasses.fields(context):
        for plainer in changed(context, **{field.name: field.default}):
            yield from changed(case, context=plainer)
    yield from _without_operator(case)
    yield from changed(case, dtype="float32", result_dtype=None, rhs_dtype=None)
    sizes = sorted(set(case.geometry.sizes()))
    for cap in (1, 2, 3, 4, 9, 17, 33, 65, 129, 513) if unit == 1 else (unit, 2 * unit):
        for geometry in _resized(case.geometry, lambda size: min(size, cap)):  # noqa: B023
            yield from _with_geometry(case, geometry)
    for geometry in case.geometry.simpler(unit):
        yield from _with_geometry(case, geometry)
    # Sizes that must stay equal, as a square's do, can only shrink together.
    for size in (size for size in sizes if case.geometry.sizes().count(size) > 1):
        for new in edits.smaller(size, 1, unit):
            for geometry in _resized(case.geometry, lambda old: new if old == size else old):  # noqa: B023
                yield from _with_geometry(case, geometry)
    for plainer in itertools.chain(_simpler_context(context), edits.simpler(context)):
        yield from changed(case, context=plainer)
    yield from _simpler_dtypes(case)
    yield from changed(case, seed=0)


def _simpler_context(context: Context) -> Iterator[Context]:
    """The steps that change several fields at once."""
    for name, setting in COMPILER_SETTINGS.items():
        yield from changed(context, compiler_setting=name) if context.compiler.includes(setting) else ()
    for kind in dict.fromkeys(n.kind for n in context.neighbours):
        yield from changed(context, neighbours=tuple(n for n in context.neighbours if n.kind != kind))
    for index, n in enumerate(context.neighbours):
        for dtype in _plainer(n.dtype) if n.dtype else ():
            yield from changed(
                context, neighbours=replaced(context.neighbours, index, dataclasses.replace(n, dtype=dtype))
            )
    sharding = context.sharding
    for over in range(2) if sharding and len(sharding.mesh) == 2 else ():
        assert sharding
        splits = tuple(Placement(split.array, split.axis) for split in sharding.splits if split.over == over)
        for plainer in changed(sharding, mesh=(sharding.mesh[over],), splits=splits):
            yield from changed(context, sharding=plainer)


def _plainer(dtype: str) -> list[str]:
    return [name for name in itertools.takewhile(lambda name: name != dtype, DTYPES) if name in _SAMPLE_DTYPES]


def _simpler_dtypes(case: Case) -> Iterator[Case]:
    yield from changed(case, result_dtype=None, rhs_dtype=None)
    yield from changed(case, rhs_dtype=None)
    for field in ("dtype", "result_dtype", "rhs_dtype"):
        for name in _plainer(getattr(case, field)) if getattr(case, field) else ():
            yield from changed(case, **{field: name})


def _resized(geometry: Geometry, resize: Callable[[int], int]) -> Iterator[Geometry]:
    with contextlib.suppress(CaseError):
        if (result := geometry.resized(resize)) != geometry:
            yield result


def _with_geometry(case: Case, geometry: Geometry) -> Iterator[Case]:
    """The case with another geometry. Where axes move or go, the context's axes follow them."""
    if geometry.dtype:
        yield from _with_inputs_followed(case, geometry)
        return
    old, new = case.geometry.roles(), geometry.roles()
    if old and new and old != new and case.context != Context():
        for renumber in (False, True):

            def moved(array: int, axis: int) -> int:
                if not old[array]:
                    return axis
                role = old[array][axis % len(old[array])]
                if renumber and role[-1] in "123456789":  # noqa: B023
                    role = f"{role[:-1]}{int(role[-1]) - 1}"
                return new[array].index(role) if role in new[array] else min(axis, max(len(new[array]) - 1, 0))

            with contextlib.suppress(CaseError):
                yield dataclasses.replace(case, geometry=geometry, context=_with_axes(case.context, moved))
    yield from changed(case, geometry=geometry)


def _with_inputs_followed(case: Case, geometry: Geometry) -> Iterator[Case]:
    """For a geometry whose inputs come and go. The context follows them by name; one that is new may stand in."""
    old, new = ([spec.name for spec in g.operands(Options())] for g in (case.geometry, geometry))
    added = [index for index, name in enumerate(new) if name not in old]
    places = {index: new.index(name) if name in new else [*added, 0][0] for index, name in enumerate(old)} | {
        RESULT: RESULT
    }
    with contextlib.suppress(CaseError):
        context = case.context
        transforms = (
            dataclasses.replace(t, operands=tuple(dict.fromkeys(map(places.__getitem__, t.operands))))
            for t in context.transforms
        )
        layouts = (dataclasses.replace(p, array=places[p.array]) for p in context.layouts)
        context = dataclasses.replace(context, transforms=tuple(transforms), layouts=tuple(layouts))
        yield dataclasses.replace(case, geometry=geometry, context=context)


def _with_axes(context: Context, moved: Callable[[int, int], int]) -> Context:
    def placed(placements: tuple[Placement, ...]) -> tuple[Placement, ...]:
        return tuple(dataclasses.replace(p, axis=moved(p.array, p.axis)) for p in placements)

    return dataclasses.replace(
        context,
        neighbours=tuple(dataclasses.replace(n, axis=n.axis and moved(n.on, n.axis)) for n in context.neighbours),
        layouts=placed(context.layouts),
        sharding=context.sharding and dataclasses.replace(context.sharding, splits=placed(context.sharding.splits)),
    )


def _without_operator(case: Case) -> Iterator[Case]:
    """The context of one array alone, around an expand that does nothing. The fault may well be there."""
    context, use = case.context, case.plan.uses[0]
    if is_identity(case) or not (context.neighbours or context.sharding):
        return
    for array in (*range(len(use.operands)), RESULT):
        type, side = [*use.operands, use.result][array].type, min(array, 0)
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
