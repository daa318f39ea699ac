"""Keeps a sketch of each value while a program is judged, so that another run can be held against it."""

import dataclasses
import functools
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from opsuite.differences.side import SAMPLES, Result, Trail, ValueSketch, bytes_of
from opsuite.importer.listing import Item, Path, Unit, place_of
from opsuite.inspection.lanes import EXACT, Lane, ObservedError, Value, Where
from opsuite.inspection.points import wide
from opsuite.inspection.recording import WEIGHTS
from opsuite.inspection.spread import NOISE, Spread
from opsuite.oracle.norms import sizes
from opsuite.program import records
from opsuite.program.constant import Constant
from opsuite.program.linear import Move
from opsuite.program.types import Type
from opsuite.results.inspection import Share

_CONSTANTS = Lane(moves_constants=True, follows=True)
_MOST_SKETCHES = 50_000
_UNKNOWN = np.full(SAMPLES, np.nan)
_HUGE = 1e150
_LONGEST_ATTRIBUTE = 160


@dataclasses.dataclass(frozen=True)
class _Splat:
    """The note of a broadcast constant, which gets no sketch of its own."""

    constants: tuple[float, ...]


class Witness:
    """It sees what the device gave for each operation, and then observes a walk with the lane `NOISE`."""

    def __init__(self, moves_constants: bool) -> None:
        self.lanes = [_CONSTANTS] if moves_constants else []
        """What it needs beside `NOISE`."""
        self.measured: Mapping[tuple[Path, Item], ObservedError] = {}
        self._on_device: dict[tuple[Path, tuple[int, ...], Item], list[tuple[int, np.ndarray]]] = {}
        self._sources: dict[int, tuple[np.ndarray, int]] = {}
        """Each argument and constant with its sketch, by the id of its array."""
        self._evaluated: list[tuple[Spread, tuple[float, ...], int | None]] = []
        self.shares: tuple[Share, ...] = ()
        self.tie = ""
        self.exposed: int | None = None
        self._sketches: list[ValueSketch] = []
        self._rows: list[tuple[np.ndarray, ...]] = []

    def saw(self, path: Path, turns: tuple[int, ...], unit: Unit, results: Sequence[np.ndarray]) -> None:
        pairs = zip(results, unit.program.outputs)
        self._on_device[path, turns, unit] = [(digest_of([x]), _samples(x, node.type)) for x, node in pairs]

    def forget_device(self) -> None:
        self._on_device.clear()
        self.exposed = None

    def __call__(self, where: Where, unit: Unit, operands: Sequence[Value], results: Sequence[Value]) -> None:
        if EXACT not in where.lanes or len(self._sketches) >= _MOST_SKETCHES:
            return
        constants = [float(x.step.numbers[0].real) for x in unit.nodes if isinstance(x.step, Constant) and x.type.size]
        used = []
        for value, node in zip(operands, unit.program.arguments):
            if isinstance(value.note, _Splat):
                constants += value.note.constants
            elif value.note is None and not node.type.shape:
                constants.append(float(_real(value.lanes[EXACT], node.type)))
            else:
                used.append(self._source(value, node.type) if value.note is None else value.note)
        is_move = isinstance(unit.program.output.step, Move) or not unit.is_operation
        if constants and not used and (is_move or unit.kind == "convert"):
            for value in results:
                value.note = _Splat(tuple(constants))
            return
        place = place_of(where.path, unit, where.turns)
        measured = self.measured.get((where.path, unit))
        on_device = self._on_device.get((where.path, where.turns, unit), [(None, _UNKNOWN)] * len(results))
        common = ValueSketch(
            unit.kind,
            unit.program.output.type,
            str(place),
            place.line,
            tuple(used),
            tuple(constants),
            measured.relative if measured else 0.0,
            attributes=_attributes(unit),
            is_opaque=bool(unit.opaque),
        )
        for value, node, (digest, device) in zip(results, unit.program.outputs, on_device):
            exact = value.lanes[EXACT]
            noisy = value.lanes.get(NOISE, exact)
            chooses = not node.type.inexact and any(x.type.inexact for x in unit.program.arguments)
            is_near_tie = chooses and unit.kind != "bitcast_convert" and not np.array_equal(noisy, exact)
            sketch = dataclasses.replace(common, type=node.type, is_near_tie=is_near_tie, digest=digest)
            value.note = self._add(sketch, exact, noisy, device, is_move)

    def _source(self, value: Value, type: Type) -> int:
        array = value.lanes[EXACT]
        if id(array) not in self._sources:
            self._sources[id(array)] = array, self._add(ValueSketch("", type), array, array, _UNKNOWN, is_move=True)
        return self._sources[id(array)][1]

    def _add(self, sketch: ValueSketch, exact: np.ndarray, noisy: np.ndarray, device: np.ndarray, is_move: bool) -> int:
        type = sketch.type
        # A view of the weights is not worth a pass over it.
        moments = _UNKNOWN[:3] if is_move and type.size > WEIGHTS else _moments(_real(exact, type))
        self._sketches.append(sketch)
        self._rows.append((moments, _samples(exact, type), _samples(noisy, type), device))
        return len(self._sketches) - 1

    def note_results(
        self, values: Sequence[Value], spreads: Sequence[Spread], shares: Sequence[Share], tie: str
    ) -> None:
        """Of the walk that it observed."""
        self.shares = tuple(shares)
        self.tie = tie
        for value, spread in zip(values, spreads):
            moved = tuple(spread.errors_of(value.lanes.get(_CONSTANTS, spread.exact)).tolist())
            self._evaluated.append((spread, moved, value.note if isinstance(value.note, int) else None))

    def results(self, types: Sequence[Type], names: Sequence[str]) -> tuple[Result, ...]:
        if not self._evaluated:
            return tuple(Result(type, name=name) for type, name in zip(types, names))
        return tuple(
            Result(type, tuple(spread.allowed.tolist()), moved, spread.is_tight, sketch, name)
            for type, name, (spread, moved, sketch) in zip(types, names, self._evaluated)
        )

    @property
    def exact(self) -> list[np.ndarray]:
        return [spread.exact for spread, _, _ in self._evaluated]

    @property
    def trail(self) -> Trail:
        columns = ([row[i] for row in self._rows] for i in range(4))
        widths = 3, SAMPLES, SAMPLES, SAMPLES
        return Trail(tuple(self._sketches), *(np.reshape(x, (-1, width)) for x, width in zip(columns, widths)))


def digest_of(arrays: Sequence[np.ndarray]) -> int:
    return functools.reduce(lambda digest, array: zlib.crc32(bytes_of(array).data, digest), arrays, 0)


def _attributes(unit: Unit) -> dict[str, str]:
    """The short ones."""
    step = unit.program.output.step
    fields = ((name, repr(getattr(step, name))) for name in records.hints(type(step))) if step else ()
    return {name: text for name, text in fields if len(text) <= _LONGEST_ATTRIBUTE}


def _real(array: np.ndarray, type: Type) -> np.ndarray:
    numbers = wide(array, type.dtype)
    return numbers.real + np.euler_gamma * numbers.imag if numbers.dtype.kind == "c" else np.asarray(numbers, float)


def _moments(numbers: np.ndarray) -> np.ndarray:
    if not numbers.size:
        return np.zeros(3)
    size = sizes(numbers)
    return np.array([size.mean(), np.copysign(size, numbers).mean(), size.max()])


@functools.cache
def _places(size: int) -> np.ndarray:
    """Multiples of the golden ratio line up with no axis."""
    if size <= SAMPLES:
        return np.arange(SAMPLES) % size
    return (np.arange(1, SAMPLES + 1) * (5**0.5 - 1) / 2 % 1 * size).astype(np.int64)


def _samples(array: np.ndarray, type: Type) -> np.ndarray:
    """What is no number becomes a huge one."""
    if not array.size:
        return np.zeros(SAMPLES)
    samples = _real(np.asarray(array).flat[_places(array.size)], type).clip(-_HUGE, _HUGE)
    return np.where(np.isnan(samples), _HUGE / 3, samples)
