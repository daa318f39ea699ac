"""The flat facts about a case that corners, coverage, conditions and domains all speak of."""

import math

from opsuite.cases.context import RESULT, Sharding
from opsuite.cases.lowering import Plan
from opsuite.ops.base import Features
from opsuite.program.dtypes import family


def features_of(plan: Plan) -> Features:
    """Every feature that is not false."""
    options, context, use = plan.options, plan.context, plan.uses[0]
    features: Features = {
        "op": plan.geometry.op,
        **plan.geometry.features(),
        "dtype": options.dtype,
        "dtype_family": family(options.dtype),
        "result_dtype": use.result.type.dtype,
        "mixed_result": use.result.type.dtype != options.dtype,
        "mixed_operands": bool(options.rhs_dtype),
        **{f"uses_{family(node.type.dtype)}": True for node in plan.forward.nodes},
        "any_empty": any(node.type.size == 0 for node in plan.forward.nodes),
        "elements": plan.forward.elements,
        **dict.fromkeys(context.kinds, True),
        **{f"constant_operand{c.operand}": True for c in context.constants},
        **{f"constant_{c.values}": True for c in context.constants},
        "constant": bool(context.constants),
        "all_constant": not plan.parameters,
        "same_operand": context.same_operand,
        **{t.kind: True for t in context.transforms},
        **{f"{t.kind}_operand{index}": True for t in context.transforms for index in t.operands},
        "derivative": any(t.derivative for t in context.transforms),
        "composed_transforms": len(context.transforms) > 1,
        "eager": context.eager,
        **{f"{n.kind}_{'after' if n.on == RESULT else 'before'}": True for n in context.neighbours},
        **{f"with_{n.kind}": True for n in context.neighbours},
        "negative_pad": any(n.kind == "pad" and min(n.low, n.high) < 0 for n in context.neighbours),
        "interior_pad": any(n.kind == "pad" and n.amount > 1 for n in context.neighbours),
        "clamped_start": any(n.kind.startswith("dynamic_") and n.low > n.amount for n in context.neighbours),
        "precision": context.precision or False,
        "algorithm": bool(context.precision and context.precision.isupper()),
        "memory_layout": bool(context.layouts),
        "donated": context.donate,
        "threaded": context.threads > 1,
        "every_device": context.every_device,
        "door": context.door or False,
        "mistake": context.mistake or False,
        **(_sharding_features(plan, context.sharding) if context.sharding else {}),
    }
    return {name: value for name, value in features.items() if value is not False}


def _sharding_features(plan: Plan, sharding: Sharding) -> Features:
    use, roles = plan.uses[0], plan.geometry.roles()
    features: Features = {
        "explicit_sharding": sharding.explicit,
        "mesh_2d": len(sharding.mesh) == 2,
        "devices": math.prod(sharding.mesh),
    }
    for split in sharding.splits:
        size = [*use.operands, use.result][split.array].type.shape[split.axis]
        ways = math.prod(
            sharding.mesh[s.over] for s in sharding.splits if (s.array, s.axis) == (split.array, split.axis)
        )
        features["sharded_result" if split.array == RESULT else f"sharded_operand{split.array}"] = True
        if roles:
            features[f"sharded_{roles[split.array][split.axis].rstrip('0123456789')}"] = True
        if size % ways:
            features["uneven_split"] = True
    return features
