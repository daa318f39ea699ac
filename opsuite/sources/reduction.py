"""Hands triage what is wrong in one user's program, as small as it can be cut."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.module_text import is_donating
from opsuite.engine.engine import Engine
from opsuite.errors import CaseError
from opsuite.ops.graph import variants
from opsuite.ops.graph.geometry import Graph
from opsuite.protocol.requests import Check, Outline, ReadModule
from opsuite.protocol.target import Target, code_of
from opsuite.results.inspection import Inspection, StepFault
from opsuite.results.outcome import WRONG_VALUES, Outcome
from opsuite.triage.failure import Failure
from opsuite.workers.programs import patient

Tried = dict[tuple[Target | None, Case], Outcome]
"""The parts that have run. The programs of one run share many."""

# One fault may spoil hundreds of results. So many are examined at a time, until some fault is new.
_RESULTS_AT_A_TIME = 4


@dataclasses.dataclass
class Reduction:
    engine: Engine
    program: Target
    outline: Outline
    inspection: Inspection
    tried: Tried
    command: str
    """The one that checks the program again."""

    def account(self, own: Outcome, further: Outcome) -> None:
        """For its outcomes on its own values and on opsuite's data."""
        if own.verdict == "unstable":
            self.keep_whole(own, self.inspection.place, "its own arithmetic is at fault, on its own values")
            if further.failed:
                self._account_results(further, [])
            return
        outcome = further if further.failed else own
        faults = self.inspection.faults
        left = [fault for fault in faults if not self._account_alone(fault)]
        if len(left) < len(faults):  # A larger part would fail through the others, whatever became of these.
            self._keep_operations(left)
            left = []
        if left or further.failed or not faults:
            self._account_results(outcome, left)
        # These most likely have the same causes, which is worth finding out once those are excused.
        for fault in self.inspection.further_faults:
            if not self._has_found_new() and not self._account_alone(fault):
                self._keep_operations([fault])

    def failure(self, case: Case, outcome: Outcome, label: str, place: str = "") -> Failure:
        case = dataclasses.replace(case, label=label)
        return Failure(case, outcome, code_of(self.program), is_users=True, place=place)

    def keep_whole(self, outcome: Outcome, place: str, why: str, releases: tuple[str, ...] = ()) -> None:
        """Its line is part of its symptom, so that accepting it excuses no other line."""
        if line := place.partition(", ")[0]:
            outcome = dataclasses.replace(outcome, symptom=f"{outcome.symptom} at {line}")
        failure = self.failure(self.outline.steps, outcome, self.program.shown, place)
        if not self._is_foreseen(failure, line):
            why = f"{why}; `{self.command}` checks it again"
            self.engine.triage.keep_whole(failure, why, self.engine.seconds, releases)

    def _is_foreseen(self, failure: Failure, line: str) -> bool:
        """A whole program meets the `where` of most rules, so a rule for wrong values must name the line as well."""
        xfail = self.engine.xfail
        rule = xfail.rule_for(failure.case, failure.outcome) if xfail else None
        if rule and failure.outcome.verdict == "wrong":
            return bool(line) and line in rule.symptom
        return self.engine.foresees(failure.case, failure.outcome)

    def _has_found_new(self) -> bool:
        self.engine.triage.settle()
        return self.engine.triage.has_new

    def _run(self, case: Case) -> Outcome:
        code = code_of(self.program)
        if (code, case) not in self.tried:
            self.tried[code, case] = self.engine.pool.check(patient(self.outline, Check(case, target=code)))
        return self.tried[code, case]

    def _account_alone(self, fault: StepFault) -> bool:
        """Returns whether the operation fails by itself."""
        for case in fault.cases:
            outcome = self._run(case)
            if outcome.symptom == WRONG_VALUES:
                self.engine.account_part(self.failure(case, outcome, self.program.shown, fault.place))
                return True
        return False

    def _account_results(self, outcome: Outcome, faults: Sequence[StepFault]) -> None:
        """Each wrong result is a failure of its own, so that a known fault in one hides nothing in the next."""
        place = faults[0].place if faults else self.inspection.place
        program = self._graph.program
        positions = sorted(outcome.wrong_results, key=lambda i: len(program.needed([program.outputs[i]])))
        accounted: set[Case | None] = set()
        wanted: list[int | None] = [*positions] or [None]
        for position in wanted:
            if len(accounted) >= _RESULTS_AT_A_TIME and self._has_found_new():
                return
            case = next((case for case in self._cases(outcome, position) if _is_alike(self._run(case), outcome)), None)
            if case in accounted:
                continue
            accounted.add(case)
            if case:
                self.engine.account_part(self.failure(case, self._run(case), self.program.shown, place))
            elif faults:
                self._keep_operations(faults)
            else:
                self.keep_whole(outcome, place, self._why_unreduced)

    def _keep_operations(self, faults: Sequence[StepFault]) -> None:
        for fault in faults:
            self.keep_whole(Outcome.of_wrong_values(fault.summary, fault.mismatch), fault.place, self._why_unreduced)

    @property
    def _why_unreduced(self) -> str:
        return f"it fails only as {Path(self.program.shown).name} stands, and no part of it that can be stored does"

    @property
    def _graph(self) -> Graph:
        assert isinstance(self.outline.steps.geometry, Graph)
        return self.outline.steps.geometry

    def _cases(self, outcome: Outcome, position: int | None) -> Iterator[Case]:
        """The plainest first: what lies around the place, its steps, those with their values, and last its module."""
        inspection = self.inspection
        if not inspection.is_small:
            yield from inspection.neighbourhoods
        kept = self.outline.kept
        if not kept and outcome.verdict == "wrong" and not inspection.is_small:
            # A worst case would say nothing of so large a program, and take long. It does tell of a result that a
            # donation has spoilt, which no operation is to blame for.
            if not inspection.first_place and (module := self._module) and is_donating(module.geometry.module):
                yield module
            return
        graphs = [case.geometry for case in (self.outline.steps, kept) if case and isinstance(case.geometry, Graph)]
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
        return self.engine.pool.ask(ReadModule(target=self.program))


def _is_alike(part: Outcome, whole: Outcome) -> bool:
    """A compiler that reads freed memory dies in one way or another, as that memory happens to lie."""
    both_crash = part.verdict == whole.verdict == "crash" and part.stage == whole.stage
    return both_crash or part.same_symptom(whole)
