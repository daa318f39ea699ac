"""The cases of findings: those of a database, and those of the catalogue."""

import dataclasses
from collections.abc import Iterator, Sequence

from opsuite.database.finding import Finding
from opsuite.engine.engine import Engine, Source
from opsuite.engine.summary import Summary
from opsuite.triage.replay import BACK_AGAIN, NOT_CHECKED, STILL_FAILING, Presence, Replayed, presence, replay
from opsuite.triage.trials import rerun


class _Stored(Source[Finding]):
    """A case that once failed and now passes on the same data has been judged, however weak its pass."""

    noun = "finding"
    covers = False

    def __init__(self, findings: Sequence[Finding]):
        self.findings = findings
        self.total = len(findings)

    def items(self, engine: Engine) -> Iterator[Finding]:
        return iter(self.findings)


class Findings(_Stored):
    def __init__(self, findings: Sequence[Finding] = (), are_named: bool = False):
        super().__init__(findings)
        self._are_named = are_named
        self._results: dict[str, Replayed] = {}

    def check(self, engine: Engine, item: Finding) -> None:
        result = self.replayed(engine, item)
        status = f"{result.status} (known)" if result.known else result.status
        detail = f"\n  {result.detail}" if result.detail else ""
        self.say(f"{item.id} {status}: {item.case.name}{detail}")

    def replayed(self, engine: Engine, finding: Finding) -> Replayed:
        result = replay(engine.pool, finding, engine.ledger)
        if result.outcome:
            case = result.case or finding.case
            engine.count(case, dataclasses.replace(result.outcome, weak=False))
            if engine.foresees(case, result.outcome):
                result = dataclasses.replace(result, known=True)
        self._results[finding.id] = result
        return result

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        statuses = {finding.id: NOT_CHECKED for finding in self.findings}
        statuses |= {id: result.status for id, result in self._results.items()}
        failing = [
            dataclasses.replace(engine.seen(result.as_it_is_now, result.known), status=result.status)
            for result in self._results.values()
            if result.status in (STILL_FAILING, BACK_AGAIN)
        ]
        summary = dataclasses.replace(summary, findings=(*summary.findings, *failing), replayed=statuses)
        if self._are_named:
            return dataclasses.replace(summary, missed=tuple(id for id in statuses if statuses[id] == NOT_CHECKED))
        problems = engine.ledger.database.problems
        damaged = (f"could not read {', '.join(map(str, problems))}",) if problems else ()
        unreadable = {str(path): problem for path, problem in problems.items()}
        return dataclasses.replace(summary, bad_input=(*summary.bad_input, *damaged), unreadable=unreadable)


class Entries(_Stored):
    """Only the smallest case of each is run, in a fresh process, wherever the fault was found."""

    def __init__(self, entries: Sequence[Finding], are_named: bool = False):
        super().__init__(entries)
        self._are_named = are_named
        self._statuses: dict[str, Presence] = {}

    def check(self, engine: Engine, item: Finding) -> None:
        item = item.on(engine.ledger.environment.backend)
        outcome = rerun(engine.pool, item, engine.pool.settings.target)
        engine.count(item.case, dataclasses.replace(outcome, weak=False, idle=False))
        status = self._statuses[item.id] = presence(item, outcome)
        assert item.known
        detail = item.known.note if status in ("has", "lacks") else f"{outcome.verdict}: {outcome.summary}"
        width = max(len(entry.id) for entry in self.findings)
        self.say(f"{status:<15} {item.id:<{width}} {detail}"[:200])

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        missed = [id for id, status in self._statuses.items() if status == "cannot run" and self._are_named]
        return dataclasses.replace(summary, entries=dict(sorted(self._statuses.items())), missed=tuple(missed))
