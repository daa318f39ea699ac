"""Linear algebra in a program: residuals judge each execution, and the lanes then follow what the device gave."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from opsuite.importer.listing import Unit
from opsuite.inspection.parts import Part
from opsuite.inspection.points import wide
from opsuite.oracle.norms import sizes
from opsuite.program.constant import Constant
from opsuite.program.graph import Program
from opsuite.program.promises import Device
from opsuite.program.residual import Implicit
from opsuite.steps.library import LibraryCall, Meaning
from opsuite.steps.routine import condition


def has_residuals(unit: Unit) -> bool:
    return isinstance(unit.program.output.step, Implicit | LibraryCall)


def part_of(unit: Unit, arguments: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> Part:
    """The routine by itself, with the results that the device gave."""
    node = unit.program.output
    if not isinstance(node.step, LibraryCall):
        return Part(unit.program, arguments, results)
    meaning, operands = _meaning(unit, arguments, results)
    program = Program()
    inputs = [program.fresh(type) for type in node.operand_types[: len(operands)]]
    program.outputs = list(program.apply(meaning.routine, *inputs).results)
    failed = np.asarray(meaning.failed)
    given = [
        np.where(np.expand_dims(failed, tuple(range(failed.ndim, x.ndim))), np.nan, x) if y.type.inexact else x
        for x, y in zip(meaning.results, program.outputs)
    ]
    return Part(program, operands, given)


def _meaning(
    unit: Unit, arguments: Sequence[np.ndarray], results: Sequence[np.ndarray]
) -> tuple[Meaning, list[np.ndarray]]:
    """With the operands of its routine."""
    node = unit.program.output
    assert isinstance(node.step, LibraryCall)
    values = dict(zip(unit.program.arguments, arguments))
    operands = [
        wide(x.step.numbers.reshape(()) if isinstance(x.step, Constant) else values[x], x.type.dtype)
        for x in node.operands
    ]
    meaning = node.step.meaning(operands, [wide(x, y.type.dtype) for x, y in zip(results, node.results)])
    return meaning, operands[: len(meaning.routine.cores)]


@dataclasses.dataclass(frozen=True)
class Sway:
    """How the results of a library call move with its operands."""

    meaning: Meaning
    condition: float
    rounding: float
    """Its own, as a share of each result's size."""

    @classmethod
    def of(cls, unit: Unit, arguments: Sequence[np.ndarray], results: Sequence[np.ndarray], device: Device) -> "Sway":
        meaning, operands = _meaning(unit, arguments, results)
        routine = meaning.routine
        stacks = [x.reshape(-1, *x.shape[-core:]) for x, core in zip(operands, routine.cores) if x.size]
        if len(stacks) < len(operands):
            return cls(meaning, 1.0, 0.0)
        matrix = routine.matrix(*routine.read_of(*stacks))
        worst = float(condition(matrix).max()) if np.isfinite(matrix).all() else math.inf
        roundoff = device.format_of(unit.program.output.operands[0].type.dtype).roundoff
        return cls(meaning, worst, roundoff * math.sqrt(max(matrix.shape[1:])))

    def share(self, position: int, change: float, loudness: float) -> float:
        """How far a result is off, where the operands are off by `change`. It is infinite if the result may jump."""
        own = loudness * self.rounding
        if position in self.meaning.steady or not change:
            return own + change
        moved = self.condition * change
        return own + moved if moved < self.meaning.margin else math.inf


def change_of(array: np.ndarray, exact: np.ndarray) -> float:
    """As a share of the largest element."""
    distance = 0.0 if array is exact else float(abs(array * 1.0 - exact).max(initial=0))
    return distance and float(np.nan_to_num(distance / sizes(exact * 1.0).max(), nan=np.inf, posinf=np.inf))
