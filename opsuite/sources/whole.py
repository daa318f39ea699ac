"""Checks one user's program on its own values, and says what that comes to."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.engine.engine import Engine
from opsuite.engine.summary import ProgramReport
from opsuite.ops.graph import variants
from opsuite.ops.graph.geometry import Graph
from opsuite.ops.graph.windows import operations, windows
from opsuite.protocol.requests import Check, Outline, Saving
from opsuite.protocol.target import Target, code_of
from opsuite.results.difference import Difference
from opsuite.results.inspection import Inspection, Profile
from opsuite.results.outcome import Outcome
from opsuite.sources.reduction import Reduction, Tried
from opsuite.triage.failure import Failure
from opsuite.workers.programs import on_its_values, patient

_WINDOW_LENGTH = 10
# Each worker of a program in Python runs its file, and may then hold its weights.
_WORKERS_OF_A_FILE = 4


class WholeCheck:
    def __init__(
        self,
        engine: Engine,
        program: Target,
        outline: Outline,
        domain: Domain,
        tried: Tried,
        saving: Saving | None = None,
    ):
        """With `saving` it is one side of a comparison, which asks only about its own values."""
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
                self._on_generated_data()
            if not (self._own.failed or self._saving):
                self._run_windows(say)
            self._conclude()
            if self.verdict and self._has_own_failure() and self.verdict.verdict != "unstable":
                self._engine.ledger.warn(f"{self.name} fails, and is now being reduced: {self.verdict.summary}")
            say("reducing what failed")
            while self._failures:
                self._engine.account_part(self._failures.pop())
            if self._has_own_failure():
                self._reduction.account(self._own, self._further)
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
            place=inspection.first_place or None,
            notes=tuple(filter(None, [inspection.doubt, *inspection.notes])),
        )

    @property
    def _reduction(self) -> Reduction:
        command = "diff" if self._saving else "run --whole"
        return Reduction(self._engine, self._target, self._outline, self._inspection, self._tried, command)

    @property
    def _outcome(self) -> Outcome:
        """Of the program as it stands. A small one's own values are among its fills."""
        outcome = self._further if self._further.failed else self._own
        faults = *self._inspection.faults, *self._inspection.further_faults
        return dataclasses.replace(outcome, wrong_operations=len(faults))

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
            why = f"the run ended before {Path(self.name).name} was reduced"
            self._reduction.keep_whole(self._outcome, self._inspection.first_place, why)

    def _on_its_values(self) -> None:
        if self._excluded:
            self._own = Outcome("skipped", f"the filters leave out {self._excluded}")
        elif disagreement := self._outline.disagreement:
            self._own = Outcome("internal", f"{self.name}: {disagreement}", f"{self.name} expects other values")
        else:
            outcome = on_its_values(self._engine.pool, self._target, self._outline, self._saving)
            self._inspection = outcome.inspection or self._inspection
            self._own = dataclasses.replace(outcome, inspection=None)

    def _on_generated_data(self) -> None:
        request = Check(self._outline.steps, target=self._target)
        self._further = self._engine.pool.check(patient(self._outline, request))
        if self._further.verdict == "internal":
            note = f"it was not checked on generated data too, since opsuite hit a bug there: {self._further.summary}"
            self._inspection = dataclasses.replace(self._inspection, notes=(*self._inspection.notes, note))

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
                    self._failures.append(self._reduction.failure(case, outcome, f"a window of {self.name}"))

        self._engine.pool.map(run, cases, _WORKERS_OF_A_FILE if self._code else None)

    def _verdict(self) -> Outcome:
        outcome = self._outcome
        if self._inspection.faults:  # It names the operation.
            outcome = dataclasses.replace(outcome, summary=self._own.summary)
        if outcome.failed and (place := self._inspection.first_place):
            return dataclasses.replace(outcome, summary=f"{place}: {outcome.summary}")
        if self._failures and not outcome.failed:
            first = self._failures[0].outcome
            return dataclasses.replace(first, summary=f"in a window on fresh data: {first.summary}")
        if not outcome.passed:
            return outcome
        if self._inspection.operations and not self._inspection.judged:
            return Outcome("skipped", "none of its operations could be checked")
        return dataclasses.replace(outcome, weak=bool(self._inspection.unchecked or self._inspection.doubt))

    def keep_change(self, difference: Difference, releases: tuple[str, ...]) -> None:
        """Of a program that is right on each of two releases, and differs between them."""
        outcome = Outcome("differs", difference.summary, f"differs between jax {' and '.join(releases)}")
        self._reduction.keep_whole(outcome, difference.place or "", "it differs between two releases", releases)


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
