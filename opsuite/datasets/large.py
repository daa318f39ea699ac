"""Single operations on arrays of more than 2**31 elements, where a 32-bit index wraps."""

import functools

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Transform
from opsuite.datasets.dataset import Dataset
from opsuite.datasets.rows import values
from opsuite.ops.conv.geometry import Conv, channels_last
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.expand.geometry import Expand
from opsuite.ops.gemm.geometry import Gemm
from opsuite.ops.graph.geometry import Graph
from opsuite.program.step import Step
from opsuite.program.types import Type
from opsuite.steps.arithmetic import Add
from opsuite.steps.comparisons import Select
from opsuite.steps.conversions import Convert
from opsuite.steps.functions import Tanh
from opsuite.steps.moves import Concatenate, Pad, Reverse, Slice, Transpose
from opsuite.steps.pooling import ReduceWindow
from opsuite.steps.reductions import Reduce
from opsuite.steps.window import Window

# The squares of these lie just past the ends of a signed and an unsigned 32-bit integer.
_SIDES = 46_400, 66_000


def _of(step: Step, *types: Type) -> Case:
    return Case(Graph.of_step(step, *types))


@functools.cache
def operations(side: int) -> dict[str, Case]:
    """Each has an array of `side` squared elements, in the narrowest type that is usual for it."""
    square = Type((side, side), "int8")
    half = Type((side, side // 2), "int8")
    pooled = Window(size=side, kernel=2, stride=2)
    padded = Window(size=side // 40, kernel=3, low=1, high=1)
    layer = Conv(batch=25, in_features=64, out_features=64, windows=(padded, padded), layout=channels_last(2))
    return {
        "add": _of(Add(), square, square),
        "tanh": _of(Tanh(), Type((side * side,), "bfloat16")),
        "convert": _of(Convert("bfloat16"), square),
        "select": _of(Select(), square.with_dtype("bool"), square, square),
        "transpose": _of(Transpose((1, 0)), square),
        "reverse": _of(Reverse((0,)), square),
        "slice": _of(Slice(((1, 0, 2), (0, 1, 1))), square),
        "pad": _of(Pad(((1, 2, 0), (2, 1, 0))), square, square.with_shape(())),
        "concatenate": _of(Concatenate(1), half, half),
        "expand": Case(Expand.of((side,), (side, side), (1,)), "int8"),
        "sum": _of(Reduce((0,)), Type((side * side,), "int32")),
        "row_sums": _of(Reduce((1,)), square),
        "column_sums": _of(Reduce((0,)), square),
        "pool": _of(ReduceWindow((pooled, pooled), combiner="maximum"), square),
        "dot_with_large_result": Case(Dot(lhs_free=(side,), contracting=(256,), rhs_free=(side,)), "bf16"),
        "dot_with_large_operand": Case(Dot(lhs_free=(side,), contracting=(side,), rhs_free=(8,)), "bf16", "f32"),
        "gemm_with_beta": Case(Gemm(m=side, n=side, k=128, beta=2), "f16"),
        "conv": Case(layer, "bf16"),
        "conv_gradient": Case(layer, "bf16", context=Context(transforms=(Transform("grad", (0,)),))),
    }


DATASETS = (
    Dataset(
        "large-operations",
        lambda operation, side: operations(side)[operation],
        nightly=values(side=_SIDES) * values(operation=list(operations(_SIDES[0]))),
        origin="opsuite: single operations past 2**31 and 2**32 elements",
    ),
)
