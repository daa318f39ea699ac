"""The features that any case has, whatever its operator, and the table of all."""

import functools
import math
import typing
from collections.abc import Callable, Iterator

import opsuite.steps  # noqa: F401
from opsuite.cases.compiler_settings import COMPILER_SETTINGS, DEFAULT
from opsuite.cases.context import RESULT, NeighbourKind, Placement
from opsuite.cases.lowering import Plan
from opsuite.ops import OPERATORS
from opsuite.program.dtypes import DTYPES, family
from opsuite.program.features import Feature, Features, evaluated
from opsuite.program.promises import Algorithm, Precision
from opsuite.program.step import KINDS
from opsuite.program.types import Baked

_OPERANDS = range(7)
_FAMILIES = tuple(dict.fromkeys(map(family, DTYPES)))
_PRECISIONS = (*typing.get_args(Precision), *typing.get_args(Algorithm))
_CONTEXTS = {
    "constants": "An operand is a constant, or is used twice.",
    "transforms": "It runs under a transform, or without `jit`.",
    "neighbours": "Other operations come before or after it.",
    "layout": "An array has a layout of its own, or is donated.",
    "sharding": "It is sharded.",
    "doors": "It is called through another JAX function.",
    "invalid": "The call is invalid.",
}
_AXIS_ROLES = ["batch", "feature", "contracting", "spatial", "lhs_free", "rhs_free", "axis"]
_AXIS_ROLES += ["group", "head", "query", "key"]


def _each(
    name: str,
    about: str,
    items: typing.Iterable[typing.Any],
    of: Callable[[Plan, typing.Any], object],
    for_outsiders: str = "",
) -> Iterator[Feature]:
    """One flag for each item, which fills the braces of the name and the sentences."""
    for item in items:
        yield Feature(
            name.format(item),
            about.format(item),
            lambda plan, item=item: of(plan, item),  # type: ignore[misc]
            for_outsiders=for_outsiders.format(item),
        )


def _splits(plan: Plan) -> tuple[Placement, ...]:
    return plan.context.sharding.splits if plan.context.sharding else ()


def _is_uneven(plan: Plan) -> bool:
    return any(
        size % math.prod(plan.mesh["ij".index(letter)] for letter in letters)
        for node in plan.forward.nodes
        for size, letters in zip(node.type.shape, node.sharding or ())
    )


def _splits_role(plan: Plan, role: str) -> bool:
    roles = plan.geometry.roles() if _splits(plan) else None
    return bool(roles) and any(roles and roles[s.array][s.axis].rstrip("0123456789") == role for s in _splits(plan))


def _facts(plan: Plan) -> Features:
    """The kinds of its steps, and their traits."""
    steps = [(node.step, node.operand_types) for node in plan.forward.everywhere() if node.step and node.step.kind]
    return {name: True for step, types in steps for name in (f"has_{step.kind}", *step.traits_of(*types))}


def _transform_features(kind: str) -> Iterator[Feature]:
    yield Feature(kind, f"It runs under `{kind}`.", lambda p: any(t.kind == kind for t in p.context.transforms))
    yield from _each(
        kind + "_operand{}",
        f"It runs under `{kind}` over operand {{}}.",
        _OPERANDS,
        lambda p, index: any(t.kind == kind and index in t.operands for t in p.context.transforms),
    )


_ALWAYS = (
    Feature("op", "The operator.", lambda p: p.geometry.op, str, OPERATORS),
    Feature("dtype", "The operands' dtype.", lambda p: p.options.dtype, str, DTYPES),
    Feature("dtype_family", "The family of the operands' dtype.", lambda p: family(p.options.dtype), str, _FAMILIES),
    Feature("result_dtype", "The result's dtype.", lambda p: p.result_dtype, str, DTYPES),
    Feature("mixed_result", "The result has another dtype.", lambda p: p.result_dtype != p.options.dtype),
    Feature("mixed_operands", "The two operands have different dtypes.", lambda p: p.options.rhs_dtype),
    *_each("uses_{}", "Some value is of the {} family.", _FAMILIES, lambda p, name: name in p.families),
    Feature("uses_int64", "Some value is a 64-bit integer.", lambda p: {"int64", "uint64"} & set(p.dtypes)),
    Feature("uses_int2", "Some value is a 2-bit integer.", lambda p: {"int2", "uint2"} & set(p.dtypes)),
    Feature("any_empty", "Some value is empty.", lambda p: any(node.type.size == 0 for node in p.forward.nodes)),
    Feature("elements", "The number of elements in the largest value.", lambda p: p.forward.elements, int),
    *(Feature(kind, about, lambda p, kind=kind: kind in p.kinds) for kind, about in _CONTEXTS.items()),  # type: ignore[misc]
    Feature("all_constant", "Every input is baked into the program.", lambda p: not p.parameters),
    Feature("threaded", "Several threads call it at once.", lambda p: p.context.threads > 1),
    Feature("every_device", "It runs on each device in turn.", lambda p: p.context.every_device),
    Feature(
        "compiler_setting", "XLA has a setting other than its default.", lambda p: p.context.compiler_setting != DEFAULT
    ),
    *_each(
        "setting_{}",
        "It is compiled with the options of the setting `{}`.",
        [name for name in COMPILER_SETTINGS if name != DEFAULT],
        lambda p, name: p.context.compiler_setting != DEFAULT and p.context.compiler.includes(COMPILER_SETTINGS[name]),
    ),
)
_OF_STEPS = {
    **{f"has_{name}": f"It has the step `{name}`." for name in KINDS},
    **{name: sentence for kind in KINDS.values() for name, sentence in kind.traits.items()},
}
_FOR_OUTSIDERS = {name: sentence for kind in KINDS.values() for name, sentence in kind.traits_for_outsiders.items()}
STEP_FEATURES = {
    name: Feature(
        name,
        about,
        lambda p, name=name: name in _facts(p),  # type: ignore[misc]
        for_outsiders=_FOR_OUTSIDERS.get(name, ""),
    )
    for name, about in _OF_STEPS.items()
}
_NEIGHBOURS = typing.get_args(NeighbourKind)
# Only those of the kinds of context in use are worked out.
_BY_CONTEXT = {
    "constants": (
        Feature("constant", "An operand is baked into the program.", lambda p: p.baked),
        *_each(
            "constant_operand{}",
            "Operand {} is baked in.",
            _OPERANDS,
            lambda p, i: any(c.operand == i for c in p.context.constants),
        ),
        *_each(
            "constant_{}",
            "An operand is baked in as `{}`.",
            typing.get_args(Baked),
            lambda p, values: values in p.baked,
        ),
        Feature("same_operand", "One array is both operands.", lambda p: p.context.same_operand),
    ),
    "transforms": (
        *(feature for kind in ("grad", "jvp", "vmap", "scan") for feature in _transform_features(kind)),
        Feature("derivative", "It runs under `grad` or `jvp`.", lambda p: p.reference.differentiated),
        Feature("composed_transforms", "It runs under several transforms.", lambda p: len(p.context.transforms) > 1),
        Feature("eager", "It runs without `jit`.", lambda p: p.context.eager),
    ),
    "neighbours": (
        *_each(
            "with_{}",
            "It has the neighbour `{}`.",
            _NEIGHBOURS,
            lambda p, kind: any(n.kind == kind for n in p.context.neighbours),
            for_outsiders="It has `{}`.",
        ),
        *_each(
            "{}_before",
            "The neighbour `{}` comes before an operand.",
            _NEIGHBOURS,
            lambda p, kind: any(n.kind == kind and n.on != RESULT for n in p.context.neighbours),
            for_outsiders="`{}` comes before an operand.",
        ),
        *_each(
            "{}_after",
            "The neighbour `{}` comes after the result.",
            _NEIGHBOURS,
            lambda p, kind: any(n.kind == kind and n.on == RESULT for n in p.context.neighbours),
            for_outsiders="`{}` comes after the result.",
        ),
        Feature(
            "clamped_start",
            "A dynamic start is out of range.",
            lambda p: any(n.kind.startswith("dynamic_") and n.low > n.amount for n in p.context.neighbours),
        ),
    ),
    "precision": (
        Feature(
            "precision",
            "The precision or the algorithm that is asked for.",
            lambda p: p.context.precision,
            str,
            _PRECISIONS,
        ),
        Feature(
            "algorithm", "A dot algorithm is asked for.", lambda p: p.context.precision in typing.get_args(Algorithm)
        ),
    ),
    "layout": (
        Feature("memory_layout", "An array has a layout of its own in memory.", lambda p: p.context.layouts),
        Feature("donated", "The arguments are donated.", lambda p: p.context.donate),
    ),
    "sharding": (
        Feature(
            "explicit_sharding",
            "The mesh's axes are explicit.",
            lambda p: p.context.sharding and p.context.sharding.explicit,
        ),
        Feature("mesh_2d", "The mesh has two axes.", lambda p: len(p.mesh) == 2),
        Feature("devices", "The number of devices.", lambda p: math.prod(p.mesh), int),
        Feature("uneven_split", "The devices do not divide an axis that they split.", _is_uneven),
        Feature("sharded_result", "The result is split.", lambda p: any(s.array == RESULT for s in _splits(p))),
        *_each(
            "sharded_operand{}", "Operand {} is split.", _OPERANDS, lambda p, i: any(s.array == i for s in _splits(p))
        ),
        *_each("sharded_{}", "An axis that serves as `{}` is split.", _AXIS_ROLES, _splits_role),
    ),
    "doors": (Feature("door", "The other JAX function that is called.", lambda p: p.context.door, str),),
    "invalid": (Feature("mistake", "The change that makes the call invalid.", lambda p: p.context.mistake, str),),
}


def features_of(plan: Plan) -> Features:
    features = _facts(plan) | plan.geometry.features() | evaluated(_ALWAYS, plan)
    features |= plan.geometry.typed_features(plan.options.dtype)
    for kind in plan.kinds:
        features |= evaluated(_BY_CONTEXT[kind], plan)
    return features


def common_features() -> list[Feature]:
    """Those of any operator."""
    by_name = {feature.name: feature for group in (_ALWAYS, *_BY_CONTEXT.values()) for feature in group}
    return list(by_name.values())


@functools.cache
def declared(op: str | None = None) -> dict[str, Feature]:
    """By name, every feature that a case may have, of one operator or of any."""
    operators = [OPERATORS[op]] if op else reversed(OPERATORS.values())
    groups = [STEP_FEATURES.values(), *(operator.features for operator in operators), common_features()]
    return {feature.name: feature for group in groups for feature in group}
