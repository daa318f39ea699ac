"""Walks a program in NumPy. Each step encloses its own result."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from opsuite.program.dice import Dice
from opsuite.program.dtypes import DTYPES, F32, Format
from opsuite.program.enclosure import Enclosure
from opsuite.program.graph import Node, Program
from opsuite.program.promises import Device, Liberties
from opsuite.program.survey import Surveyor
from opsuite.program.types import Type


class Endless(Exception):
    """A loop may not end on this data, so that the program must not be run on it."""


class Evaluation:
    """One walk, and what it met.

    With `transforms`, convolutions are given the errors of FFT and Winograd. With `dice`, it simulates rounding.
    """

    def __init__(self, device: Device, sharded: bool = False, transforms: bool = False, dice: Dice | None = None):
        self.device = device
        self.sharded = sharded
        self.transforms = transforms
        self.dice = dice
        self.differentiated = False
        self.lone: Node | None = None
        """The program's one step that does more than move or convert, if it has only one."""
        self.takes_liberties = bool(device.liberties)
        """Whether it is a kernel that may be another algorithm. One of a single operation has no other."""
        self.values: dict[Node, Enclosure] = {}
        self.results: list[Enclosure] = []
        self.surveyor = Surveyor(device)
        self.wraps = False
        self.singular = False
        """Whether a function may have met a pole or left its domain, where a derivative is anyone's guess."""
        self.jumps = False
        """Whether a small error decided a result that is not small."""

    @classmethod
    def of(
        cls,
        program: Program,
        inputs: Mapping[str, Enclosure],
        device: Device,
        transforms: bool = False,
        dice: Dice | None = None,
    ) -> "Evaluation":
        evaluation = cls(device, program.sharded, transforms, dice)
        evaluation.differentiated = program.differentiated
        evaluation.lone = lone_step(program)
        evaluation.takes_liberties &= _has_several_operations(program)
        evaluation.results = evaluation.run(program, [inputs[name] for name in program.inputs], evaluation.values)
        # Resharding may add zeros to move data, which loses the sign of a zero.
        if evaluation.sharded:
            evaluation.results = [dataclasses.replace(result, verbatim=False) for result in evaluation.results]
        if device.liberties:
            evaluation.results = [
                _of_a_kernel(result, device.liberties, node is evaluation.lone)
                for node, result in zip(program.outputs, evaluation.results)
            ]
        return evaluation

    def run(self, program: Program, inputs: Sequence[Enclosure], values: dict[Node, Enclosure]) -> list[Enclosure]:
        values.update(zip(program.arguments, inputs))
        self.extend(program.needed(), values)
        return [values[node] for node in program.outputs]

    def extend(self, nodes: Iterable[Node], values: dict[Node, Enclosure]) -> None:
        """Adds the enclosures of `nodes` to `values`, which has those of their operands."""
        with np.errstate(all="ignore"):
            for node in nodes:
                if node.step and node not in values:
                    operands = [self.dice.reused(x, values[x]) if self.dice else values[x] for x in node.operands]
                    results = node.step.enclose(Site(self, node), *operands)
                    results = [results] if isinstance(results, Enclosure) else results
                    self.surveyor.step(node.type.size)
                    values.update(zip(node.results, map(self.settled, results)))

    def settled(self, x: Enclosure) -> Enclosure:
        """As the next step gets it."""
        return self.dice.settled(x) if self.dice else x


def _computing(program: Program) -> list[Node]:
    return [node for node in program.needed() if node.step and node.operands and node.step.computes]


def _has_several_operations(program: Program) -> bool:
    steps = [node.step for node in _computing(program) if node.step]
    return len(steps) > 1 or program.has_unseen_steps or not all(step.is_one_operation for step in steps)


def lone_step(program: Program) -> Node | None:
    computing = _computing(program)
    if not computing or _has_several_operations(program):
        return None
    # XLA folds a step of constants on the host, and rewrites one that has a constant operand.
    sources = (node for node in program.needed(computing) if not node.operands)
    return None if any(node.step or program.inputs[node.name].constant for node in sources) else computing[0]


def _of_a_kernel(result: Enclosure, liberties: Liberties, is_alone: bool) -> Enclosure:
    """Another algorithm need not give the reference's NaN, its signs of zero, or an infinity that it works out."""
    if not DTYPES[result.dtype].inexact:
        return result
    keeps_signs = is_alone and result.verbatim and not liberties.operand_bits  # As `abs` does, whose job that is.
    result = result.opened(np.isnan(result.value) | np.isinf(result.value) & (result.radius > 0))
    result = result.quantised(liberties.operand_bits) if liberties.operand_bits else result
    return dataclasses.replace(result, verbatim=keeps_signs)


@dataclasses.dataclass(frozen=True)
class Site:
    """Where a step is being evaluated."""

    walk: Evaluation
    node: Node

    def knows_signs(self, x: Enclosure) -> bool:
        """Of the zeros of an operand. It may have been resharded on its way here, which loses them."""
        return x.verbatim and (not self.walk.sharded or self.walk.device.surveys)

    @property
    def type(self) -> Type:
        return self.node.type

    @property
    def dtype(self) -> str:
        return self.node.type.dtype

    @property
    def format(self) -> Format:
        """What the device really holds of the result, which is a float or complex."""
        return self.walk.device.format_of(self.dtype)

    @property
    def surveyor(self) -> Surveyor:
        return self.walk.surveyor

    @property
    def liberties(self) -> Liberties | None:
        return self.walk.device.liberties

    @property
    def is_alone(self) -> bool:
        """Whether the program only moves and converts apart from this step, so that it can be merged with no other."""
        return self.walk.lone is self.node

    def roundoffs(self, in_matrix_unit: bool = False) -> int:
        """How many roundoffs one rounding may be off: 1 to the nearest, and 2 to either neighbour or if done twice."""
        rounding = self.walk.device.assumptions.rounding
        if rounding == "faithful" or self.walk.takes_liberties:
            return 2
        return 2 if in_matrix_unit and rounding == "truncated_products" else 1

    def anywhere_within(self, distance: np.ndarray | float) -> np.ndarray | float:
        """The error of a value that is in doubt, but sure to be a number. In the survey it is infinite."""
        return np.inf if self.walk.device.surveys else distance

    @property
    def integers_wrap(self) -> bool:
        return self.dtype == "bool" or self.walk.device.assumptions.integers == "wrap"

    def unless_overflowing(self, result: Enclosure, unwrapped: np.ndarray, magnitude: np.ndarray) -> Enclosure:
        """Of integers: with anything allowed where the result, or a partial result in some order, is out of range."""
        return result.opened((result.value != unwrapped) | (magnitude >= float(DTYPES[self.dtype].greatest + 1)))

    def run(self, program: Program, *inputs: Enclosure) -> list[Enclosure]:
        return self.walk.run(program, inputs, {})

    def ulps(self, wide: float, narrow: int) -> float:
        """A relative error: some units in the last place of float32 or float64, and some of a narrower result."""
        format = self.format
        error = wide * min(format.roundoff, F32.roundoff)
        if format.digits < F32.digits:
            error = error + narrow * format.roundoff
        return 2 * error

    def approximate(self, value: np.ndarray, error: np.ndarray) -> Enclosure:
        """The result of a function that is never exact. What may overflow may be anything, or saturate."""
        format = self.format
        size = abs(value)
        result = Enclosure(np.asarray(value), self.dtype).widened(error + format.tiny)
        finite = np.isfinite(size)
        strict = DTYPES[self.dtype].kind == "float" and DTYPES[self.dtype].bits > 8
        result = result.opened(np.where(finite, size + result.radius > format.largest, not strict))
        self.walk.singular |= not (finite.all() and np.isfinite(result.radius).all())
        self.surveyor.function(result)
        return result

    def met_nonfinite(self) -> None:
        """Notes that arithmetic met a NaN or an infinity."""
        self.walk.singular = True
        self.surveyor.certain.singular = True
