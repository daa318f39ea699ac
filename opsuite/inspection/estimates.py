"""How much each step rounds, estimated at a fraction of what its bounds cost."""

import dataclasses
import enum
import math
from collections.abc import Sequence

import numpy as np

from opsuite.inspection.points import enclosed, wide
from opsuite.oracle.norms import sizes
from opsuite.program.dtypes import DTYPES, F32
from opsuite.program.evaluation import Evaluation
from opsuite.program.graph import Node
from opsuite.program.linear import Linear
from opsuite.program.promises import Device
from opsuite.steps.arithmetic import MultiplyAdd
from opsuite.steps.conversions import Convert
from opsuite.steps.elementwise import Elementwise
from opsuite.steps.fourier import Fft

_CALIBRATION = 64
# The squares of a larger array are taken in float32.
_LARGE = 1 << 20


class ErrorSource(enum.Enum):
    """What an error comes from."""

    OPERANDS = "narrowed operands"
    NARROW = "narrow types"
    SUMS = "sums"
    ROUTINES = "routines"
    ARITHMETIC = "arithmetic"


@dataclasses.dataclass(frozen=True)
class Estimate:
    """Bounds of single errors that are as large as a step's roundings together are likely to be."""

    relative: float = 0.0
    """Of the result's own size."""
    least: float = 0.0
    """A share of that size which the step's bound allows on any data."""
    summing: np.ndarray | float = 0.0
    narrowing: np.ndarray | float = 0.0
    """Of its operands."""
    leeway: np.ndarray | float = 0.0
    """Any other error that a device may make."""

    @property
    def of_terms(self) -> np.ndarray | float:
        return self.summing + self.narrowing


def is_elementwise(node: Node) -> bool:
    return isinstance(node.step, Elementwise | Convert)


class Estimator:
    def __init__(self, device: Device, sharded: bool):
        self.device = device
        self._sharded = sharded
        self._calibrated: dict[Node, Estimate] = {}

    def walk(self) -> Evaluation:
        return Evaluation(self.device, self._sharded, self.device.may_use_transforms)

    def of(self, node: Node, operands: Sequence[np.ndarray], value: np.ndarray) -> Estimate:
        """For a node whose exact `value` is known."""
        step = node.step
        if not node.type.inexact or not value.size:
            return Estimate()
        if is_elementwise(node):
            if node not in self._calibrated:
                self._calibrated[node] = self._calibration(node, operands)
            estimate = self._calibrated[node]
            if isinstance(step, MultiplyAdd):  # The product may be rounded by itself, and then cancel.
                a, b = (wide(x, node.type.dtype) for x in operands[:2])
                return dataclasses.replace(estimate, leeway=estimate.relative * sizes(a * b))
            return estimate
        if isinstance(step, Linear) and step.rounds:
            return self._of_sums(node, step, operands, value)
        if isinstance(step, Fft):
            roundoff = self.device.format_of(node.type.dtype).roundoff
            summing = roundoff * sizes(step.likely_roundoffs(node.operands[0].type, value))
            leeway = step.leeway(wide(operands[0], node.operands[0].type.dtype), value, self.device)
            return Estimate(roundoff, roundoff, summing, leeway=sizes(leeway))
        return Estimate()

    def _calibration(self, node: Node, operands: Sequence[np.ndarray]) -> Estimate:
        """The step's own rule, on a few of its first operands."""
        places = np.linspace(0, node.type.size - 1, _CALIBRATION).astype(int)
        (result,) = enclosed(node, [x.flat[places] for x in operands], self.walk())
        if result.error is None:
            return Estimate()
        roundoff = self.device.format_of(node.type.dtype).roundoff
        shares = result.radius / result.magnitude
        shares = shares[(shares > 0) & (shares < 1 / 4)]
        if not shares.size:
            return Estimate(roundoff, roundoff)
        return Estimate(float(np.median(shares)), min(float(shares.min()), 4 * roundoff))

    def _of_sums(self, node: Node, step: Linear, operands: Sequence[np.ndarray], value: np.ndarray) -> Estimate:
        formats = step.promise(node, self.device, self._sharded)
        squares = (
            _squares(x, type.dtype) if step.is_data(i) else wide(x, type.dtype)
            for i, (x, type) in enumerate(zip(operands, node.operand_types))
        )
        spread = sizes(np.sqrt(step.absolute().evaluate(*squares)))
        size = sizes(value)
        terms = max(1, node.work // node.type.size)
        partial = (size + spread) / 2
        # Terms of one sign round alike, and their errors add up faster than a random walk.
        drift = np.where(spread > 0, size * (size / spread) ** 2, 0) / 8
        roundings = math.sqrt(terms)
        if step.contracts and self.device.assumptions.rounding != "nearest":
            roundings = max(roundings, terms / 4)
        summing = formats.accumulator.roundoff * (roundings * partial + drift)
        if self._sharded and formats.rounds_once:
            summing = summing + 2 * formats.result.roundoff * partial
        own = (DTYPES[type.dtype].format for slot, type in enumerate(node.operand_types) if step.is_data(slot))
        narrowed = sum(format is not None and not formats.operands.holds(format) for format in own)
        narrowing = (
            math.sqrt(narrowed) * 2.0 ** -(formats.split_digits or formats.operands.digits) * spread
            if narrowed
            else 0.0
        )
        return Estimate(formats.result.roundoff, formats.result.roundoff, summing, narrowing)


def _squares(array: np.ndarray, dtype: str) -> np.ndarray:
    if array.size > _LARGE and DTYPES[dtype].kind != "complex":
        return np.square(array, dtype=np.float32, casting="unsafe")
    return abs(wide(array, dtype)) ** 2.0


def cause_of(node: Node, estimate: Estimate, error: float, summing: float) -> ErrorSource:
    """Of an error of this size, where that of the estimate's `summing` is given too."""
    format = DTYPES[node.type.dtype].format
    if format and format.digits < F32.digits:
        return ErrorSource.NARROW
    if np.any(estimate.narrowing) and error > 2 * summing:
        return ErrorSource.OPERANDS
    return ErrorSource.SUMS if summing else ErrorSource.ARITHMETIC
