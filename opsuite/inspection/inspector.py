"""Takes one program through both checks, and says what they come to."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from opsuite.cases.case import Case
from opsuite.errors import CaseError
from opsuite.importer.exposing import Exposure, Key
from opsuite.importer.listing import Branch, Item, Listing, Loop, Path, Unit, place_of, unfolded
from opsuite.inspection.estimates import Estimator
from opsuite.inspection.fusions import Suspect, halves, suspects
from opsuite.inspection.lanes import Guides
from opsuite.inspection.neighbourhood import neighbourhoods
from opsuite.inspection.recording import Recording, Schedule
from opsuite.inspection.results import Judgement, ResultJudge
from opsuite.inspection.routines import has_failed, has_free_choices
from opsuite.inspection.stepwise import Stepwise
from opsuite.inspection.witness import Witness, digest_of
from opsuite.ops.graph.geometry import Graph
from opsuite.program.promises import Device
from opsuite.results.inspection import NAMED_LINES, Inspection, thinned
from opsuite.results.outcome import Outcome

# A run returns so many bytes at most. An accelerator's memory is not the host's.
_BUDGET = {True: 1 << 30, False: 4 << 30}
_SMALL_OPERATIONS = 100
_SMALL_WORK = 1 << 26
_SMALL_TURNS = 200
_MOST_IDLE = 200
_MOST_SUSPECTS = 4
_COMPOUND = ("while", "case", "if", "composite", "sdy.manual_computation")
# Where the results are wrong and some turns were not looked at, further runs keep so many of them each.
_FURTHER_TURNS = 512
_FURTHER_RUNS = 24


class Unexposed(Exception):
    """The backend does not run the program with its intermediate values as results."""


@dataclasses.dataclass(frozen=True)
class Exposed:
    results: list[np.ndarray]
    outputs: dict[Key, object]


Expose = Callable[[Exposure], Exposed]
"""Runs the program so, or raises `Unexposed`."""
Progress = Callable[[str, int, int], None]
"""What is being done, how much of it is, and of how much."""


class Inspector:
    def __init__(
        self,
        listing: Listing,
        arguments: Sequence[np.ndarray],
        device: Device,
        expose: Expose,
        progress: Progress,
        witness: Witness | None = None,
        runs_as_listed: bool = True,
    ):
        """Without `runs_as_listed`, the results come from other modules, as eager ones do."""
        self._witness = witness
        self._runs_as_listed = runs_as_listed
        self._listing = listing
        self._arguments = arguments
        self._device = device
        self._expose = expose
        self._progress = progress
        self._schedule = Schedule(listing, _BUDGET[device.runs_on_cpu])
        self._turns = self._schedule.turns({})
        self._estimator = Estimator(device, listing.is_sharded)
        self._threads = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        self._stepwise = Stepwise(self._estimator, self._threads, self._witness)
        self._unexposed = ""

    def outcome(self, results: Sequence[np.ndarray], has_values: bool) -> Outcome:
        """Of the unmodified program, which gave these results. Only the user's own values show it to be unstable."""
        try:
            return self._outcome(results, has_values)
        finally:
            self._threads.shutdown(cancel_futures=True)

    def _outcome(self, results: Sequence[np.ndarray], has_values: bool) -> Outcome:
        exposed = None
        try:
            exposed = self._judge_steps(self._turns)
            # It is now known how many turns each loop takes, and there may be room for more of them.
            better = self._schedule.turns(self._stepwise.counts)
            if not self._stepwise.faults and any(self._keeps_more(better, loop) for loop in self._stepwise.sampled):
                self._turns = better
                self._stepwise = Stepwise(self._estimator, self._threads, self._witness)
                exposed = self._judge_steps(better)
        except Unexposed as error:
            self._unexposed = str(error)
        if self._witness and exposed is not None:
            self._witness.exposed = digest_of(exposed)
        if self._stepwise.faults and not self._runs_as_listed:
            exposed = None
            self._unexposed = "it is wrong as one module"
            self._stepwise = Stepwise(self._estimator, self._threads, None)
            if self._witness:
                self._witness.forget_device()
        judge = ResultJudge(
            self._listing,
            self._arguments,
            self._estimator,
            self._threads,
            self._stepwise,
            self._progress,
            self._witness,
            self._fused_guides,
        )
        if self._stepwise.has_untold_faults:
            judgement = Judgement(doubt="more of its operations are wrong than were examined")
        elif self._stepwise.faults:
            judgement = judge.beside_faults(results, exposed)
        else:
            judgement = judge.judgement(results, exposed, has_values)
            if judgement.outcome.verdict == "wrong" and exposed is not None and self._runs_as_listed:
                with contextlib.suppress(Unexposed):
                    judgement = self._placed(judgement, judge, exposed)
            elif exposed is not None and self._runs_as_listed and judge.is_further_off_than(exposed):
                with contextlib.suppress(Unexposed):
                    self._judge_fusions()
        inspection = self._inspection(judgement)
        if not inspection.faults:
            return dataclasses.replace(judgement.outcome, inspection=inspection)
        first = inspection.faults[0]
        return dataclasses.replace(Outcome.of_wrong_values(first.summary, first.mismatch), inspection=inspection)

    def _keeps_more(self, turns: Mapping[Loop, Sequence[int]], loop: Loop) -> bool:
        return len(turns[loop]) > sum(turn < self._stepwise.counts[loop] for turn in self._turns[loop])

    def _judge_steps(self, turns: Mapping[Loop, Sequence[int]]) -> list[np.ndarray]:
        """Returns the results of the run in which every operation is on its own."""
        batches = list(self._schedule.batches(turns))
        results = []
        for number, batch in enumerate(batches, 1):
            doing = "judging operations" + (f", part {number} of {len(batches)}" if batches[1:] else "")
            exposed = self._expose(batch.exposure)
            recording = Recording(self._schedule, batch.exposure, self._arguments, exposed.outputs, self._device)
            self._stepwise.take(recording, batch, lambda done, total, doing=doing: self._progress(doing, done, total))  # type: ignore[misc]
            if batch is batches[-1]:
                self._stepwise.take_results(recording, exposed.results)
                results = [np.array(result) for result in exposed.results]
            del exposed, recording
        return results

    def _placed(self, judgement: Judgement, judge: ResultJudge, exposed: Sequence[np.ndarray]) -> Judgement:
        """Every operation that was looked at is right. So the fault needs a fusion, or lies in another turn."""
        if not judge.accepts(exposed):
            self._judge_other_turns()
            return judgement
        sites = self._schedule.sites

        def cures(count: int) -> bool:
            self._progress("looking for the operation at fault", 0, 0)
            return judge.accepts(self._expose(Exposure(set(sites[:count]), set(sites[:count]), {})).results)

        if cures(0):
            note = "the same module is right when it is compiled without its donations and outside `jax.jit`"
            return dataclasses.replace(judgement, notes=(note,))
        spoilt = 0
        cured = len(sites)
        while cured - spoilt > 1:
            middle = (spoilt + cured) // 2
            spoilt, cured = (spoilt, middle) if cures(middle) else (middle, cured)
        path, unit = next(site for site in unfolded(self._listing.main) if sites[cured - 1] in site[1].results)
        assert isinstance(unit, Unit)
        note = f"the fault needs a fusion or a rewrite: it vanishes once the result of this {unit.kind} is exposed"
        around = neighbourhoods(self._listing, path, unit)
        return dataclasses.replace(judgement, place=str(place_of(path, unit)), notes=(note,), neighbourhoods=around)

    def _judge_fusions(self) -> None:
        """Each of two runs leaves every other operation unexposed."""
        for hidden in halves(self._listing, self._schedule):
            if found := self._suspects(hidden):
                alone = (each for each in found[:_MOST_SUSPECTS] if not found[1:] or self._suspects({each.unit}))
                self._stepwise.add(next(alone, found[0]).fault)
                return

    def _suspects(self, hidden: Collection[Unit]) -> list[Suspect]:
        self._progress("judging operations as they may be fused", 0, 0)
        schedule = Schedule(self._listing, _BUDGET[self._device.runs_on_cpu], frozenset(hidden))
        for batch in schedule.batches(self._turns):
            recording = Recording(
                schedule, batch.exposure, self._arguments, self._expose(batch.exposure).outputs, self._device
            )
            if found := list(suspects(recording, batch, self._stepwise.measured)):
                return found
        return []

    def _fused_guides(self) -> Guides:
        """What the factorisations give where the operations around them are free to be fused."""
        self._progress("reading the signs that factorisations choose", 0, 0)
        units = (item for item in self._schedule.items if isinstance(item, Unit))
        hidden = frozenset(unit for unit in units if not (unit.opaque or has_free_choices(unit)))
        schedule = Schedule(self._listing, _BUDGET[self._device.runs_on_cpu], hidden)
        guides: Guides = {}
        with contextlib.suppress(Unexposed):
            for batch in schedule.batches(schedule.turns(self._stepwise.counts)):
                outputs = self._expose(batch.exposure).outputs
                recording = Recording(schedule, batch.exposure, self._arguments, outputs, self._device)
                for frame, item in recording.main.executed():
                    if isinstance(item, Unit) and item in batch.items and has_free_choices(item):
                        results = [np.array(frame.value(number)) for number in item.results]
                        if not has_failed(item, results):  # Nothing has judged this run, so it excuses no NaN.
                            guides[frame.path, frame.turns, item] = results
        return guides

    def _judge_other_turns(self) -> None:
        runs = 0
        for loop in [loop for loop in self._schedule.loops if loop in self._stepwise.sampled]:
            width = max(len(self._turns[loop]), 1)
            width = _FURTHER_TURNS if width > _FURTHER_TURNS // 4 else width
            for start in range(0, self._stepwise.counts[loop], width):
                if self._stepwise.faults or runs == _FURTHER_RUNS:
                    return
                self._judge_steps({**self._turns, loop: range(start, start + width + 1)})
                runs += 1

    def _inspection(self, judgement: Judgement) -> Inspection:
        stepwise = self._stepwise
        sites = [site for site in unfolded(self._listing.main) if _is_operation(site[1])]
        reasons = {site: stepwise.unjudged[site] for site in sites if site in stepwise.unjudged}
        judged = {site for site in sites if site in stepwise.judged and site not in reasons}
        if self._unexposed:
            reasons = {site: self._why_not_judged(site[1], judgement) for site in sites}
            judged = {site for site, reason in reasons.items() if not reason}
        idle = [item for site in sites if site not in judged and site not in reasons for item in site[1:]]
        steps = [stepwise.errors[site] for site in sites if site in stepwise.errors]
        allowances = [step.allowance for step in steps if step.allowance]
        return Inspection(
            operations=len(sites),
            judged=len(judged),
            unchecked=dict(collections.Counter(filter(None, reasons.values())).most_common()),
            idle=tuple(filter(None, map(_alone, idle[:_MOST_IDLE]))),
            faults=stepwise.faults,
            further_faults=stepwise.further_faults,
            place=judgement.place,
            neighbourhoods=judgement.neighbourhoods,
            doubt=judgement.doubt,
            deviation=judgement.deviation,
            step_sensitivity=float(np.quantile(allowances, 0.9)) if allowances else 0.0,
            result_sensitivity=judgement.sensitivity,
            notes=(*self._sampling(), *_of_compounds(judged), *judgement.notes),
            steps=thinned(steps),
            is_small=self._is_small(sites),
        )

    def _why_not_judged(self, item: Item, judgement: Judgement) -> str:
        """Where the results alone speak for the operations."""
        if isinstance(item, Unit) and item.opaque:
            return item.opaque
        is_judged = judgement.outcome.failed or (judgement.sensitivity is not None and judgement.is_tight)
        return "" if is_judged else f"its values cannot be exposed ({self._unexposed})"

    def _sampling(self) -> list[str]:
        stepwise = self._stepwise
        sampled = [loop for loop in self._schedule.loops if loop in stepwise.sampled]
        if not sampled or stepwise.faults:
            return []
        longest = max(sampled, key=stepwise.counts.__getitem__)
        count = stepwise.counts[longest]
        kept = sum(turn < count for turn in self._turns[longest]) + 1
        return [f"the operations of a loop of {count:,} turns were judged in {kept:,} of them"]

    def _is_small(self, sites: Sequence[tuple[Path, Item]]) -> bool:
        work = sum(item.program.work for _, item in sites if isinstance(item, Unit))
        turns = sum(self._stepwise.counts.values())
        return len(sites) <= _SMALL_OPERATIONS and work * (1 + turns) <= _SMALL_WORK and turns <= _SMALL_TURNS


def _is_operation(item: Item) -> bool:
    return item.is_operation if isinstance(item, Unit) else isinstance(item, Loop | Branch)


def _of_compounds(sites: Collection[tuple[Path, Item]]) -> list[str]:
    compounds = [(path, item) for path, item in sites if isinstance(item, Unit) and item.kind in _COMPOUND]
    lines = sorted({place_of(*site).line for site in compounds})
    if not lines:
        return []
    return [f"the shard_map, composite, loop or branch at {', '.join(lines[:NAMED_LINES])} was judged only as a whole"]


def _alone(item: Item) -> Case | None:
    if isinstance(item, Unit) and not item.opaque:
        with contextlib.suppress(CaseError):
            return Case(Graph.of(item.program))
    return None
