"""Checks a large contraction without computing it.

A contraction is linear, so summing its result along a free axis with random integer weights must give what
the operator gives on an operand summed with the same weights. No weight is 0, so one wrong element always
shows, and several cancel only by chance.
"""

import dataclasses
import math

import numpy as np

from opsuite.oracle.arrays import data
from opsuite.oracle.fills import Fills
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.graph import Node
from opsuite.program.types import Shape
from opsuite.steps.contraction import Contraction

WORTHWHILE_WORK = 1 << 30
_TOP, _WEIGHTS = 3, 251


@dataclasses.dataclass(frozen=True)
class Projection:
    node: Node
    arrays: dict[str, np.ndarray]
    """An exact fill."""

    @staticmethod
    def of(fills: Fills, least_work: int = WORTHWHILE_WORK) -> "Projection | None":
        """For a large bare contraction of real numbers whose dense exact fill is sure to be exact."""
        program, node = fills.program, fills.program.output
        bare = len(program.outputs) == 1 and not any(operand.step for operand in node.operands)
        if not (bare and isinstance(node.step, Contraction)) or program.work < least_work or not node.type.size:
            return None
        dtype, largest = DTYPES[node.type.dtype], _TOP**2 * program.work // node.type.size
        if dtype.kind == "float":
            formats = node.step.promise(node, fills.device, sharded=False)
            format = formats.accumulator.meet(formats.result)
            limit = min(2**format.digits, format.largest)
        else:
            limit = 2 ** (dtype.bits - 1) - 1 if dtype.kind == "int" else 0
        if largest > limit or any(spec.constant for spec in program.inputs.values()):
            return None
        return Projection(node, {name: r.array(program.inputs[name]) for name, r in fills.small(_TOP).items()})

    def agrees(self, result: np.ndarray) -> bool:
        step, type = self.node.step, self.node.type
        assert isinstance(step, Contraction)
        if (result.shape, result.dtype.name) != (type.shape, type.dtype):
            return False

        def weights(shape: Shape) -> np.ndarray:
            return widen(data(shape, np.dtype("int64"), math.prod(shape), 1, _WEIGHTS), type.dtype)

        operands = (self.arrays[operand.name] for operand in self.node.operands)
        with np.errstate(all="ignore"):
            return np.array_equal(*step.projected(result, weights, *operands))
