"""Which values of a program a run exposes, and how each is found again afterwards."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opsuite.importer.exposing import TURNS, Exposure, Key
from opsuite.importer.listing import Body, Branch, Call, Item, Listing, Literal, Loop, Path, ShardMap, Unit, unfolded
from opsuite.inspection.points import results_of
from opsuite.program.promises import Device

_MOST_TURNS = 16_384
_MOST_EXECUTIONS = 40_000
# Loops keep fewer turns before the values need more runs than this.
_MOST_RUNS = 3
# A move of so many elements, straight from an argument, is a view of the weights.
WEIGHTS = 1 << 19
_SPREADING = ("broadcast_in_dim", "iota")
_VIEWS = ("transpose", "reshape", "slice", "dynamic_slice")


@dataclasses.dataclass(frozen=True)
class Batch:
    """The items that one run judges."""

    items: frozenset[Item]
    exposure: Exposure


class Schedule:
    """No run returns more than `budget` bytes, unless one operation alone needs more."""

    def __init__(self, listing: Listing, budget: int, hidden: frozenset[Unit] = frozenset()):
        """The values of the `hidden` operations are not exposed either."""
        self.hidden = hidden
        self.listing = listing
        self._budget = budget
        self._unfolded = list(unfolded(listing.main))
        self.items = list(dict.fromkeys(item for _, item in self._unfolded))
        self.loops = [item for item in self.items if isinstance(item, Loop)]
        self._producers = {value: item for item in self.items for value in item.results}
        self._arguments = set(listing.main.arguments)
        self._sources = self._passed_on()
        self.replayed: set[Item] = set()
        """Moves that would only copy a large array. The host repeats them; the next operation shows their faults."""
        for item in self.items:
            if isinstance(item, Unit) and self._is_replayed(item):
                self.replayed.add(item)
        self.replayed |= hidden
        units = (item for item in self.items if isinstance(item, Unit) and item not in self.replayed)
        self.sites = [value for unit in units for value in unit.results]
        """The values that a barrier follows, in order."""

    def _passed_on(self) -> dict[int, list[int]]:
        """For each value that is only another one handed in or out: those that it may be."""
        sources: dict[int, list[int]] = {}
        for item in self.items:
            pairs: list[tuple[int, int]] = []
            if isinstance(item, Call):
                pairs = [*zip(item.function.arguments, item.operands), *zip(item.results, item.function.results)]
            elif isinstance(item, Loop):
                for slot in filter(item.is_invariant, range(len(item.operands))):
                    pairs += [(x[slot], item.operands[slot]) for x in (item.body.arguments, item.results)]
            for value, source in pairs:
                sources.setdefault(value, []).append(source)
        return sources

    def is_passed_on(self, value: int) -> bool:
        return value in self._sources

    def _is_replayed(self, unit: Unit) -> bool:
        if unit.opaque:
            return False
        if unit.kind in _SPREADING or not unit.is_operation:
            return True
        if unit.kind not in _VIEWS or not unit.operands or self.listing.types[unit.results[0]].size < WEIGHTS:
            return False
        return self._is_given(unit.operands[0])

    def _is_given(self, value: int) -> bool:
        return not self._exposed_for(value)

    def _exposed_for(self, value: int) -> set[int]:
        """The values that must be results for this one to be known. A function may be called on its own result."""
        exposed = set()
        queue = [value]
        seen = {value}
        for each in queue:
            producer = self._producers.get(each)
            if each in self._sources or producer in self.replayed:
                sources = set(self._sources.get(each) or (producer.operands if producer else ())) - seen
                seen |= sources
                queue += sources
            elif each in self.listing.types and not (each in self._arguments or isinstance(producer, Literal)):
                exposed.add(each)
        return exposed

    def _needs(self, item: Item) -> set[int]:
        if isinstance(item, Literal | Call) or item in self.replayed:
            return set()
        values = [*item.uses, *item.results]
        if isinstance(item, Loop):
            values += [*item.body.arguments, *item.body.results]
        elif isinstance(item, Branch):
            values += [value for body in item.branches for value in body.results]
        return {exposed for value in values for exposed in self._exposed_for(value)}

    def turns(self, counts: Mapping[Loop, int]) -> Mapping[Loop, Sequence[int]]:
        """As many as the budgets of time and memory allow. `counts` says how many some of the loops have taken."""
        most = _MOST_TURNS
        while True:
            turns = {loop: _sample(counts.get(loop, loop.trips), most) for loop in self.loops}
            executions = sum(_copies(path, turns) for path, _ in self._unfolded)
            fits = executions <= _MOST_EXECUTIONS and sum(self._bytes(turns).values()) <= _MOST_RUNS * self._budget
            if fits or most <= 2:
                return turns
            most //= 2

    def _bytes(self, turns: Mapping[Loop, Sequence[int]]) -> dict[int, int]:
        """That each value would take, over all its calls and turns."""
        sizes: dict[int, int] = {}
        for path, item in self._unfolded:
            counts = dict.fromkeys(item.results, _copies(path, turns))
            if isinstance(item, Loop):
                counts |= dict.fromkeys(item.body.arguments, _copies((*path, item), turns))
            if isinstance(item, Literal) or item in self.replayed:
                continue
            for value in counts.keys() & self.listing.types.keys() - self._sources.keys():
                sizes[value] = sizes.get(value, 0) + counts[value] * self.listing.bytes_of(value)
        return sizes

    def batches(self, turns: Mapping[Loop, Sequence[int]]) -> Iterator[Batch]:
        """All have the same barriers, and so compute the same values."""
        sizes = self._bytes(turns)
        branches = (item for item in self.items if isinstance(item, Branch))
        indices = {value for branch in branches for index in branch.operands for value in self._exposed_for(index)}
        fenced = set(self.sites)
        items: list[Item] = []
        returned = set(indices)
        total = 0
        for item in self.items:
            needs = self._needs(item)
            if items and total + sum(sizes[value] for value in needs - returned) > self._budget:
                yield Batch(frozenset(items), Exposure(fenced, returned, turns))
                items = []
                returned = set(indices)
                total = 0
            total += sum(sizes[value] for value in needs - returned)
            returned |= needs
            items.append(item)
        returned.update(value for result in self.listing.main.results for value in self._exposed_for(result))
        yield Batch(frozenset(items), Exposure(fenced, returned, turns))


def _sample(trips: int | None, most: int) -> list[int]:
    """The first turns, and others that are spread over the rest. The latest of those left is always kept too."""
    if trips is not None and trips <= most + 1:
        return list(range(trips - 1))
    first = most // 2
    if trips is None:
        return sorted({*range(first), *(int(first * 1.25**step) for step in range(min(first, 32)))})
    return sorted({*range(first), *np.linspace(first, trips - 2, most - first).astype(int).tolist()})


def _copies(path: Path, turns: Mapping[Loop, Sequence[int]]) -> int:
    return math.prod(len(turns[item]) + 1 for item in path if isinstance(item, Loop))


@dataclasses.dataclass(frozen=True)
class Recording:
    """What one run returned. Its arrays stay on the device until they are asked for."""

    schedule: Schedule
    exposure: Exposure
    arguments: Sequence[np.ndarray]
    outputs: Mapping[Key, Any]
    device: Device

    @property
    def main(self) -> "Frame":
        return Frame(self, self.schedule.listing.main)


@dataclasses.dataclass(frozen=True)
class Frame:
    """One execution of a body."""

    recording: Recording
    body: Body
    parent: "Frame | None" = None
    path: Path = ()
    turns: tuple[int, ...] = ()
    slots: tuple[int | None, ...] = ()
    """Where the buffers of the loops around it have those turns. None stands for the device in a `shard_map`."""

    def _output(self, *key: int, device: int = 0) -> np.ndarray | None:
        array = self.recording.outputs.get((*(item.number for item in self.path), *key))
        index: Any = (*(device if slot is None else slot for slot in self.slots), ...)
        return None if array is None else np.asarray(array)[index]

    def _exposed(self, number: int) -> np.ndarray | None:
        device, first = divmod(number, self.recording.schedule.listing.stride)
        return self._output(first, device=device) if number in self.recording.exposure.returned else None

    def source_of(self, number: int) -> tuple["Frame", int]:
        """Where the value is exposed or made, if calls and loops only hand it on."""
        producer = self.body.producers.get(number)
        is_own = producer is not None or number in self.body.arguments
        if is_own and number in self.recording.exposure.returned:
            return self, number
        if isinstance(producer, Call):
            function = producer.function
            return self.within(producer, function).source_of(function.results[producer.results.index(number)])
        if isinstance(producer, Loop):
            return self.source_of(producer.operands[producer.results.index(number)])
        if producer or not self.parent:
            return self, number
        return self.parent.source_of(self.path[-1].operands[self.body.arguments.index(number)] if is_own else number)

    def value(self, number: int) -> np.ndarray:
        frame, number = self.source_of(number)
        if (array := frame._exposed(number)) is not None:
            return array
        match frame.body.producers.get(number):
            case Literal() as literal:
                return literal.array
            case Unit() as unit:
                operands = list(map(frame.value, unit.operands))
                return results_of(unit, operands, self.recording.device)[unit.results.index(number)]
        return self.recording.arguments[frame.body.arguments.index(number)]

    def within(self, item: Item, body: Body) -> "Frame":
        slots = (*self.slots, None) if isinstance(item, ShardMap) else self.slots
        return Frame(self.recording, body, self, (*self.path, item), self.turns, slots)

    def count(self, loop: Loop) -> int:
        count = self._output(loop.number, TURNS)
        assert count is not None
        return int(count)

    def each_turn(self, loop: Loop) -> list["Frame"]:
        """Those that were kept."""
        count = self.count(loop)
        wanted = self.recording.exposure.turns[loop]
        slots = {turn: slot for slot, turn in enumerate(wanted) if turn < count}
        if (latest := next((turn for turn in reversed(range(count)) if turn not in slots), None)) is not None:
            slots[latest] = len(wanted)
        inner = self.within(loop, loop.body)
        return [
            dataclasses.replace(inner, turns=(*self.turns, t), slots=(*self.slots, slots[t])) for t in sorted(slots)
        ]

    def executed(self) -> Iterator[tuple["Frame", Item]]:
        """The items that ran, here and in the frames within, in order."""
        for item in self.body.items:
            inner: list[Frame] = []
            if isinstance(item, Call):
                inner = [self.within(item, item.function)]
            elif isinstance(item, Loop):
                inner = self.each_turn(item)
            elif isinstance(item, Branch):
                inner = [self.taken(item)]
            for frame in inner:
                yield from frame.executed()
            yield self, item

    def taken(self, branch: Branch) -> "Frame":
        return self.within(branch, branch.branches[branch.taken(self.value(branch.operands[0]))])
