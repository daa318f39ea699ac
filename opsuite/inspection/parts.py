"""A part of one operation, with the parts of its operands that it needs: small enough for the oracle and a finding."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from opsuite.cases.case import Case
from opsuite.errors import CaseError
from opsuite.importer.listing import Unit
from opsuite.inspection.estimates import is_elementwise
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.compare import Comparison, compare
from opsuite.oracle.evidence import Mismatch, mismatch_in
from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.residuals import Residuals
from opsuite.program.constant import text_of
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Node, Program
from opsuite.program.promises import Device
from opsuite.steps.convolution import Convolution
from opsuite.steps.dot import DotGeneral
from opsuite.steps.reductions import Reduce

STORED_ELEMENTS = 200_000
"""A finding keeps so many of the user's values."""
_WHOLE = 1 << 15
_RESULT_ELEMENTS = 256


@dataclasses.dataclass(frozen=True)
class Part:
    program: Program
    operands: Sequence[np.ndarray]
    results: Sequence[np.ndarray]
    origin: tuple[int, ...] = ()
    """Of its result, within the whole."""

    @staticmethod
    def is_whole(unit: Unit, operands: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> bool:
        """Whether the operation is small, or cannot be cut."""
        if len(unit.nodes) > 1 or sum(x.size for x in (*operands, *results)) <= _WHOLE:
            return True
        node = unit.program.output
        return not any(_sources(node, axis) for axis in range(node.type.rank))

    @classmethod
    def around(
        cls, unit: Unit, operands: Sequence[np.ndarray], results: Sequence[np.ndarray], index: Sequence[int]
    ) -> "Part":
        """It holds the element at `index`."""
        node = unit.program.output
        if cls.is_whole(unit, operands, results):
            return cls(unit.program, operands, results)
        arrays = _operands_of(unit, operands)
        cuts = [[slice(None)] * x.ndim for x in arrays]
        window = [slice(0, size) for size in node.type.shape]
        axes = {axis: sources for axis in range(node.type.rank) if (sources := _sources(node, axis))}
        room = _RESULT_ELEMENTS
        for axis in sorted(axes, reverse=True):
            width = min(node.type.shape[axis], max(2, min(16, room)))
            start = min(index[axis], node.type.shape[axis] - width)
            window[axis] = slice(start, start + width)
            room //= width
            for slot, source in axes[axis].items():
                cuts[slot][source] = window[axis]
        pieces = [x[tuple(cut)] for x, cut in zip(arrays, cuts)]
        return cls(_applied(node, pieces), pieces, [results[0][tuple(window)]], tuple(part.start for part in window))

    @classmethod
    def at(cls, unit: Unit, operands: Sequence[np.ndarray], result: np.ndarray, places: np.ndarray) -> "Part":
        """Of an elementwise operation, the elements at these flat places."""
        pieces = [x.flat[places] for x in _operands_of(unit, operands)]
        return cls(_applied(unit.program.output, pieces), pieces, [result.flat[places]])

    @property
    def _given(self) -> dict[str, np.ndarray]:
        pairs = zip(self.program.arguments, self.operands)
        return {x.name: np.asarray(array).astype(DTYPES[x.type.dtype].numpy, copy=False) for x, array in pairs}

    def judged(self, device: Device, sharded: bool) -> tuple[Comparison, Mismatch | None]:
        """Of its first wrong result, or else its first."""
        program = self.program.copy()
        # XLA may know an operand to be a broadcast constant, and then rewrite the operation.
        program.inputs = {name: dataclasses.replace(spec, constant="data") for name, spec in program.inputs.items()}
        if sharded:
            program.output.sharding = ("",) * program.output.type.rank
        fills = Fills(program, 0, device, given=self._given)
        fill = fills.on_given()
        comparisons = [compare(fills, fill, result, position) for position, result in enumerate(self.results)]
        for position, comparison in enumerate(comparisons):
            if comparison.verdict == "wrong":
                return comparison, self._mismatch(fills, fill, comparison, position)
        return comparisons[0], None

    def by_residuals(self, device: Device) -> tuple[Residuals, Mismatch | None]:
        """Of a step that defines them."""
        fills = Fills(self.program, 0, device, given=self._given)
        residuals = Residuals(fills)
        return residuals, residuals.mismatch(fills.on_given(), self.results)

    def _mismatch(self, fills: Fills, fill: Fill, comparison: Comparison, position: int) -> Mismatch:
        found = mismatch_in(fills, fill, comparison, position)
        if not self.origin:
            return found
        moved = (dataclasses.replace(x, index=tuple(np.add(x.index, self.origin).tolist())) for x in found.elements)
        where = f"in the part from {list(self.origin)}, {found.where}"
        return dataclasses.replace(found, elements=tuple(moved), where=where)

    def cases(self, whole: Program) -> tuple[Case, ...]:
        """Itself on its real operands, and the `whole` that it is a part of on generated ones."""
        try:
            return tuple(filter(None, [self._case(), Case(Graph.of(whole))]))
        except CaseError:  # A graph holds no collective outside a `shard_map` of its own.
            return ()

    def _case(self) -> Case | None:
        """With its operands as its first data, if a finding can keep so many."""
        if sum(x.size for x in self.operands) > STORED_ELEMENTS:
            return None
        program = self.program.copy()
        for name, array in self._given.items():
            spec = program.inputs[name]
            program.inputs[name] = dataclasses.replace(spec, values=text_of(array, spec.type.dtype) or None)
        return Case(Graph.of(program))


def _operands_of(unit: Unit, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Of its one step, which may take an argument twice."""
    values = dict(zip(unit.program.arguments, arguments))
    return [values[x] for x in unit.program.output.operands]


def _applied(node: Node, arrays: Sequence[np.ndarray]) -> Program:
    assert node.step
    program = Program()
    inputs = [program.fresh(type.with_shape(x.shape)) for type, x in zip(node.operand_types, arrays)]
    program.outputs = [program.apply(node.step, *inputs)]
    return program


def _sources(node: Node, axis: int) -> dict[int, int]:
    """For each operand that is cut when the result is cut along this axis: its own axis. Empty where it cannot be."""
    step = node.step
    if is_elementwise(node):
        return dict.fromkeys(range(len(node.operands)), axis)
    if isinstance(step, Reduce):
        return {0: [x for x in range(node.operands[0].type.rank) if x not in step.axes][axis]}
    if isinstance(step, DotGeneral):
        *given, out = step.labels(*(type.rank for type in node.operand_types))
        return {slot: labels.index(out[axis]) for slot, labels in enumerate(given) if out[axis] in labels}
    if isinstance(step, Convolution) and step.batch_groups == 1:
        if axis == step.specs[2][0]:
            return {0: step.specs[0][0]}
        if axis == step.specs[2][1] and step.feature_groups == 1:
            return {1: step.specs[1][0]}
    return {}
