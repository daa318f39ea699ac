"""Checks one user's program on its own values, and hands what is wrong to triage as small as it can be cut."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.module_text import is_donating
from opsuite.engine.engine import Engine
from opsuite.engine.summary import ProgramReport
from opsuite.errors import CaseError
from opsuite.ops.graph import variants
from opsuite.ops.graph.geometry import Graph
from opsuite.ops.graph.windows import operations, windows
from opsuite.protocol.requests import Check, Outline, ReadModule, Saving
from opsuite.protocol.target import Target, code_of
from opsuite.results.difference import Difference
from opsuite.results.inspection import Inspection, Profile, StepFault
from opsuite.results.outcome import WRONG_VALUES, Outcome
from opsuite.triage.failure import Failure
from opsuite.triage.triage import Ticket
from opsuite.workers.programs import on_its_values, patient

_WINDOW_LENGTH = 10
# Each worker of a program in Python runs its file, and may then hold its weights.
_WORKERS_OF_A_FILE = 4
# One fault may spoil hundreds of results. So many are examined at a time, until some fault is new.
_RESULTS_AT_A_TIME = 4


class WholeCheck:
    def __init__(
        self,
        engine: Engine,
        program: Target,
        outline: Outline,
        domain: Domain,
        tried: dict[tuple[Target | None, Case], Outcome],
        saving: Saving | None = None,
    ):
        """`tried` has the parts that have run. The programs of one run share many.

        With `saving` it is one side of a comparison, which asks only about its own values.
        """
        self._saving = saving
        assert isinstance(outline.steps.geometry, Graph)
        self.name = program.shown
        self.verdict: Outcome | None = None
        """Of the program as one case, once it has one."""
        self._engine = engine
        self._target = program
        self._code = code_of(program)
        self._outline = outline
        self._case = dataclasses.replace(outline.kept or outline.steps, label=self.name)
        self._graph = outline.steps.geometry
        self._excluded = dataclasses.replace(domain, devices=math.prod(self._graph.mesh)).excludes(outline.steps)
        self._tried = tried
        self._inspection = Inspection(operations=len(operations(self._graph.program)), judged=0)
        self._own = Outcome("skipped")
        """On its own values."""
        self._further = Outcome("skipped")
        """On opsuite's data, if it is small."""
        self._windows: dict[Case, Outcome] = {}
        self._failures: list[Failure] = []
        """Of its windows, until triage has them."""

    @property
    def is_missed(self) -> bool:
        """Whether it was not judged in full, though the filters take it."""
        assert self.verdict
        if self._excluded:
            return False
        return not self.verdict.checked or bool(self._inspection.unchecked or self._inspection.doubt)

    @property
    def profile(self) -> Profile:
        return Profile(Path(self.name).name, self._inspection.steps)

    def run(self, say: Callable[[str], None]) -> None:
        self._on_its_values()
        try:
            if self._inspection.is_small and not self._saving:
                self._further = self._run(self._outline.steps, self._target)
            if not (self._own.failed or self._saving):
                self._run_windows(say)
            self._conclude()
            say("reducing what failed")
            while self._failures:
                self._engine.account_part(self._failures.pop())
            if self._has_own_failure():
                self._account()
        except BaseException:
            self._keep_unexamined()
            raise

    def report(self) -> ProgramReport:
        assert self.verdict
        inspection = self._inspection
        has_values = self._outline.has_values
        is_on_given = has_values or not self._outline.steps.plan.parameters
        share = inspection.judged / inspection.operations if inspection.operations else 1.0
        return ProgramReport(
            name=self.name,
            verdict=self.verdict.verdict,
            summary=self.verdict.summary,
            operations=inspection.operations,
            checked_whole=inspection.judged,
            checked_in_windows=sum(self._windows.get(case, Outcome("skipped")).checked for case in inspection.idle),
            windows=len(self._windows),
            unchecked=inspection.unchecked,
            width=inspection.step_sensitivity,
            has_values=has_values,
            judged=share if is_on_given else 0.0,
            deviation=inspection.deviation,
            sensitivity=inspection.result_sensitivity,
            place=self._place or None,
            notes=tuple(filter(None, [inspection.doubt, *inspection.notes])),
        )

    @property
    def _place(self) -> str:
        return next((fault.place for fault in self._inspection.faults), self._inspection.place)

    @property
    def _outcome(self) -> Outcome:
        """Of the program as it stands. A small one's own values are among its fills."""
        return self._further if self._further.failed else self._own

    def _conclude(self) -> None:
        self.verdict = self._verdict()
        self._engine.count(self._case, self.verdict)

    def _has_own_failure(self) -> bool:
        if self._saving and self._outcome.verdict == "unstable":  # The comparison says whether that matters.
            return False
        return self._outcome.failed and not self._engine.is_recorded(self._case, self._outcome)

    def _keep_unexamined(self) -> None:
        """Where the run ends early."""
        if not self.verdict and (self._outcome.failed or self._failures):
            self._conclude()
        for failure in self._failures:
            if not self._engine.foresees(failure.case, failure.outcome):
                self._engine.triage.keep(failure, self._engine.seconds)
        if self._has_own_failure():
            self._keep_whole(self._outcome, self._place, f"the run ended before {Path(self.name).name} was reduced")

    def _on_its_values(self) -> None:
        if self._excluded:
            self._own = Outcome("skipped", f"the filters leave out {self._excluded}")
        elif disagreement := self._outline.disagreement:
            self._own = Outcome("internal", f"{self.name}: {disagreement}", f"{self.name} expects other values")
        else:
            outcome = on_its_values(self._engine.pool, self._target, self._outline, self._saving)
            self._inspection = outcome.inspection or self._inspection
            self._own = dataclasses.replace(outcome, inspection=None)

    def _run(self, case: Case, target: Target | None) -> Outcome:
        return self._engine.pool.check(patient(self._outline, Check(case, target=target)))

    def _run_windows(self, say: Callable[[str], None]) -> None:
        cases = list(dict.fromkeys(self._inspection.idle))

        def run(case: Case) -> None:
            say(f"operation {len(self._windows) + 1} of the {len(cases)} that its values leave idle")
            if (self._code, case) not in self._tried:
                self._tried[self._code, case] = self._engine.verdict(Check(case, target=self._code))
            outcome = self._tried[self._code, case]
            if _is_expressible(outcome):
                self._windows[case] = outcome
                self._engine.observe(case, outcome)
                if outcome.failed:
                    self._failures.append(self._failure(case, outcome, f"a window of {self.name}"))

        self._engine.pool.map(run, cases, _WORKERS_OF_A_FILE if self._code else None)

    def _verdict(self) -> Outcome:
        outcome = self._outcome
        if self._inspection.faults:  # It names the operation.
            outcome = dataclasses.replace(outcome, summary=self._own.summary)
        if outcome.failed and self._place:
            return dataclasses.replace(outcome, summary=f"{self._place}: {outcome.summary}")
        if self._failures and not outcome.failed:
            first = self._failures[0].outcome
            return dataclasses.replace(first, summary=f"in a window on fresh data: {first.summary}")
        if not outcome.passed:
            return outcome
        if self._inspection.unchecked and not self._inspection.judged:
            return Outcome("skipped", "none of its operations could be checked")
        return dataclasses.replace(outcome, weak=bool(self._inspection.unchecked or self._inspection.doubt))

    def _account(self) -> None:
        if self._own.verdict == "unstable" and not self._further.failed:
            self._keep_whole(self._own, self._place, "its own arithmetic is at fault, on its own values")
            return
        left = [fault for fault in self._inspection.faults if not self._account_alone(fault)]
        if left or self._further.failed or not self._inspection.faults:
            self._account_own(left)

    def _account_alone(self, fault: StepFault) -> bool:
        """Returns whether the operation fails by itself."""
        for case in fault.cases:
            outcome = self._run(case, self._code)
            if outcome.symptom == WRONG_VALUES:
                self._engine.account_part(self._failure(case, outcome, self.name, fault.place))
                return True
        return False

    def _account_own(self, faults: list[StepFault]) -> None:
        """Each wrong result is a failure of its own, so that a known fault in one hides nothing in the next."""
        place = faults[0].place if faults else self._inspection.place
        program = self._graph.program
        positions = sorted(self._outcome.wrong_results, key=lambda i: len(program.needed([program.outputs[i]])))
        accounted: set[Case | None] = set()
        tickets: list[Ticket] = []
        wanted: list[int | None] = [*positions] or [None]
        for position in wanted:
            if len(tickets) >= _RESULTS_AT_A_TIME:
                self._engine.triage.settle()
                if any(map(self._engine.triage.new_in, tickets)):
                    return
                tickets = []
            failure = self._reproduced(position)
            if (case := failure.case if failure else None) in accounted:
                continue
            accounted.add(case)
            if not failure:
                self._keep_unreduced(faults)
            elif ticket := self._engine.account_part(dataclasses.replace(failure, place=place)):
                tickets.append(ticket)

    def _keep_unreduced(self, faults: list[StepFault]) -> None:
        why = f"it fails only as {Path(self.name).name} stands, and no part of it that can be stored does"
        if not faults:
            self._keep_whole(self._outcome, self._inspection.place, why)
        for fault in faults:
            outcome = Outcome("wrong", fault.summary, WRONG_VALUES, stage="running", mismatch=fault.mismatch)
            self._keep_whole(outcome, fault.place, why)

    def _reproduced(self, position: int | None) -> Failure | None:
        """A case that fails as the program did, in the result at `position` if it has several."""
        for case in self._as_cases(position):
            if (self._code, case) not in self._tried:
                self._tried[self._code, case] = self._run(case, self._code)
            if _is_alike(outcome := self._tried[self._code, case], self._outcome):
                return self._failure(case, outcome, self.name)
        return None

    def _as_cases(self, position: int | None) -> Iterator[Case]:
        """The plainest first: what lies around the place, its steps, those with their values, and last its module."""
        if not self._inspection.is_small:
            yield from self._inspection.neighbourhoods
        kept = self._outline.kept
        if not kept and self._outcome.verdict == "wrong" and not self._inspection.is_small:
            # A worst case would say nothing of so large a program, and take long. It does tell of a result that a
            # donation has spoilt, which no operation is to blame for.
            if not self._place and (module := self._module) and is_donating(module.geometry.module):
                yield module
            return
        graphs = [case.geometry for case in (self._outline.steps, kept) if case and isinstance(case.geometry, Graph)]
        for alone in dict.fromkeys([position, None]):
            for graph in graphs:
                outputs = None if alone is None else [graph.program.outputs[alone]]
                with contextlib.suppress(CaseError):
                    yield Case(Graph.of(variants.evaluable(graph.program, outputs), graph.mesh))
        if kept and kept.geometry.module:
            yield kept
        elif module := self._module:
            yield module

    @functools.cached_property
    def _module(self) -> Case | None:
        return self._engine.pool.ask(ReadModule(target=self._target))

    def _failure(self, case: Case, outcome: Outcome, label: str, place: str = "") -> Failure:
        return Failure(dataclasses.replace(case, label=label), outcome, self._code, is_users=True, place=place)

    def keep_change(self, difference: Difference, releases: tuple[str, ...]) -> None:
        """Of a program that is right on each of two releases, and differs between them."""
        outcome = Outcome("differs", difference.summary, f"differs between jax {' and '.join(releases)}")
        self._keep_whole(outcome, difference.place or "", "it differs between two releases", releases)

    def _keep_whole(self, outcome: Outcome, place: str, why: str, releases: tuple[str, ...] = ()) -> None:
        """Its line is part of its symptom, so that accepting it excuses no other line."""
        if line := place.partition(", ")[0]:
            outcome = dataclasses.replace(outcome, symptom=f"{outcome.symptom} at {line}")
        failure = self._failure(self._outline.steps, outcome, self.name, place)
        if not self._engine.foresees(failure.case, outcome):
            why = f"{why}; `{'diff' if self._saving else 'run --whole'}` checks it again"
            self._engine.triage.keep_whole(failure, why, self._engine.seconds, releases)


def _is_alike(part: Outcome, whole: Outcome) -> bool:
    """A compiler that reads freed memory dies in one way or another, as that memory happens to lie."""
    both_crash = part.verdict == whole.verdict == "crash" and part.stage == whole.stage
    return both_crash or part.same_symptom(whole)


def _is_expressible(window: Outcome) -> bool:
    """`jax.lax` does not take all that StableHLO does, and a window that it cannot trace says nothing."""
    return not (window.verdict in ("error", "internal") and window.stage == "tracing")


def parts_of(outline: Outline) -> Iterator[Case]:
    """For a search near a program: its steps if they are few, and its windows."""
    graph = outline.steps.geometry
    assert isinstance(graph, Graph)
    if len(operations(graph.program)) <= 3 * _WINDOW_LENGTH:
        yield Case(Graph.of(variants.evaluable(graph.program, None), graph.mesh))
    yield from map(Case, windows(graph.program, graph.mesh, _WINDOW_LENGTH))
