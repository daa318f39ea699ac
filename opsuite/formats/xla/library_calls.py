"""The calls of cuDNN and cuBLAS that XLA's GPU compiler puts in place of convolutions and dots."""

import dataclasses
import re
from collections.abc import Sequence

from opsuite.cases.case import Case
from opsuite.cases.context import Neighbour, Transform
from opsuite.errors import require
from opsuite.formats.xla import operations
from opsuite.formats.xla.operations import Found, Inexpressible
from opsuite.formats.xla.syntax import integers
from opsuite.ops.conv.geometry import Conv
from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Type

_FORWARD, _FUSED, _GRAPH = (f"__cudnn$conv{name}" for name in ("Forward", "BiasActivationForward", "ForwardGraph"))
_GRADIENTS = {"__cudnn$convBackwardInput": 0, "__cudnn$convBackwardFilter": 1}
"""The operand that each differentiates for."""
CONVOLUTIONS = (_FORWARD, _FUSED, _GRAPH, *_GRADIENTS)
DOTS = ("__cublas$gemm", "__cublas$lt$matmul", "__cublas$lt$matmul$f8")
_ACTIVATIONS = {"0": "", "kNone": "", "2": "relu", "kRelu": "relu"}


@dataclasses.dataclass(frozen=True)
class Config:
    """A `backend_config`. Its keys are distinct, and releases differ in how they nest and quote them."""

    text: str

    def get(self, key: str, default: str = "") -> str:
        found = re.search(rf'\b{key}"?\s*:\s*(\[[^]]*|[^,}}]*)', self.text)
        return re.sub(r'["\[]', "", found[1]).strip() if found else default

    def differs(self, key: str, default: int) -> bool:
        return not re.fullmatch(rf"{default}(?:\.0*)?", self.get(key, str(default)))


def forward_arrays(target: str, operands: Sequence[Type], result: Type) -> tuple[Type, Type, Type]:
    """Input, kernel and output. A backward call's window and labels are those of the forward convolution."""
    first, second = operands[:2]
    if target not in _GRADIENTS:
        return first, second, result
    return (first, result, second) if _GRADIENTS[target] else (result, second, first)


def convolution(target: str, case: Case, operands: Sequence[Type], config: Config) -> Found:
    """What the call makes of its plain forward convolution, `case`."""
    assert isinstance(case.geometry, Conv)
    yield from _choices(config)
    if target in _GRADIENTS:
        if not DTYPES[case.dtype].inexact:
            raise Inexpressible(f"a backward pass in {case.dtype}, which JAX cannot differentiate")
        context = dataclasses.replace(case.context, transforms=(Transform("grad", (_GRADIENTS[target],)),))
        yield dataclasses.replace(case, context=context)
        return
    steps = []
    if target == _GRAPH:
        yield "the fused graph of scales and activations is dropped"
    if target == _FUSED:
        steps.append(Neighbour("bias", axis=case.geometry.specs[2][1]))
        if len(operands) > 3:
            steps.append(Neighbour("residual"))
        activation = config.get("activation_mode", "kNone")
        if _ACTIVATIONS.get(activation) == "relu":
            steps.append(Neighbour("relu"))
        if activation not in _ACTIVATIONS:
            yield f"the activation {activation:.20} is dropped"
    if config.differs("conv_result_scale", 1) or (len(operands) > 3 and config.differs("side_input_scale", 1)):
        yield "a scale of the result or of the side input is dropped"
    if (case.result_dtype or case.dtype) == "int8":
        yield "an int8 result wraps, where cuDNN saturates it"
    yield _followed_by(case, steps)


def dot(target: str, operands: Sequence[Type], result: Type, config: Config) -> Found:
    require("dot_dimension_numbers" in config.text, "its backend_config has no dot_dimension_numbers")
    lhs_summed, rhs_summed, lhs_batch, rhs_batch = (
        tuple(integers(config.get(f"{side}_{kind}_dimensions")))
        for kind in ("contracting", "batch")
        for side in ("lhs", "rhs")
    )
    precision = re.findall(r"\w+", config.get("operand_precision").lower())
    if (algorithm := config.get("algorithm", "ALG_UNSET")) != "ALG_UNSET":
        precision = [algorithm.removeprefix("ALG_DOT_")]
    numbers = (lhs_summed, rhs_summed), (lhs_batch, rhs_batch)
    *notes, case = operations.dot(operands[0], operands[1], result, numbers, precision)
    assert isinstance(case, Case)
    yield from [*notes, *_choices(config)]
    steps = [Neighbour("residual")] if config.differs("beta", 0) else []
    for step in config.get("epilogue", "DEFAULT").split("_"):
        if step in ("BIAS", "RELU"):
            steps.append(Neighbour("bias", axis=max(result.rank - 1, 0)) if step == "BIAS" else Neighbour("relu"))
        elif step != "DEFAULT":
            yield f"the epilogue's {step:.20} is dropped"
    scaled_sum = config.differs("beta", 0) and config.differs("beta", 1)
    if config.differs("alpha_real", 1) or config.differs("alpha_imag", 0) or scaled_sum:
        yield "alpha and beta run as 1"
    if target.endswith("$f8"):
        yield "the scales of the operands and of the result are dropped"
    yield _followed_by(case, steps)


def _choices(config: Config) -> Found:
    if config.get("selected_algorithm") or config.get("algo_id"):
        yield "the library's algorithm is left for XLA to choose again"


def _followed_by(case: Case, steps: list[Neighbour]) -> Case:
    context = dataclasses.replace(case.context, neighbours=(*steps, *case.context.neighbours))
    return dataclasses.replace(case, context=context)
