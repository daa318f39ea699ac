"""Checks one user's program: as it stands, and in windows wherever that says too little."""

import collections
import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.engine.engine import Engine
from opsuite.engine.summary import ProgramReport
from opsuite.errors import CaseError
from opsuite.ops.graph import variants
from opsuite.ops.graph.geometry import Graph
from opsuite.ops.graph.windows import Excerpt, covered_by, operations, windows
from opsuite.program.enclosure import LOOSE
from opsuite.program.graph import Node
from opsuite.protocol.requests import Check, Outline
from opsuite.protocol.target import Target, code_of
from opsuite.results.outcome import Outcome
from opsuite.steps.opaque import Opaque
from opsuite.triage.failure import Failure
from opsuite.triage.triage import Ticket

# What stays loose in windows of one length is tried again in those of the next.
_LENGTHS = (10, 3, 1)
# Each worker of a program in Python runs its file, and may then hold its weights.
_WORKERS_OF_A_FILE = 4
# One fault may spoil hundreds of results. So many are examined at a time, until some fault is new.
_RESULTS_AT_A_TIME = 4
_OPERATIONS_A_TIMEOUT = 40


class WholeCheck:
    def __init__(
        self,
        engine: Engine,
        program: Target,
        outline: Outline,
        domain: Domain,
        tried: dict[tuple[Target | None, Case], Outcome],
    ):
        """`tried` has the windows that have run. The programs of one run share many."""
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
        self._all = operations(self._graph.program)
        self._whole: set[Node] = set()
        self._mostly: set[Node] = set()
        """Those behind a result that is tight only in most of its elements. They are tried in windows too."""
        self._on_given: set[Node] = set()
        self._in_windows: set[Node] = set()
        self._reasons: dict[Node, str] = {}
        self._width = 0.0
        self._windows: dict[Case, Outcome] = {}
        self._failures: list[Failure] = []
        """Of its windows, until triage has them."""

    @property
    def is_missed(self) -> bool:
        """Whether it was not judged in full, though the filters take it."""
        assert self.verdict
        if self._excluded:
            return False
        return not self.verdict.checked or self._checked < len(self._all) or self._is_far_off

    @property
    def _is_far_off(self) -> bool:
        """Windows on fresh data do not make up for given values that nothing bounds, and that are far from right."""
        tightness = self._outcome.tightness
        return bool(tightness and tightness.loose_on_given and (tightness.deviation or 0) > LOOSE)

    @property
    def _checked(self) -> int:
        return sum(node in self._whole or node in self._in_windows for node in self._all)

    def run(self, say: Callable[[str], None]) -> None:
        self._outcome = self._as_it_stands()
        self._cover(self._outcome)
        try:
            for length in _LENGTHS:
                self._run_windows(length, say)
            self._conclude()
            say("reducing what failed")
            # A window is far quicker to reduce than the program, and may hold the same fault.
            self._failures.sort(key=lambda failure: failure.case.plan.work, reverse=True)
            while self._failures:
                self._engine.account_part(self._failures.pop())
            if self._has_own_failure():
                self._account_own()
        except BaseException:
            self._keep_unexamined()
            raise

    def report(self) -> ProgramReport:
        assert self.verdict
        left = [node for node in self._all if node not in self._whole]
        unchecked = collections.Counter(self._reason(node) for node in left if node not in self._in_windows)
        on_given = sum(node in self._on_given for node in self._all)
        return ProgramReport(
            name=self.name,
            verdict=self.verdict.verdict,
            summary=self.verdict.summary,
            operations=len(self._all),
            checked_whole=len(self._all) - len(left),
            checked_in_windows=len(left) - unchecked.total(),
            windows=len(self._windows),
            unchecked=dict(unchecked.most_common()),
            width=self._width,
            has_values=self._outline.has_values,
            judged=on_given / len(self._all) if self._all else 1.0,
            deviation=self._outcome.tightness.deviation if self._outcome.tightness else None,
        )

    def _conclude(self) -> None:
        self._whole |= self._mostly - self._in_windows
        self.verdict = self._verdict()
        self._engine.count(self._case, self.verdict)

    def _has_own_failure(self) -> bool:
        return self._outcome.failed and not self._engine.is_recorded(self._case, self._outcome)

    def _keep_unexamined(self) -> None:
        """Where the run ends early."""
        if not self.verdict and (self._outcome.failed or self._failures):
            self._conclude()
        for failure in self._failures:
            if not self._engine.foresees(failure.case, failure.outcome):
                self._engine.triage.keep(failure, self._engine.seconds)
        if self._has_own_failure():
            self._keep_whole(self._case, f"the run ended before {Path(self.name).name} was reduced")

    def _as_it_stands(self) -> Outcome:
        if self._excluded:
            return Outcome("skipped", f"the filters leave out {self._excluded}")
        if disagreement := self._outline.disagreement:
            return Outcome("internal", f"{self.name}: {disagreement}", f"{self.name} expects other values")
        return self._run(self._outline.steps, self._target)

    def _run(self, case: Case, target: Target | None) -> Outcome:
        patience = 1 + len(self._all) / _OPERATIONS_A_TIMEOUT
        return self._engine.pool.check(Check(case, target=target, patience=patience, devices=self._outline.devices))

    def _cover(self, outcome: Outcome) -> None:
        program = self._graph.program
        tightness = outcome.tightness
        for position, result in enumerate(program.outputs):
            nodes = covered_by(program, result)
            if outcome.failed:
                self._whole |= nodes
            if not tightness or position in tightness.loose:
                continue
            if position in tightness.loose_in_part:
                self._mostly |= nodes
            else:
                self._whole |= nodes
            if self._outline.has_values and position not in tightness.loose_on_given:
                self._on_given |= nodes
        if tightness and (self._whole or self._mostly):
            self._width = tightness.width

    def _run_windows(self, length: int, say: Callable[[str], None]) -> None:
        failed = self._outcome.failed
        if self._excluded or self._outcome.verdict == "internal" or (failed and len(self._all) <= _LENGTHS[0]):
            return
        done = self._in_windows if failed else self._in_windows | self._whole
        wanted = {node for node in self._all if node not in done}
        by_case = collections.defaultdict(list)
        for window in windows(self._graph.program, self._graph.mesh, wanted, length):
            by_case[Case(window.graph)].append(window)
        numbers = itertools.count(1)

        def run(case: Case) -> None:
            say(f"window {next(numbers)} of {len(by_case)}, of up to {length} operations")
            if (self._code, case) not in self._tried:
                self._tried[self._code, case] = self._engine.verdict(Check(case, target=self._code, measure=True))
            outcome = self._tried[self._code, case]
            is_new = case not in self._windows
            self._windows[case] = outcome
            if is_new and _is_expressible(outcome):
                self._engine.observe(case, outcome)
                if outcome.failed:
                    self._failures.append(self._failure(case, outcome, f"a window of {self.name}"))

        self._engine.pool.map(run, by_case, _WORKERS_OF_A_FILE if self._code else None)
        for case, alike in by_case.items():
            for window in alike:
                self._take(window, self._windows[case])

    def _take(self, window: Excerpt, outcome: Outcome) -> None:
        reason = f"{outcome.verdict}: {outcome.symptom or outcome.summary}"
        if not _is_expressible(outcome):
            reason = f"not expressible in jax.lax: {outcome.symptom}"
        for position, nodes in enumerate(window.covers):
            if outcome.tightness and position not in outcome.tightness.loose:
                self._in_windows |= nodes
                self._width = max(self._width, outcome.tightness.width)
            elif outcome.failed and _is_expressible(outcome):
                self._in_windows |= nodes
            else:
                self._reasons |= dict.fromkeys(nodes, "no data gave a tight bound" if outcome.passed else reason)

    def _reason(self, node: Node) -> str:
        assert node.step
        if isinstance(node.step, Opaque):
            return node.step.reason
        return f"{node.step.kind} ({self._reasons.get(node, 'not run in a window')})"

    def _verdict(self) -> Outcome:
        if self._failures and not self._outcome.failed:
            first = self._failures[0].outcome
            return dataclasses.replace(first, summary=f"in a window on fresh data: {first.summary}")
        if not self._outcome.passed:
            return self._outcome
        if self._all and not self._checked:
            return Outcome("skipped", "none of its operations could be checked")
        return dataclasses.replace(self._outcome, weak=self._checked < len(self._all))

    def _account_own(self) -> None:
        """Each wrong result is a failure of its own, so that a known fault in one hides nothing in the next."""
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
                why = f"it fails only as {Path(self.name).name} stands, with values or a module too large to store"
                self._keep_whole(dataclasses.replace(self._outline.steps, label=self.name), why)
            elif ticket := self._engine.account_part(failure):
                tickets.append(ticket)

    def _reproduced(self, position: int | None) -> Failure | None:
        """A case that fails as the program did, in the result at `position` if it has several."""
        for case in dict.fromkeys(self._as_cases(position)):
            outcome = self._run(case, self._code)
            if outcome.same_symptom(self._outcome):
                return self._failure(case, outcome, self.name)
        return None

    def _as_cases(self, position: int | None) -> Iterator[Case]:
        """The plainest first: its steps, then those with their values, and last its module."""
        kept = self._outline.kept
        graphs = [case.geometry for case in (self._outline.steps, kept) if case and isinstance(case.geometry, Graph)]
        for alone in dict.fromkeys([position, None]):
            for graph in graphs:
                outputs = None if alone is None else [graph.program.outputs[alone]]
                with contextlib.suppress(CaseError):
                    yield Case(Graph.of(variants.evaluable(graph.program, outputs), graph.mesh))
        if kept and kept.geometry.module:
            yield kept

    def _failure(self, case: Case, outcome: Outcome, label: str) -> Failure:
        return Failure(dataclasses.replace(case, label=label), outcome, self._code, is_users=True)

    def _keep_whole(self, case: Case, why: str) -> None:
        if not self._engine.foresees(case, self._outcome):
            failure = self._failure(case, self._outcome, self.name)
            self._engine.triage.keep_whole(failure, f"{why}; `run --whole` checks it again", self._engine.seconds)


def _is_expressible(window: Outcome) -> bool:
    """`jax.lax` does not take all that StableHLO does, and a window that it cannot trace says nothing."""
    return not (window.verdict in ("error", "internal") and window.stage == "tracing")


def parts_of(outline: Outline) -> Iterator[Case]:
    """For a search near a program: its steps if they are few, and its windows."""
    graph = outline.steps.geometry
    assert isinstance(graph, Graph)
    wanted = set(operations(graph.program))
    if len(wanted) <= 3 * _LENGTHS[0]:
        yield Case(Graph.of(variants.evaluable(graph.program, None), graph.mesh))
    for window in windows(graph.program, graph.mesh, wanted, _LENGTHS[0]):
        yield Case(window.graph)
