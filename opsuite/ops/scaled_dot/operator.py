"""Scaled dots: their features, their corners and their record."""

import dataclasses
from typing import Any

from opsuite.ops.base import CONTEXTS, LONG, Example, Operator
from opsuite.ops.dot import operator as dot
from opsuite.ops.scaled_dot.geometry import RESULTS, ScaledDot
from opsuite.program.dtypes import DTYPES
from opsuite.program.features import Feature, extent

_E8M0 = "float8_e8m0fnu"
_FP8 = "float8_e4m3fn"
_FP4 = "float4_e2m1fn"


def _block_count(s: ScaledDot) -> int:
    return max((size // block for size in s.contracting[-1:] for block in s.blocks), default=1)


FEATURES = (
    *(feature for feature in dot.FEATURES if feature.name != "k_is_zero"),
    Feature("lhs_scale", "The dtype of the left operand's scales.", lambda s: s.lhs_scale, str, DTYPES),
    Feature("rhs_scale", "The dtype of the right operand's scales.", lambda s: s.rhs_scale, str, DTYPES),
    Feature("both_scaled", "Both operands have scales.", lambda s: len(s.sides) == 2),
    Feature("only_lhs_scaled", "Only the left operand has scales.", lambda s: s.sides == (0,)),
    Feature("only_rhs_scaled", "Only the right operand has scales.", lambda s: s.sides == (1,)),
    Feature("unscaled", "Neither operand has scales.", lambda s: not s.sides),
    Feature("exponent_scale", "Some scales are e8m0.", lambda s: _E8M0 in (s.lhs_scale, s.rhs_scale)),
    Feature("fp8_scale", "Some scales are e4m3 or e5m2.", lambda s: {s.lhs_scale, s.rhs_scale} & {_FP8, "float8_e5m2"}),
    Feature(
        "float_scale",
        "Some scales have 16 bits or more.",
        lambda s: {s.lhs_scale, s.rhs_scale} & {"float16", "bfloat16", "float32", "float64"},
    ),
    Feature("unequal_blocks", "The operands' blocks differ in size.", lambda s: len(set(s.blocks)) > 1),
    Feature(
        "one_block", "One scale covers a whole contracted axis.", lambda s: set(s.blocks) & set(s.contracting[-1:])
    ),
    Feature("odd_block", "A block's size is no power of two.", lambda s: any(b & b - 1 for b in s.blocks)),
    *extent("block", "The size of the largest block.", lambda s: max(s.blocks, default=1)),
    *extent("blocks", "The most blocks along the last contracted axis.", _block_count),
)


def _scaled(**fields: Any) -> ScaledDot:
    scales: dict[str, Any] = {"lhs_scale": _E8M0, "lhs_block": 32, "rhs_scale": _E8M0, "rhs_block": 32}
    return dataclasses.replace(ScaledDot(lhs_free=(3,), contracting=(96,), rhs_free=(5,), **scales), **fields)


def _examples() -> dict[str, Example]:
    return {
        "exponent_scale": (_scaled(), _FP8, "float32"),
        "fp8_scale": (_scaled(lhs_scale=_FP8, lhs_block=16, rhs_scale=_FP8, rhs_block=16), _FP4, "float32"),
        "float_scale": (_scaled(lhs_scale="float32", rhs_scale="bfloat16"), "int8", "float32"),
        "only_lhs_scaled": (_scaled(rhs_scale=None), "float8_e5m2"),
        "only_rhs_scaled": (_scaled(lhs_scale=None), "int4"),
        "unscaled": (_scaled(lhs_scale=None, rhs_scale=None), "bfloat16"),
        "unequal_blocks": (_scaled(rhs_block=16), _FP8),
        "one_block": (_scaled(lhs_block=96), _FP8, "float32"),
        "odd_block": (_scaled(lhs_block=3, rhs_block=12), _FP4),
        "batched": (_scaled(batch=(2,)), _FP8),
        "several_contracting_axes": (_scaled(contracting=(6, 32)), _FP8, "float32"),
        "lhs_transposed": (_scaled(lhs_order=(1, 0)), _FP8),
        "rhs_transposed": (_scaled(rhs_order=(1, 0)), _FP8),
        "wide_channels": (_scaled(lhs_free=(128,), contracting=(128,), rhs_free=(128,)), _FP4, "float32"),
        "empty": (_scaled(lhs_free=(0,)), _FP8),
        "ragged_tile": (_scaled(lhs_free=(33,), rhs_free=(17,)), _FP8, "float32"),
        "long_axis": (_scaled(lhs_free=(2,), contracting=(LONG + 31,), rhs_free=(2,)), _FP8, "float32"),
    }


OPERATOR = Operator(
    geometry=ScaledDot,
    features=FEATURES,
    examples=_examples,
    share=6,
    functions=("scaled_dot",),
    calls=("lax.scaled_dot",),
    contexts=tuple(kind for kind in CONTEXTS if kind not in ("precision", "doors")),
    result_dtypes=RESULTS,
    special_fills=False,
    nonfinite_since=1,
)
