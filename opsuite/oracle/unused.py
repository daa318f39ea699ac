"""Which elements of a program's arguments no result depends on, such as those past a length.

Only lengths, indices, masks among the arguments and slices decide that. What a ReLU or a constant mask drops is real
data, which a kernel may well multiply by zero.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from opsuite.errors import UserCodeError
from opsuite.ops.kernel.calls import Arrays, Estimated, Evaluated, Retraced, as_stored
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Linear
from opsuite.program.promises import Device
from opsuite.program.step import Composite
from opsuite.program.survey import MASKING
from opsuite.steps.comparisons import Select
from opsuite.steps.control import While
from opsuite.steps.elementwise import Elementwise
from opsuite.steps.indexing import Gather

Masks = list[np.ndarray]
_PROBES = 16
_OTHER_DATA = 12


@dataclasses.dataclass(frozen=True)
class _Value:
    enclosure: Enclosure
    follows_floats: bool
    follows_integers: bool


@dataclasses.dataclass(frozen=True)
class Uses:
    device: Device
    sought: Sequence[bool]
    """For each argument, whether the answer is worth a search by trial."""
    if_finite: bool = False
    """Whether an element also counts as unused where it is multiplied by zero, or added to a mask."""
    has_fixed_values: bool = False
    """Whether the program's constants may be lengths."""

    def unused(self, program: Program, arguments: Sequence[Enclosure], results: Sequence[Enclosure]) -> Masks:
        """For each argument. A NaN among the results is undefined, and so uses nothing."""
        values = [_Value(x, DTYPES[x.dtype].inexact, not DTYPES[x.dtype].inexact) for x in arguments]
        return [~used for used in self._back(program, values, [~np.isnan(x.value) for x in results])]

    def _forward(self, program: Program, arguments: Sequence[_Value]) -> dict[Node, _Value]:
        enclosures: dict[Node, Enclosure] = {}
        Evaluation(self.device).run(program, [x.enclosure for x in arguments], enclosures)
        values = dict(zip(program.arguments, arguments))
        for node in program.needed():
            if node.step:
                operands = [values[x] for x in node.operands]
                integers = self.has_fixed_values or any(x.follows_integers for x in operands)
                values[node] = _Value(enclosures[node], any(x.follows_floats for x in operands), integers)
        return values

    def _back(self, program: Program, arguments: Sequence[_Value], wanted: Masks) -> Masks:
        values = self._forward(program, arguments)
        used = {node: np.zeros(node.type.shape, bool) for node in program.nodes}
        for node, mask in zip(program.outputs, wanted):
            used[node] = used[node] | mask
        for node in reversed(program.nodes):
            if self.if_finite and node in values and node.type.kind == "float":
                used[node] = used[node] & ~(values[node].enclosure.value < -MASKING)
            results = [used[result] for result in node.results]
            if node.operands and node is node.results[0] and any(mask.any() for mask in results):
                for operand, mask in zip(
                    node.operands, self._of_step(node, [values[x] for x in node.operands], results)
                ):
                    used[operand] = used[operand] | mask
        return [used[node] for node in program.arguments]

    def _of_step(self, node: Node, operands: list[_Value], wanted: Masks) -> Masks:
        step = node.step
        everything = [np.ones(x.type.shape, bool) for x in node.operands]
        match step:
            case Retraced():
                inner = dataclasses.replace(self, has_fixed_values=True)
                used = inner._back(step.program([x.enclosure for x in operands]), operands, wanted)
                tried = _Trials(step, operands, wanted, self.if_finite)
                return [self._tried(tried, slot) if slot in step.fixed else x for slot, x in enumerate(used)]
            case Estimated():
                tried = _Trials(step, operands, wanted, self.if_finite)
                return [self._tried(tried, slot) for slot in range(len(operands))]
            case While():
                return self._of_loop(step, operands, wanted) or everything
            case Composite():
                return self._back(node.expansion, operands, wanted)
            case Linear() if _is_steered_by_integers(step, operands):
                return [self._of_linear(step, operands, slot, wanted[0]) for slot in range(len(operands))]
            case Elementwise() | Select():
                return [wanted[0] if x.type.shape == node.type.shape else np.array(True) for x in node.operands]
        return everything

    def _tried(self, trials: "_Trials", slot: int) -> np.ndarray:
        return ~trials.unused(slot) if self.sought[slot] else np.array(True)

    def _of_linear(self, step: Linear, operands: list[_Value], slot: int, wanted: np.ndarray) -> np.ndarray:
        shape = operands[slot].enclosure.value.shape
        if isinstance(step, Select) and not step.is_data(slot) and shape:
            return wanted
        if isinstance(step, Gather) and not step.is_data(slot):
            return np.broadcast_to(wanted.any(step.window_axes)[..., None], shape)
        if not step.is_data(slot):
            return np.ones(shape, bool)

        def stand_in(index: int, x: Enclosure) -> np.ndarray:
            if not step.is_data(index):
                return x.numbers
            return (x.value != 0).astype(float) if self.if_finite else np.ones(x.value.shape)

        arrays = [stand_in(index, x.enclosure) for index, x in enumerate(operands)]
        arrays[slot] = np.asarray(wanted, float)
        return np.asarray(step.absolute().adjoint(slot, shape, *arrays) != 0)

    def _of_loop(self, step: While, state: list[_Value], wanted: Masks) -> Masks | None:
        turns = []
        while True:
            condition = step.condition.program
            goes_on = self._forward(condition, state)[condition.output]
            if goes_on.follows_floats:
                return None
            if not goes_on.enclosure.value:
                break
            turns.append(state)
            values = self._forward(step.body.program, state)
            state = [values[node] for node in step.body.program.outputs]
        tested = self._back(condition, state, [np.array(True)])
        for state in reversed(turns):
            wanted = self._back(step.body.program, state, [a | b for a, b in zip(wanted, tested)])
        return [a | b for a, b in zip(wanted, tested)]


def _is_steered_by_integers(step: Linear, operands: list[_Value]) -> bool:
    if isinstance(step, Select) and not operands[0].follows_integers:
        return False
    return not any(x.follows_floats for slot, x in enumerate(operands) if not step.is_data(slot))


class _Trials:
    """For a reference that can only be called. It finds blocks of unused elements, and may miss some."""

    def __init__(self, step: Evaluated, operands: list[_Value], wanted: Masks, if_finite: bool):
        self._run = step.run
        self._arrays = [x.enclosure.value if x.follows_floats else as_stored(x.enclosure) for x in operands]
        self._wanted = wanted
        self._poison = 2.0**14 if if_finite else np.nan
        self._random = np.random.default_rng(0)

    @functools.cached_property
    def _results(self) -> Arrays:
        return self._run(self._arrays)

    def unused(self, slot: int) -> np.ndarray:
        shape = self._arrays[slot].shape
        found = np.zeros(shape, bool)
        for _ in range(_PROBES):
            place = tuple(self._random.choice([size - 1, self._random.integers(size)]) for size in shape)
            block = [slice(index, index + 1) for index in place]
            if not found[place] and self._is_unused(slot, block):
                found[tuple(self._grown(slot, block))] = True
        is_sure = found.any() and all(self._holds_of_other_data(slot, found) for _ in range(_OTHER_DATA))
        return found if is_sure else np.zeros(shape, bool)

    def _grown(self, slot: int, block: list[slice]) -> list[slice]:
        """Along each axis to the end if it can, and then toward the start."""
        for axis, size in reversed(list(enumerate(self._arrays[slot].shape))):

            def fits(start: int, stop: int, axis: int = axis) -> bool:
                return self._is_unused(slot, [*block[:axis], slice(start, stop), *block[axis + 1 :]])

            low = 0
            start = block[axis].start
            stop = block[axis].stop
            if stop < size and fits(start, size):
                stop = size
            while low < start:
                middle = (low + start) // 2 if low else 0
                if fits(middle, stop):
                    start = middle
                else:
                    low = middle + 1
            block[axis] = slice(start, stop)
        return block

    def _is_unused(self, slot: int, block: list[slice]) -> bool:
        return self._changes_nothing(self._arrays, self._results, slot, tuple(block))

    def _holds_of_other_data(self, slot: int, mask: np.ndarray) -> bool:
        arrays = [x * self._random.normal(size=x.shape) if x.dtype.kind == "f" else x for x in self._arrays]
        try:
            return self._changes_nothing(arrays, self._run(arrays), slot, mask)
        except UserCodeError:
            return False

    def _changes_nothing(self, arrays: Arrays, results: Arrays, slot: int, where: np.ndarray | tuple) -> bool:
        changed = np.array(arrays[slot])
        if changed.dtype.kind == "f":
            changed[where] = self._poison
        elif (other := another_index(changed)) is not None:
            changed[where] = other[where]
        else:
            return False
        try:
            others = self._run([*arrays[:slot], changed, *arrays[slot + 1 :]])
        except UserCodeError:
            return False
        return all(
            np.array_equal(a[mask], b[mask], equal_nan=True) for a, b, mask in zip(results, others, self._wanted)
        )


def another_index(indices: np.ndarray) -> np.ndarray | None:
    """In each place another of the array's own values, which is sure to be in range."""
    least = indices.min()
    greatest = indices.max()
    return np.where(indices == least, greatest, least) if least < greatest else None
