"""What surrounds any command that runs cases: the pool, progress, signals, the record and the last words."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.cli.record import Record
from opsuite.cli.signals import on_interrupt
from opsuite.database.files import write_json
from opsuite.database.finding import Finding
from opsuite.database.history import Reach, Run
from opsuite.engine.counts import Summary
from opsuite.engine.session import Session
from opsuite.engine.setup import database_from, expected_failures
from opsuite.errors import CannotRun, InputError
from opsuite.expected import baseline
from opsuite.options import SharedOptions
from opsuite.program.records import Json, encode
from opsuite.report import terminal
from opsuite.report.findings import findings_of
from opsuite.results.outcome import OVER_BUDGET, Outcome
from opsuite.search.steering import Steering
from opsuite.triage.bug_report import title
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import Pool


class Running:
    """It closes `pool`."""

    def __init__(
        self,
        shared: SharedOptions,
        pool: Pool,
        recorded: baseline.Baseline | None = None,
        verdicts: dict[Case, Outcome] | None = None,
        record: str | None = None,
    ):
        """`verdicts` is given each case's outcome, and so is the file `record`."""
        self._record_path = record
        self._shared, self.pool, self.baseline, self._verdicts = shared, pool, recorded, verdicts
        self.expected, self.ran_all_expected = expected_failures(shared), False
        self.stopped_by: CannotRun | InputError | None = None
        self._record: Record | None = None

    def __enter__(self) -> "Running":
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.pool)
            self._database, self.progress = database_from(self._shared), stack.enter_context(terminal.Progress())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @functools.cached_property
    def ledger(self) -> Ledger:
        return Ledger(self._database, self.pool.info.environment, self.progress.say)

    def session(
        self,
        started: float,
        cases: Iterator[Case],
        total: int | None,
        seconds: float | None = None,
        steering: Steering | None = None,
        memory_budget: float = 0,
    ) -> Session:
        """`total` is the number of cases, where that is known."""
        session = Session(
            self.pool,
            self.ledger,
            self._shared.shrink_time,
            started,
            steering,
            self.announce,
            self.on_verdict,
            self.baseline,
            self.expected,
            memory_budget,
        )

        def status() -> str:
            done, waiting = session.counts.cases, len(session.triage.pending)
            rate = f"{done / max(session.seconds, 1e-9):.1f}/s"
            doing = rate if session.searching else f"examining {terminal.plural(waiting, 'failure')}"
            found = terminal.plural(len(session.ledger.tallies), "finding")
            verdicts = terminal.verdicts(session.counts.verdicts) or "no verdict yet"
            left = terminal.remaining(started, done, total or 0)
            if seconds:
                left = f", {terminal.duration(max(0, seconds - session.seconds))} of searching left"
            elapsed = terminal.duration(time.monotonic() - started)
            return f"{elapsed}{left}, {terminal.plural(done, 'case')}, {doing}: {verdicts}; {found}"

        self.watch(status, session.interrupt)
        session.run(cases, seconds)
        self.stopped_by = session.stopped_by
        return session

    def watch(self, status: Callable[[], str], interrupt: Callable[[], None]) -> None:
        """Just before the first case."""
        if path := self._record_path:
            self._record = self._stack.enter_context(contextlib.closing(Record(path, self.progress.say)))
        self.progress.status = status
        self._stack.enter_context(on_interrupt(interrupt))

    def on_verdict(self, case: Case, outcome: Outcome) -> None:
        self.expected.add(case, outcome)
        if self._verdicts is not None:
            self._verdicts[case] = outcome
        if self._record and outcome != OVER_BUDGET:  # Under `--baseline` it would run, and might fail as it always did.
            self._record.add(baseline.line(case, outcome))
        if self.baseline:
            self.baseline.add(case, outcome)

    def announce(self, finding: Finding) -> None:
        word = "known" if self.ledger.is_known(finding) else "found"
        self.progress.say(f"{word} {finding.id} {finding.outcome.verdict}: {title(finding)}")

    def stale_rules(self) -> list[str]:
        """A line for each rule that excused nothing. Only a run of all that the rules describe shows it to be stale."""
        lines = []
        for use in self.expected.uses():
            if not use.failures and (use.others or self.ran_all_expected):
                said = "no longer matches a failure" if self.ran_all_expected else "matched no failure in this part"
                met = terminal.plural(use.others, "case")
                lines.append(f"{self._shared.xfail}:{use.line}: this rule {said}; {met} met it ({use.reason[:80]})")
        return lines

    def finish(self, summary: Summary, notes: list[str], more: Json, last_words: Sequence[str] = ()) -> int:
        """`notes` and `last_words` go into the text, around the findings, and `more` into the JSON."""
        ledger, recorded = self.ledger, self.baseline
        if summary.cases:
            ledger.write(lambda: ledger.database.add_run(_run_of(summary)))
        lines = [*terminal.summary(summary), *(f"  {note}" for note in notes), *findings_of(ledger, self._shared)]
        result = summary.to_json() | {"findings": ledger.described()} | more
        new = [tally for tally in ledger.tallies.values() if not ledger.is_known(tally.finding)]
        lines += last_words
        if self._shared.xfail:
            result["xfail"] = [encode(use, whole=True) for use in self.expected.uses()]
            lines += [
                f"\n{self._shared.xfail} expects {terminal.plural(self.expected.excused, 'failure')} of this run."
            ]
            lines += self.stale_rules()
        if recorded:
            result |= {"regressions": list(map(encode, recorded.regressions)), "improved": len(recorded.improved)}
            result["improvements"] = [{"name": case.name, "case": case.to_json()} for case in recorded.improved]
            lines.append(
                f"\nSince the baseline: {len(recorded.regressions)} got worse, {len(recorded.improved)} now pass, "
                f"{recorded.unchanged} fail as before."
            )
            lines += [f"  {r.verdict}: {r.name}: {r.summary}" for r in recorded.regressions[:20]]
            lines += [f"  now passes: {case.name}" for case in recorded.improved[:20]]
        if summary.interrupted:
            lines.append(
                "Interrupted. What was found is kept; `opsuite explain ID` shrinks a finding that is not shrunk yet."
            )
        if ledger.unsaved:
            lines.append(f"Not all of this was saved: {ledger.unsaved}. --outputs DIR names another place.")
        try:
            write_json(self._shared.json, result)
        finally:
            print(terminal.printable("\n".join(lines)))
        if self.stopped_by:
            raise self.stopped_by
        if self._record and self._record.error:
            raise self._record.error
        # What already failed in the baseline is no news.
        if recorded.regressions if recorded else new:
            return 1
        if summary.internal or not summary.checked:
            raise CannotRun(
                "it hit a bug of its own; please report the above" if summary.internal else "no case was checked"
            )
        return 0


def _run_of(summary: Summary) -> Run:
    """The database keeps the count of pairs, and not their long lists."""
    pairs = summary.coverage.pairs and Reach(summary.coverage.pairs.total, summary.coverage.pairs.checked)
    coverage = dataclasses.replace(summary.coverage, pairs=pairs)
    return Run(environment=summary.environment, coverage=coverage, scorecard=summary.scorecard)
