"""Judges each operation together with those before it that a run has left unexposed, and so free to be fused with it.

In a narrow type, the noise of a whole program hides much that the bound of two or three operations shows.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from opsuite.importer.listing import Item, Listing, Path, Unit, place_of, unfolded
from opsuite.inspection.lanes import ObservedError
from opsuite.inspection.parts import Part
from opsuite.inspection.points import results_of, wide
from opsuite.inspection.recording import Batch, Frame, Recording, Schedule
from opsuite.oracle.norms import distances, measures, sizes
from opsuite.program.evaluation import Endless
from opsuite.program.graph import Node, Program
from opsuite.results.inspection import StepFault

# An error within so many times what its operations had on their own is rounding: overall, in a row, and in an element.
_PLAINLY = np.array([3, 4, 8])
# An operation that cancels is never plainly right. The oracle is asked about so many of its turns.
_MOST_ASKED = 4


def halves(listing: Listing, schedule: Schedule) -> list[frozenset[Unit]]:
    """The operations on floats, by whether an odd or an even number of operations leads to them."""
    depths: dict[int, int] = {}
    parts: tuple[set[Unit], set[Unit]] = set(), set()
    for item in dict.fromkeys(item for _, item in unfolded(listing.main)):
        is_own = isinstance(item, Unit) and item not in schedule.replayed
        depth = max((depths.get(value, 0) for value in item.operands), default=0) + is_own
        depths.update(dict.fromkeys(item.results, depth))
        if isinstance(item, Unit) and is_own and not item.opaque and len(item.results) == 1:
            parts[depth % 2].update([item] if item.program.output.type.inexact else [])
    return [frozenset(part) for part in parts if part]


@dataclasses.dataclass
class Stretch:
    """An exposed operation and the unexposed ones that lead to it, as one program."""

    program: Program = dataclasses.field(default_factory=Program)
    operands: list[np.ndarray] = dataclasses.field(default_factory=list)
    hidden: list[tuple[Frame, Unit]] = dataclasses.field(default_factory=list)
    """In the order in which they run."""
    _nodes: dict[tuple[Path, int], Node] = dataclasses.field(default_factory=dict)

    def results_of(self, frame: Frame, unit: Unit) -> Sequence[Node]:
        return self.program.call(unit.program, *(self._node(frame, number) for number in unit.operands))

    def _node(self, frame: Frame, number: int) -> Node:
        frame, number = frame.source_of(number)
        schedule = frame.recording.schedule
        if (frame.path, number) not in self._nodes:
            producer = frame.body.producers.get(number)
            if isinstance(producer, Unit) and producer in schedule.replayed:
                self._nodes |= {(frame.path, x): y for x, y in zip(producer.results, self.results_of(frame, producer))}
                self.hidden += [(frame, producer)] if producer in schedule.hidden else []
            else:
                self._nodes[frame.path, number] = self.program.fresh(schedule.listing.types[number])
                self.operands.append(frame.value(number))
        return self._nodes[frame.path, number]


@dataclasses.dataclass(frozen=True)
class Suspect:
    unit: Unit
    """An unexposed operation that leads to a wrong value."""
    fault: StepFault


@np.errstate(all="ignore")
def suspects(
    recording: Recording, batch: Batch, measured: Mapping[tuple[Path, Item], ObservedError]
) -> Iterator[Suspect]:
    """Those of the first wrong value, the latest first."""
    asked: dict[Unit, int] = {}
    for frame, unit in recording.main.executed():
        if not isinstance(unit, Unit) or unit not in batch.items or unit in recording.schedule.replayed or unit.opaque:
            continue
        stretch = Stretch()
        stretch.program.outputs = list(stretch.results_of(frame, unit))
        if not stretch.hidden or asked.get(unit, 0) >= _MOST_ASKED:
            continue
        results = list(map(frame.value, unit.results))
        errors = (measured.get((at.path, each)) for at, each in (*stretch.hidden, (frame, unit)))
        part = Part(stretch.program, stretch.operands, results)
        try:
            if _is_plainly_right(part, unit, sum(error.relative for error in errors if error), recording):
                continue
            asked[unit] = asked.get(unit, 0) + 1
            _, mismatch = part.judged(recording.device, recording.schedule.listing.is_sharded)
        except Endless:
            continue
        if mismatch:
            for at, each in reversed(stretch.hidden):
                summary = (
                    f"{each.kind}, only where its value is not exposed: the {unit.kind} after it: {mismatch.summary}"
                )
                place = str(place_of(at.path, each, at.turns))
                yield Suspect(each, StepFault(place, summary, mismatch, part.cases(stretch.program)))
            return


def _is_plainly_right(part: Part, last: Unit, error: float, recording: Recording) -> bool:
    whole = dataclasses.replace(last, program=part.program)
    for value, result, node in zip(
        results_of(whole, part.operands, recording.device), part.results, part.program.outputs
    ):
        exact = wide(value, node.type.dtype)
        distance = distances(wide(result, node.type.dtype) * 1.0, exact * 1.0)
        allowed = _PLAINLY * error * measures(sizes(exact * 1.0)) if node.type.inexact else 0
        if not (measures(distance) <= allowed).all():
            return False
    return True
