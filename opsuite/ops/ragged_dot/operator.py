"""Ragged dots: their features, their corners and their record."""

import dataclasses
from typing import Any

from opsuite.ops.base import LONG, Example, Operator
from opsuite.ops.dot import operator as dot
from opsuite.ops.ragged_dot.geometry import AXES_OF, RaggedDot
from opsuite.program.dtypes import DTYPES
from opsuite.program.features import Feature, extent

FEATURES = (
    *(feature for feature in dot.FEATURES if feature.name not in ("rank", "matmul")),
    Feature("rank", "The highest rank.", lambda r: max(len(r.lhs_shape), len(r.rhs_shape)), int),
    Feature("matmul", "It is M x K by G x K x N, as `lax.ragged_dot` has it.", lambda r: r.is_plain),
    Feature("mode", "The kind of axis that is ragged.", lambda r: r.mode, str, AXES_OF),
    Feature("ragged_contraction", "A contracted axis is ragged.", lambda r: r.mode == "contracting"),
    Feature("ragged_batch", "A batch axis is ragged.", lambda r: r.mode == "batch"),
    Feature("inner_ragged_axis", "The ragged axis is not the first of its kind.", lambda r: r.ragged_axis),
    Feature("group_not_leading", "The groups are not the right operand's first axis.", lambda r: r.group_axis),
    Feature("batched_sizes", "There are several partitions.", lambda r: r.batched_sizes),
    Feature("groups", "The number of groups.", lambda r: r.groups, int),
    Feature("one_group", "There is one group.", lambda r: r.groups == 1),
    Feature("more_groups_than_rows", "Some group must be empty.", lambda r: r.groups > r.length),
    Feature("sizes_dtype", "The dtype of the group sizes.", lambda r: r.sizes_dtype, str, DTYPES),
    *extent("length", "The size of the ragged axis.", lambda r: r.length),
)


def _ragged(**fields: Any) -> RaggedDot:
    return dataclasses.replace(RaggedDot(lhs_free=(11,), contracting=(4,), rhs_free=(5,), groups=3), **fields)


def _examples() -> dict[str, Example]:
    return {
        "matmul": _ragged(),
        "ragged_contraction": _ragged(mode="contracting", lhs_free=(3,), contracting=(11,)),
        "ragged_batch": _ragged(mode="batch", batch=(7,)),
        "batched": _ragged(batch=(2,)),
        "batched_sizes": _ragged(batch=(2,), batched_sizes=True),
        "inner_ragged_axis": _ragged(lhs_free=(2, 11), ragged_axis=1, batched_sizes=True),
        "several_contracting_axes": _ragged(contracting=(2, 4)),
        "group_not_leading": _ragged(group_axis=1),
        "lhs_transposed": _ragged(lhs_order=(1, 0)),
        "rhs_transposed": _ragged(rhs_order=(1, 0)),
        "one_group": _ragged(groups=1),
        "more_groups_than_rows": _ragged(lhs_free=(3,), groups=8),
        "wide_channels": _ragged(lhs_free=(256,), contracting=(32,), rhs_free=(16,), groups=4),
        "empty": _ragged(lhs_free=(0,)),
        "ragged_tile": _ragged(lhs_free=(129,), contracting=(33,), rhs_free=(17,)),
        "long_axis": _ragged(lhs_free=(LONG,), contracting=(2,), rhs_free=(2,)),
    }


OPERATOR = Operator(
    geometry=RaggedDot,
    features=FEATURES,
    examples=_examples,
    share=10,
    functions=("ragged_dot_general",),
    calls=("lax.ragged_dot_general",),
    takes_out_sharding=True,
    takes_algorithm=True,
    special_fills=False,
    nonfinite_since=1,
)
