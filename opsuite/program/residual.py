"""Steps whose results are not unique, and are judged by the equations that they must satisfy."""

import abc
import dataclasses
from collections.abc import Sequence

import numpy as np

from opsuite.program.enclosure import Enclosure
from opsuite.program.graph import Node
from opsuite.program.promises import Device
from opsuite.program.step import Step


@dataclasses.dataclass(frozen=True)
class Residual:
    """The two sides of one equation, as stacks of matrices."""

    equation: str
    got: np.ndarray
    want: np.ndarray
    allowed: np.ndarray
    """For each matrix, the largest sum of a column of `abs(got - want)`. Infinite where nothing is promised."""


class Implicit(Step):
    """Its `enclose` leaves open what is not unique. The oracle judges its results together, wherever it sees them."""

    @abc.abstractmethod
    def residuals(
        self, node: Node, device: Device, operands: Sequence[Enclosure], results: Sequence[np.ndarray]
    ) -> list[Residual]:
        """Of the results that a device gave, widened."""

    @abc.abstractmethod
    def residual_source(self, node: Node, equation: str, arrays: Sequence[str]) -> list[str]:
        """Lines of a script that bind `got` and `want`, given the source of each operand and result."""
