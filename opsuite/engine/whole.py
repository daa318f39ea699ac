"""Checks users' programs whole: as they stand, and in windows wherever that says too little."""

import collections
import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import CaseError, InputError
from opsuite.ops.graph import variants
from opsuite.ops.graph.geometry import Graph
from opsuite.ops.graph.windows import Window, covered_by, operations, windows
from opsuite.program import records
from opsuite.program.graph import Node
from opsuite.protocol.requests import Outline
from opsuite.results.outcome import Outcome, Trace
from opsuite.steps.opaque import Opaque
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Worker

# What stays loose in windows of one length is tried again in those of the next.
_LENGTHS = (10, 3, 1)
_LOOSE = "no data gave a tight bound"
Failed = tuple[Case, Outcome]


@dataclasses.dataclass(frozen=True)
class Coverage:
    """How much of one program was checked, and how tightly. The counts are of operations."""

    name: str
    verdict: str
    summary: str
    operations: int
    checked_whole: int
    checked_in_windows: int
    """Only so: on fresh data, and not as the program stands."""
    windows: int
    unchecked: Mapping[str, int]
    width: float
    """Of the widest enclosure that counted, as a share of its result's size."""
    deviation: float | None
    """See `Tightness`."""


class WholeCheck:
    """One program on its way through: `run`, then rounds of windows."""

    def __init__(self, name: str, worker: Worker, domain: Domain):
        self.name, self.outline = name, worker.outline(name)
        self.case, graph = self.outline.steps, self.outline.steps.geometry
        assert isinstance(graph, Graph)
        self._graph, self._all = graph, operations(graph.program)
        self.failures: list[Failed] = []
        """Of its windows."""
        self._tried: dict[Graph, Outcome] = {}
        self._whole, self._in_windows, self._reasons, self._width = set[Node](), set[Node](), dict[Node, str](), 0.0
        self._excluded = dataclasses.replace(domain, devices=math.prod(graph.mesh)).excludes(self.case)
        self.outcome = (
            Outcome("skipped", f"the filters leave out {self._excluded}") if self._excluded else self._run(worker)
        )

    def _run(self, worker: Worker) -> Outcome:
        if disagreement := self.outline.disagreement:
            return Outcome("internal", f"{self.name}: {disagreement}", f"{self.name} expects other values")
        outcome = worker.run(self.case, program=self.name, measure=True, timeout_factor=1 + len(self._all) / 40)
        opaque = [node.step.reason for node in self._all if isinstance(node.step, Opaque)]
        # Such as a custom call that is another backend's. A module that XLA itself has spoilt is a fault all the same.
        if opaque and outcome.verdict == "error" and not re.search("RET_CHECK|hlo verifier", outcome.summary):
            return dataclasses.replace(outcome, verdict="unsupported", trace=Trace())
        program = self._graph.program
        for position, result in enumerate(program.outputs if outcome.tightness else ()):
            if outcome.tightness and position not in outcome.tightness.loose:
                self._whole |= covered_by(program, result)
                self._width = outcome.tightness.width
        for result in program.outputs if outcome.failed else ():
            self._whole |= covered_by(program, result)
        return outcome

    def windows(self, length: int) -> list[Window]:
        is_short = len(self._all) <= _LENGTHS[0]
        if self._excluded or self.outcome.verdict == "internal" or (self.outcome.failed and is_short):
            return []
        # In a long program that fails, a window may hold the fault, and is far quicker to reduce.
        done = self._in_windows | (set() if self.outcome.failed else self._whole)
        wanted = {node for node in self._all if node not in done}
        return list(windows(self._graph.program, self._graph.mesh, wanted, length))

    def take(self, window: Window, case: Case, outcome: Outcome) -> None:
        first = window.graph not in self._tried
        self._tried[window.graph] = outcome
        # `jax.lax` does not take all that StableHLO does.
        spelt = not (outcome.verdict in ("error", "internal") and outcome.stage == "tracing")
        if outcome.failed and spelt and first:
            self.failures.append((dataclasses.replace(case, label=f"a window of {self.name}"), outcome))
        reason = (
            _LOOSE
            if outcome.passed
            else f"{outcome.verdict if spelt else 'not expressible in jax.lax'}: {outcome.symptom or outcome.summary}"
        )
        for position, nodes in enumerate(window.covers):
            if (outcome.failed and spelt) or (outcome.tightness and position not in outcome.tightness.loose):
                self._in_windows |= nodes
                self._width = max(self._width, outcome.tightness.width if outcome.tightness else 0)
            else:
                self._reasons |= dict.fromkeys(nodes, reason)

    @property
    def verdict(self) -> Outcome:
        """Of the program as one case."""
        if self.failures and not self.outcome.failed:
            first = self.failures[0][1]
            return dataclasses.replace(first, summary=f"in a window on fresh data: {first.summary}")
        checked = sum(node in self._whole or node in self._in_windows for node in self._all)
        if self.outcome.passed and self._all and not checked:
            return Outcome("skipped", "none of its operations could be checked")
        return dataclasses.replace(self.outcome, weak=self.outcome.passed and checked < len(self._all))

    def verdicts(self) -> list[tuple[Case, Outcome]]:
        """Of all that ran: the program as it stands, and each window."""
        return [(self.outline.kept or self.case, self.outcome), *((Case(g), x) for g, x in self._tried.items())]

    def coverage(self) -> Coverage:
        def reason(node: Node) -> str:
            if isinstance(node.step, Opaque):
                return node.step.reason
            return f"{node.step and node.step.kind} ({self._reasons.get(node, 'not run in a window')})"

        left = [node for node in self._all if node not in self._whole]
        unchecked = collections.Counter(reason(node) for node in left if node not in self._in_windows)
        return Coverage(
            self.name,
            self.verdict.verdict,
            self.verdict.summary,
            len(self._all),
            len(self._all) - len(left),
            len(left) - unchecked.total(),
            len(self._tried),
            dict(unchecked.most_common()),
            self._width,
            self.outcome.tightness.deviation if self.outcome.tightness else None,
        )

    def as_cases(self) -> Iterator[Case]:
        """Cases that may show the program's own failure, the plainest first: its steps, their values, its module."""
        for case in filter(None, (self.outline.steps, self.outline.kept)):
            assert isinstance(graph := case.geometry, Graph)
            wrong = self.outcome.mismatch
            for outputs in ([graph.program.outputs[wrong.result]], None) if wrong else (None,):
                try:
                    steps = Graph.of(variants.evaluable(graph.program, outputs), graph.mesh)
                except CaseError:
                    continue
                yield Case(steps, label=self.name)
        if (kept := self.outline.kept) and kept.geometry.module:
            yield dataclasses.replace(kept, label=self.name)


def check_whole(
    pool: Pool, names: Sequence[str], domain: Domain, on_progress: Callable[[str], None]
) -> tuple[list[WholeCheck], list[InputError]]:
    """Also returns why some could not be read."""

    def start(worker: Worker, name: str) -> WholeCheck | InputError:
        on_progress(f"running {Path(name).name}")
        try:
            return WholeCheck(name, worker, domain)
        except InputError as error:
            return error

    started = pool.map(start, names)
    checks = [each for each in started if isinstance(each, WholeCheck)]
    outcomes: dict[Graph, Outcome] = {}
    for length in _LENGTHS:
        waiting = [(check, window) for check in checks for window in check.windows(length)]
        graphs, done = (
            [graph for graph in dict.fromkeys(w.graph for _, w in waiting) if graph not in outcomes],
            itertools.count(1),
        )

        def run(worker: Worker, graph: Graph) -> Outcome:
            on_progress(f"window {next(done)} of {len(graphs)}, of up to {length} operations")  # noqa: B023
            return worker.run(Case(graph), measure=True)

        outcomes.update(zip(graphs, pool.map(run, graphs)))
        for check, window in waiting:
            check.take(window, Case(window.graph), outcomes[window.graph])
    return checks, [each for each in started if isinstance(each, InputError)]


def parts_of(outline: Outline) -> Iterator[Case]:
    assert isinstance(graph := outline.steps.geometry, Graph)
    wanted = set(operations(graph.program))
    if len(wanted) <= 3 * _LENGTHS[0]:
        yield Case(Graph.of(variants.evaluable(graph.program, None), graph.mesh))
    yield from (Case(window.graph) for window in windows(graph.program, graph.mesh, wanted, _LENGTHS[0]))


def unchecked_in(coverages: Iterable[Coverage]) -> records.Json:
    """What `--json` adds."""
    coverages = list(coverages)
    total = sum((collections.Counter(each.unchecked) for each in coverages), collections.Counter[str]())
    return {"unchecked": dict(total.most_common()), "programs": [records.encode(c, whole=True) for c in coverages]}
