"""The first check: each operation against its own bound, on the operands that the device gave it.

Most results are plainly within a rounding error of the exact value. Only the others go to the oracle, the worst first.
"""

import concurrent.futures
import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from opsuite.importer.listing import Body, Branch, Call, Item, Literal, Loop, Path, Unit, place_of
from opsuite.inspection import routines
from opsuite.inspection.estimates import ErrorSource, Estimate, Estimator, cause_of, is_elementwise
from opsuite.inspection.lanes import Guides, ObservedError
from opsuite.inspection.parts import Part
from opsuite.inspection.points import THREADED, results_of, wide
from opsuite.inspection.recording import Batch, Frame, Recording
from opsuite.inspection.witness import Witness
from opsuite.oracle.compare import Comparison
from opsuite.oracle.evidence import mismatch_of
from opsuite.oracle.norms import distances, rms, sizes
from opsuite.program.enclosure import LOOSE, Enclosure
from opsuite.program.evaluation import Endless
from opsuite.results.inspection import StepError, StepFault

Occurrence = tuple[Path, Item]
# A sum within so many of its estimated errors is right. The oracle's own bound lies at about the second figure.
_PLAINLY = 2
_AT_MOST = 12
_NO_PROMISE = "(nothing is promised of it on these operands)"
_CHUNK = 1 << 17
_MOST_KINDS = 8
_MOST_LINES = 32
# An operation that is not elementwise is judged around so many of the elements that differ from its exact result.
_PLACES = 8


@dataclasses.dataclass(frozen=True)
class _Execution:
    """What became of one item in one frame."""

    frame: Frame
    item: Item
    unjudged: str = ""
    """Why, if it was not."""
    is_idle: bool = False
    """Whether it only handed on NaN."""
    error: float = 0.0
    allowance: float = 0.0
    measured: ObservedError | None = None
    fault: Callable[[], StepFault] | None = None
    """It is worked out only for the first of its kind on a line."""


class Stepwise:
    """It takes the runs of one program in turn."""

    def __init__(self, estimator: Estimator, threads: concurrent.futures.Executor, witness: Witness | None):
        self._estimator = estimator
        self._witness = witness
        self._threads = threads
        self.judged: set[Occurrence] = set()
        self.unjudged: dict[Occurrence, str] = {}
        self.errors: dict[Occurrence, StepError] = {}
        self.measured: dict[Occurrence, ObservedError] = {}
        self.guides: Guides = {}
        self.counts: dict[Loop, int] = {}
        """The most turns that each loop took."""
        self.sampled: set[Loop] = set()
        """The loops of which some turn was not kept."""
        self.has_untold_faults = False
        self._faults: dict[tuple[object, ...], dict[str, StepFault]] = {}
        """By the kind of operation, and then by its line."""

    @property
    def faults(self) -> tuple[StepFault, ...]:
        """The first of each kind of operation."""
        return tuple(next(iter(lines.values())) for lines in self._faults.values())

    @property
    def further_faults(self) -> tuple[StepFault, ...]:
        return tuple(fault for lines in self._faults.values() for fault in list(lines.values())[1:])

    def add(self, fault: StepFault) -> None:
        """One that another kind of run has shown."""
        self._faults[fault.place,] = {fault.place: fault}

    def take(self, recording: Recording, batch: Batch, progress: Callable[[int, int], None]) -> None:
        listing = recording.schedule.listing
        executed = [(frame, item) for frame, item in recording.main.executed() if item in batch.items]
        large: dict[tuple[int, Item], concurrent.futures.Future[_Execution]] = {}
        for frame, item in executed:
            if (
                isinstance(item, Unit)
                and sum(listing.types[x].size for x in (*item.operands, *item.results)) > THREADED
            ):
                large[id(frame), item] = self._threads.submit(self._execution, frame, item)
        for done, (frame, item) in enumerate(executed):
            future = large.pop((id(frame), item), None)
            self._note(future.result() if future else self._execution(frame, item))
            progress(done, len(executed))

    def take_results(self, recording: Recording, results: Sequence[np.ndarray]) -> None:
        """Of the last run. A move that the host repeats may be the last operation."""
        frame = recording.main
        for number, result in zip(frame.body.results, results):
            item = frame.body.producers.get(number)
            if item and (fault := self._copy(frame, item, number, result, "its result")):
                self._note(_Execution(frame, item, fault=fault))

    def _note(self, execution: _Execution) -> None:
        item = execution.item
        site = execution.frame.path, item
        if execution.unjudged:
            self.unjudged[site] = execution.unjudged
        elif not execution.is_idle:
            self.judged.add(site)
        if execution.measured:
            self.measured.setdefault(site, execution.measured)
        earlier = self.errors.get(site)
        is_worse = not earlier or (not earlier.is_wrong and (execution.fault or execution.error > earlier.error))
        if is_worse and (execution.allowance or execution.fault):
            place = _place(execution.frame, item)
            self.errors[site] = StepError(
                place,
                _kind(item),
                float(f"{execution.error:.2e}"),
                float(f"{execution.allowance:.2e}"),
                bool(execution.fault),
            )
        if execution.fault:
            self._note_fault(execution.frame, item, execution.fault)

    def _note_fault(self, frame: Frame, item: Item, fault: Callable[[], StepFault]) -> None:
        types = frame.recording.schedule.listing.types
        kind = _kind(item), *(types[x].dtype for x in item.results if x in types and isinstance(item, Unit))
        line = place_of(frame.path, item).line
        lines = self._faults.get(kind, {})
        if line in lines:
            return
        if len(lines) == _MOST_LINES or (not lines and len(self._faults) == _MOST_KINDS):
            self.has_untold_faults = True
        else:
            self._faults[kind] = lines | {line: fault()}

    def _execution(self, frame: Frame, item: Item) -> _Execution:
        with np.errstate(all="ignore"):
            if isinstance(item, Loop):
                return _Execution(frame, item, fault=self._loop(frame, item))
            if isinstance(item, Branch):
                inner = frame.taken(item)
                pairs = zip(inner.body.results, item.results)
                return _Execution(frame, item, fault=self._copies(inner, item, pairs, frame, "the branch's result"))
            if not isinstance(item, Unit) or item in frame.recording.schedule.replayed:
                return _Execution(frame, item)
            results = list(map(frame.value, item.results))
            if self._witness:
                self._witness.saw(frame.path, frame.turns, item, results)
            if item.is_followed or routines.is_recomputed(item):
                self.guides[frame.path, frame.turns, item] = [np.array(result) for result in results]
            if routines.has_residuals(item):
                return self._routine(frame, item, results)
            if item.opaque:
                return _Execution(frame, item, unjudged=item.opaque)
            try:
                return self._unit(frame, item, list(map(frame.value, item.operands)), results)
            except Endless:
                return _Execution(frame, item, unjudged=f"{item.kind} (it holds a loop whose turns depend on rounding)")

    def _routine(self, frame: Frame, unit: Unit, results: list[np.ndarray]) -> _Execution:
        part = routines.part_of(unit, list(map(frame.value, unit.operands)), results)
        residuals, mismatch = part.by_residuals(self._estimator.device)
        measured = None
        if residuals.error:
            measured = ObservedError(
                ErrorSource.ROUTINES, 1.0, routines.backward_error(part, residuals, self._estimator.device)
            )
        execution = _Execution(frame, unit, error=residuals.error, allowance=residuals.allowance, measured=measured)
        if mismatch:
            place = _place(frame, unit)
            summary = f"{unit.kind}: {mismatch.summary}"
            return dataclasses.replace(
                execution, fault=lambda: StepFault(place, summary, mismatch, part.cases(part.program))
            )
        if not residuals.unjudged:
            return execution
        have_nan = routines.have_nan(part)
        if residuals.unjudged > (have_nan | routines.are_indefinite(part)).sum():
            return dataclasses.replace(execution, unjudged=f"{unit.kind} {_NO_PROMISE}")
        return dataclasses.replace(execution, is_idle=bool(have_nan.all()))

    def _unit(self, frame: Frame, unit: Unit, operands: list[np.ndarray], results: list[np.ndarray]) -> _Execution:
        node = unit.program.output
        values = results_of(unit, operands, self._estimator.device)
        if len(results) > 1 or not node.type.inexact or not node.type.size:
            if all(map(_are_equal, values, results)):
                return _Execution(frame, unit)
            differs = np.flatnonzero(wide(results[0], node.type.dtype) != values[0])
            return self._discrete(_Execution(frame, unit), operands, results, differs)

        exact = wide(values[0], node.type.dtype)
        actual = wide(results[0], node.type.dtype)
        distance = distances(actual, exact)
        size = sizes(exact)
        arguments = dict(zip(unit.program.arguments, operands))
        estimate = Estimate()
        if sum(bool(x.operands) for x in unit.nodes) == 1:
            arrays = [arguments[x] if x in arguments else x.step.numbers.reshape(x.type.shape) for x in node.operands]  # type: ignore[union-attr]
            estimate = self._estimator.of(node, arrays, exact)
        execution = self._measured(frame, unit, estimate, size, distance)
        if not size.any() and np.isnan(exact).all():
            execution = dataclasses.replace(execution, is_idle=True)
        plain = estimate.least * size + _PLAINLY * estimate.of_terms
        if (distance <= plain).all():
            return execution
        if is_elementwise(node) and len(unit.nodes) == 1:
            place = self._first_wrong(unit, operands, results[0], np.flatnonzero(~(distance <= plain)))
            if place is None:
                far = np.flatnonzero(np.isfinite(actual) & np.isfinite(exact) & (distance > LOOSE * size))
                if self._has_no_bound(unit, operands, results[0], far):
                    return dataclasses.replace(execution, unjudged=f"{unit.kind} {_NO_PROMISE}")
                return execution
        else:
            tiny = self._estimator.device.format_of(node.type.dtype).tiny
            place = int(np.argmax(np.where(distance > 0, distance / (plain + tiny), 0)))
        execution = self._by_oracle(
            execution, operands, results, list(map(int, np.unravel_index(place, node.type.shape)))
        )
        tolerated = execution.allowance + (0 if np.any(estimate.leeway) else LOOSE)
        if not execution.fault and np.any(estimate.summing) and execution.error > tolerated:
            return dataclasses.replace(execution, unjudged=f"{unit.kind} (its bound is too wide for its error)")
        return execution

    def _discrete(
        self, execution: _Execution, operands: list[np.ndarray], results: list[np.ndarray], differs: np.ndarray
    ) -> _Execution:
        """Some of the elements that differ may be free to, as at a tie or where a NaN becomes an integer."""
        unit = execution.item
        assert isinstance(unit, Unit)
        node = unit.program.output
        if not differs.size or Part.is_whole(unit, operands, results):
            return self._by_oracle(execution, operands, results, [0] * node.type.rank)
        if is_elementwise(node):
            place = self._first_wrong(unit, operands, results[0], differs)
            places = [] if place is None else [place]
        else:
            places = [part[-1] for part in np.array_split(differs, min(differs.size, _PLACES))]
        for place in places:
            index = list(map(int, np.unravel_index(place, node.type.shape)))
            if (judged := self._by_oracle(execution, operands, results, index)).fault:
                return judged
        return execution

    def _measured(
        self, frame: Frame, unit: Unit, estimate: Estimate, size: np.ndarray, distance: np.ndarray
    ) -> _Execution:
        scale = rms(size)
        if not scale or not estimate.relative:
            return _Execution(frame, unit, error=min(rms(distance) / scale, 1e30) if scale else 0.0)
        error = rms(sizes(distance))
        summing = rms(np.asarray(estimate.summing))
        of_terms = summing + rms(np.asarray(estimate.narrowing))
        cause = cause_of(unit.program.output, estimate, error, summing)
        measured = ObservedError(cause, error / (estimate.relative * scale + of_terms), error / scale)
        allowance = estimate.relative + _AT_MOST * of_terms / scale
        return _Execution(frame, unit, error=error / scale, allowance=allowance, measured=measured)

    def _first_wrong(
        self, unit: Unit, operands: list[np.ndarray], result: np.ndarray, places: np.ndarray
    ) -> int | None:
        for chunk in np.array_split(places, math.ceil(len(places) / _CHUNK)):
            comparison, mismatch = Part.at(unit, operands, result, chunk).judged(self._estimator.device, False)
            if mismatch:
                return int(chunk[np.argmax(comparison.wrong)])
        return None

    def _has_no_bound(self, unit: Unit, operands: list[np.ndarray], result: np.ndarray, places: np.ndarray) -> bool:
        """Whether one of a sample of these elements could be anything."""
        if not places.size:
            return False
        sample = places[:: math.ceil(places.size / _CHUNK)]
        comparison, _ = Part.at(unit, operands, result, sample).judged(self._estimator.device, False)
        return not np.isfinite(comparison.bound).all()

    def _by_oracle(
        self, execution: _Execution, operands: list[np.ndarray], results: list[np.ndarray], index: Sequence[int]
    ) -> _Execution:
        unit = execution.item
        assert isinstance(unit, Unit)
        part = Part.around(unit, operands, results, index)
        sharded = execution.frame.recording.schedule.listing.is_sharded
        _, mismatch = part.judged(self._estimator.device, sharded)
        if not mismatch:
            return execution

        def fault() -> StepFault:
            summary = f"{unit.kind}: {mismatch.summary}"
            return StepFault(_place(execution.frame, unit), summary, mismatch, part.cases(unit.program))

        return dataclasses.replace(execution, fault=fault)

    def _loop(self, frame: Frame, loop: Loop) -> Callable[[], StepFault] | None:
        """Each turn must start where the one before ended, and the loop end when its condition does."""
        count = frame.count(loop)
        turns = frame.each_turn(loop)
        self.counts[loop] = max(count, self.counts.get(loop, 0))
        if len(turns) < count:
            self.sampled.add(loop)
        before = frame
        state = loop.operands
        following = 0
        for turn in turns:
            if turn.turns[-1] == following:
                pairs = zip(state, loop.body.arguments)
                if fault := self._copies(before, loop, pairs, turn, "a value that the loop carries into this turn"):
                    return fault
            if self._holds(loop, turn, loop.body.arguments) is False:
                return lambda: StepFault(_place(turn, loop), "while: it takes this turn, though its condition is false")
            before = turn
            state = loop.body.results
            following = turn.turns[-1] + 1
        if following == count and (fault := self._copies(before, loop, zip(state, loop.results), frame, "its result")):
            return fault
        if loop.trips not in (None, count):
            return lambda: StepFault(_place(frame, loop), f"while: it takes {count} turns, not {loop.trips}")
        if self._holds(loop, frame, loop.results):
            return lambda: StepFault(
                _place(frame, loop), f"while: it ends after {count} turns, though its condition holds"
            )
        return None

    def _holds(self, loop: Loop, frame: Frame, state: Sequence[int]) -> bool | None:
        """The loop's condition. None where rounding decides it, or it cannot be evaluated."""
        types = frame.recording.schedule.listing.types
        outer = dict(zip(loop.condition.arguments, state))

        def given(number: int) -> Enclosure:
            return Enclosure.of(frame.value(outer.get(number, number)), types[number].dtype)

        try:
            (holds,) = self._enclosed(loop.condition, given, {})
        except (Endless, NotImplementedError):
            return None
        return None if holds.doubtful else bool(holds.value)

    def _enclosed(self, body: Body, given: Callable[[int], Enclosure], values: dict[int, Enclosure]) -> list[Enclosure]:
        def value(number: int) -> Enclosure:
            return values[number] if number in values else given(number)

        for item in body.items:
            match item:
                case Literal():
                    results = [Enclosure.of(item.array, item.array.dtype.name)]
                case Unit():
                    results = self._estimator.walk().run(item.program, list(map(value, item.operands)), {})
                case Call():
                    results = self._enclosed(
                        item.function, given, dict(zip(item.function.arguments, map(value, item.operands)))
                    )
                case _:
                    raise NotImplementedError
            values.update(zip(item.results, results))
        return list(map(value, body.results))

    def _copies(
        self, source: Frame, item: Item, pairs: Iterable[tuple[int, int]], target: Frame, what: str
    ) -> Callable[[], StepFault] | None:
        """Each pair has a value of `source`, and the one of `target` that must equal it."""
        schedule = source.recording.schedule
        copied = ((old, new) for old, new in pairs if new in schedule.listing.types and not schedule.is_passed_on(new))
        for old, new in copied:
            if fault := self._copy(source, item, old, target.value(new), what, target):
                return fault
        return None

    def _copy(
        self, source: Frame, item: Item, number: int, actual: np.ndarray, what: str, target: Frame | None = None
    ) -> Callable[[], StepFault] | None:
        expected = source.value(number)
        if _are_equal(expected, actual):
            return None
        dtype = source.recording.schedule.listing.types[number].dtype
        expected = wide(expected, dtype)
        actual = wide(actual, dtype)
        wrong = np.asarray((expected != actual) & ~(np.isnan(expected) & np.isnan(actual)))
        mismatch = mismatch_of(Comparison("wrong", actual, expected, np.zeros(wrong.shape), wrong), dtype)
        mismatch = dataclasses.replace(mismatch, fill="given")
        return lambda: StepFault(_place(target or source, item), f"{_kind(item)}: {what}: {mismatch.summary}", mismatch)


def _place(frame: Frame, item: Item) -> str:
    return str(place_of(frame.path, item, frame.turns))


def _kind(item: Item) -> str:
    if isinstance(item, Unit):
        return item.kind
    return {Loop: "while", Branch: "case", Call: "call"}.get(type(item), "constant")


def _are_equal(expected: np.ndarray, actual: np.ndarray) -> bool:
    """`actual` has its own type, and `expected` that or a wide one."""
    if expected.dtype != actual.dtype:
        dtype = actual.dtype.name
        expected = wide(expected, dtype)
        actual = wide(actual, dtype)
    same = expected == actual
    return bool(same.all() or (same | (expected != expected) & (actual != actual)).all())
