"""Kernels: their features and their record."""

from opsuite.ops.base import Operator
from opsuite.ops.kernel.geometry import Kernel
from opsuite.program.features import Feature

OPERATOR = Operator(
    geometry=Kernel,
    features=[Feature("gradient", "The argument whose gradient is checked.", lambda k: k.gradient, str)],
    examples=dict,
    share=10,
    functions=(),
    contexts=("constants", "transforms", "neighbours", "layout", "sharding"),
    special_fills=False,
    context_percent=40,
    built_in=False,
)
