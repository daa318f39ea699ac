"""Steps on plain arrays, with no bounds. An array of floats keeps its own type until something computes on it."""

from collections.abc import Sequence

import numpy as np

from opsuite.importer.listing import Unit
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.enclosure import FRACTION, Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.graph import Node
from opsuite.program.linear import Move
from opsuite.program.promises import Device

THREADED = 1 << 16
"""From so many elements on, an operation is worth a thread of its own."""
_WIDE = {"float": np.float64, "complex": np.complex128}


def wide(array: np.ndarray, dtype: str) -> np.ndarray:
    """As `widen` gives it, with no copy of an array that is so already, or of the repeats in a broadcast one."""
    if array.dtype == _WIDE.get(DTYPES[dtype].kind, np.int64):
        return array
    if 0 not in array.strides:
        return widen(array, dtype)
    return np.broadcast_to(
        widen(array[tuple(slice(None if stride else 1) for stride in array.strides)], dtype), array.shape
    )


def enclosed(node: Node, operands: Sequence[np.ndarray], walk: Evaluation) -> list[Enclosure]:
    """The node's results, with the step's own error."""
    values = {}
    for x, array in zip(node.operands, operands):
        values[x] = Enclosure(wide(array, x.type.dtype), x.type.dtype, FRACTION if x.type.inexact else 1.0)
    walk.extend([node], values)
    return [values[result] for result in node.results]


def exact(node: Node, operands: Sequence[np.ndarray]) -> np.ndarray | None:
    """None where only its enclosure says what it gives."""
    step = node.step
    assert step
    types = node.operand_types
    if any(type.dtype == "uint64" for type in types):
        return None
    only_moves = isinstance(step, Move) and sum(map(step.is_data, range(len(types)))) == 1
    arrays = [x if only_moves and type.inexact else wide(x, type.dtype) for x, type in zip(operands, types)]
    value = step.on_points(node.type, *arrays)
    return None if value is None else np.asarray(value)


def results_of(unit: Unit, operands: Sequence[np.ndarray], device: Device) -> list[np.ndarray]:
    """Where nothing rounds."""
    values = dict(zip(unit.program.arguments, operands))
    with np.errstate(all="ignore"):
        for node in unit.nodes:
            if node not in values:
                arrays = [values[x] for x in node.operands]
                value = exact(node, arrays)
                results = [x.value for x in enclosed(node, arrays, Evaluation(device))] if value is None else [value]
                values.update(zip(node.results, results))
    return [values[node] for node in unit.program.outputs]
