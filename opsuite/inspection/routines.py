"""Linear algebra in a program: residuals judge each execution, and the lanes work it out anew in float64."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from opsuite.importer.listing import Unit
from opsuite.inspection.factoring import Stacks, backward_sizes, bases_of, chosen_anew, factored, typical
from opsuite.inspection.parts import Part
from opsuite.inspection.points import wide
from opsuite.oracle.residuals import Residuals
from opsuite.program.constant import Constant
from opsuite.program.dtypes import DTYPES, F64
from opsuite.program.graph import Program
from opsuite.program.promises import Device
from opsuite.program.residual import Implicit
from opsuite.steps.factorisations import Cholesky, Eig, Qr
from opsuite.steps.library import LibraryCall, Meaning
from opsuite.steps.routine import Routine, has_nan
from opsuite.steps.solves import Solve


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


def _operands(unit: Unit, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
    values = dict(zip(unit.program.arguments, arguments))
    return [
        wide(x.step.numbers.reshape(x.type.shape) if isinstance(x.step, Constant) else values[x], x.type.dtype)
        for x in unit.program.output.operands
    ]


def _meaning(
    unit: Unit, arguments: Sequence[np.ndarray], results: Sequence[np.ndarray]
) -> tuple[Meaning, list[np.ndarray]]:
    """With the operands of its routine."""
    node = unit.program.output
    operands = _operands(unit, arguments)
    results = [wide(x, y.type.dtype) for x, y in zip(results, node.results)]
    if isinstance(node.step, Routine):
        return Meaning(node.step, results, packed=lambda own: dict(enumerate(own))), operands
    assert isinstance(node.step, LibraryCall)
    meaning = node.step.meaning(operands, results)
    return meaning, operands[: len(meaning.routine.cores)]


def is_recomputed(unit: Unit) -> bool:
    return _routine_of(unit) is not None


def has_free_choices(unit: Unit) -> bool:
    """Whether a change in the last place may give it other signs, or another order."""
    routine = _routine_of(unit)
    return bool(routine and (bases_of(routine) or isinstance(routine, Eig)))


def has_failed(unit: Unit, results: Sequence[np.ndarray]) -> bool:
    """On some matrix."""
    meaning, _ = _meaning(unit, [np.zeros(x.type.shape) for x in unit.program.arguments], results)
    return bool(np.any(meaning.failed)) or not all(np.isfinite(x).all() for x in meaning.results)


@functools.lru_cache(1024)
def _routine_of(unit: Unit) -> Routine | None:
    """If it is one that the lanes can work out."""
    if not isinstance(unit.program.output.step, Routine | LibraryCall):
        return None
    node = unit.program.output
    if not (node.type.inexact and all(type.size for type in node.operand_types)):
        return None
    arguments = [np.zeros(x.type.shape) for x in unit.program.arguments]
    meaning, _ = _meaning(unit, arguments, [np.zeros(x.type.shape) for x in node.results])
    return meaning.routine if meaning.packed else None


def backward_error(part: Part, residuals: Residuals, device: Device) -> float:
    """That a routine had. The residual of an ill-conditioned solve is far larger, and so is its allowance."""
    routine = part.program.output.step
    if not isinstance(routine, Solve):
        return residuals.error
    roundoff = device.format_of(part.program.output.type.dtype).roundoff
    return residuals.error / residuals.allowance * routine.limit * roundoff


def have_nan(part: Part) -> np.ndarray:
    """For each matrix of a routine, whether what it reads of its operands holds one."""
    routine = part.program.output.step
    if not (isinstance(routine, Routine) and len(part.operands) == len(routine.cores)):
        return np.zeros(1, bool)
    pairs = zip(part.operands, part.program.arguments)
    return ~_all(routine.read_of(*_stacked(routine, [wide(x, y.type.dtype) for x, y in pairs])), lambda x: x == x)


def are_indefinite(part: Part) -> np.ndarray:
    """For each matrix of a Cholesky factorisation whose residuals hold: whether it gave the NaN that it must."""
    routine = part.program.output.step
    if not isinstance(routine, Cholesky):
        return np.zeros(1, bool)
    factors = _stacked(routine, [wide(part.results[0], part.program.output.type.dtype)])
    return has_nan(*routine.specified(*factors))


@dataclasses.dataclass(frozen=True)
class Manner:
    """How one lane works a routine out."""

    error: float
    """Both its backward error and that of its results, as a share of their sizes."""
    random: np.random.Generator
    is_noisy: bool = False
    """Whether a failure is its own. Otherwise the device says what a matrix gives on which either of them fails."""
    keeps_bases: bool = False
    chooses_anew: bool = False


class Recomputation:
    """One execution. It takes its choices from the device, where that is known, and the lanes take theirs from it."""

    def __init__(self, unit: Unit, arguments: Sequence[np.ndarray], given: Sequence[np.ndarray] | None):
        self._unit = unit
        self._is_given = given is not None
        types = [node.type for node in unit.program.outputs]
        unknown = [np.full(type.shape, np.nan if type.inexact else 0) for type in types]
        self._given = [wide(x, type.dtype) for x, type in zip(given or unknown, types)]
        self._meaning, operands = _meaning(unit, arguments, given or [np.zeros(type.shape) for type in types])
        self._routine = self._meaning.routine
        self._batch = operands[0].shape[: operands[0].ndim - self._routine.cores[0]]
        self._side = max(operands[0].shape[len(self._batch) :])
        on_device = list(map(self._stack, self._meaning.results))
        self._device_fails = np.ravel(self._meaning.failed) | ~_all(self._routine.specified(*on_device), np.isfinite)
        stacks, is_finite = self._read(arguments)
        self._exact = factored(self._routine, stacks, on_device if given else None)
        self._exact_fails = ~(is_finite & _all(self._exact, np.isfinite))
        sizes = backward_sizes(self._routine, stacks, self._exact)
        self._sizes = [np.where(np.isfinite(size), size, abs(x)) for size, x in zip(sizes, stacks)]
        self._arguments = arguments

    def rounding(self, device: Device) -> float:
        """The error that a routine is likely to have."""
        return device.format_of(self._unit.program.output.operands[0].type.dtype).roundoff * math.sqrt(self._side)

    def results(self, arguments: Sequence[np.ndarray], manner: Manner) -> list[np.ndarray]:
        routine = self._routine
        stacks, is_finite = self._read(arguments)
        own = self._exact
        has_other_operands = any(x is not y for x, y in zip(arguments, self._arguments))
        # On the very same operands, a device chooses as it did before. In float64, lanes agree even where runs do not.
        is_float64 = DTYPES[self._unit.program.output.operands[0].type.dtype].format == F64
        if self._is_given and not (has_other_operands or is_float64):
            manner = dataclasses.replace(manner, chooses_anew=False)
        if manner.error or has_other_operands:
            moved = [self._moved(x, size, manner) for x, size in zip(stacks, self._sizes)]
            own = factored(routine, routine.read_of(*moved), None if manner.chooses_anew else self._exact)
        if manner.keeps_bases:
            own = [self._exact[i] if i in bases_of(routine) else x for i, x in enumerate(own)]
        if manner.chooses_anew:
            own = chosen_anew(routine, own, manner.random)
        if manner.error:
            own = [self._rounded(x, position, manner) for position, x in enumerate(own)]
        return self._packed(own, ~(is_finite & _all(own, np.isfinite)), manner)

    def _stack(self, array: np.ndarray) -> np.ndarray:
        return array.reshape(math.prod(self._batch), *array.shape[len(self._batch) :])

    def _read(self, arguments: Sequence[np.ndarray]) -> tuple[Stacks, np.ndarray]:
        """With zeros in place of what is no number, and for each matrix whether it had none."""
        operands = _operands(self._unit, arguments)[: len(self._routine.cores)]
        stacks = self._routine.read_of(*map(self._stack, operands))
        return [np.where(np.isfinite(x), x, 0) for x in stacks], _all(stacks, np.isfinite)

    def _moved(self, operand: np.ndarray, size: np.ndarray, manner: Manner) -> np.ndarray:
        if isinstance(self._routine, Qr) and not manner.chooses_anew:
            size = size * (operand != 0)  # A zero decides the sign of a reflector.
        return operand + manner.error * size * _noise(operand, manner.random)

    def _rounded(self, result: np.ndarray, position: int, manner: Manner) -> np.ndarray:
        if result.dtype.kind == "i":
            return result
        is_vectors = position in bases_of(self._routine) and not isinstance(self._routine, Qr)
        if is_vectors:
            return result + 2 * manner.error * typical(result, (-2, -1)) * _noise(result, manner.random)
        return result * (1 + manner.error * _noise(result.real, manner.random))

    def _packed(self, own: Stacks, fails: np.ndarray, manner: Manner) -> list[np.ndarray]:
        """The results of the call. Those that only say whether it failed are 0."""
        assert self._meaning.packed
        packed = self._meaning.packed(own)
        follows = fails & self._device_fails if manner.is_noisy else fails | self._device_fails
        follows &= self._is_given
        results = []
        for position, given in enumerate(self._given):
            is_status = given.shape == self._batch
            if position not in packed and not is_status:
                results.append(given)
                continue
            stack = self._stack(given)
            result = packed.get(position, np.zeros_like(stack)).astype(stack.dtype)
            if result.dtype.kind != "i":
                result[fails] = np.nan
            if manner.is_noisy and not self._is_given:  # Nothing says where a device puts its NaN.
                result[fails & self._exact_fails] = 0
            result[follows] = stack[follows]
            results.append(result.reshape(given.shape))
        return results


def _stacked(routine: Routine, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
    count = math.prod(operands[0].shape[: -routine.cores[0]])
    return [x.reshape(count, *x.shape[-core:]) for x, core in zip(operands, routine.cores)]


def _all(stacks: Stacks, holds: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """For each matrix."""
    return np.all([holds(x).all(tuple(range(1, x.ndim))) for x in stacks], 0)


def _noise(like: np.ndarray, random: np.random.Generator) -> np.ndarray:
    noise = random.uniform(-1, 1, like.shape)
    return noise + 1j * random.uniform(-1, 1, like.shape) if np.iscomplexobj(like) else noise
