"""What surrounds any command that runs cases: the pool, progress, signals, the record and the last words."""

import argparse
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence

from opsuite.cases.case import Case
from opsuite.cli.record import Record
from opsuite.cli.signals import on_interrupt
from opsuite.database.files import write_json
from opsuite.database.finding import Finding
from opsuite.database.history import Reach, Run
from opsuite.errors import CannotRun, InputError
from opsuite.program.records import Json, encode
from opsuite.report import terminal
from opsuite.report.findings import findings_of
from opsuite.runner.outcome import Outcome
from opsuite.runner.pool import Pool
from opsuite.session import baseline
from opsuite.session.counts import Summary
from opsuite.session.setup import database_from, expected_failures
from opsuite.triage.bug_report import title
from opsuite.triage.ledger import Ledger


class Running:
    """It closes `pool`."""

    def __init__(
        self,
        args: argparse.Namespace,
        pool: Pool,
        recorded: baseline.Baseline | None = None,
        verdicts: dict[Case, Outcome] | None = None,
    ):
        """`verdicts` is given each case's outcome."""
        self._args, self.pool, self.baseline, self._verdicts = args, pool, recorded, verdicts
        self.expected = expected_failures(args)
        self.stopped_by: CannotRun | InputError | None = None
        self._record: Record | None = None

    def __enter__(self) -> "Running":
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.pool)
            self._database, self.progress = database_from(self._args), stack.enter_context(terminal.Progress())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @functools.cached_property
    def ledger(self) -> Ledger:
        return Ledger(self._database, self.pool.info.environment, self.progress.say)

    def watch(self, status: Callable[[], str], interrupt: Callable[[], None]) -> None:
        """Just before the first case."""
        if path := getattr(self._args, "record", None):
            self._record = self._stack.enter_context(contextlib.closing(Record(path, self.progress.say)))
        self.progress.status = status
        self._stack.enter_context(on_interrupt(interrupt))

    def on_verdict(self, case: Case, outcome: Outcome) -> None:
        self.expected.add(case, outcome)
        if self._verdicts is not None:
            self._verdicts[case] = outcome
        if self._record:
            self._record.add(baseline.line(case, outcome))
        if self.baseline:
            self.baseline.add(case, outcome)

    def announce(self, finding: Finding) -> None:
        word = "known" if self.ledger.is_known(finding) else "found"
        self.progress.say(f"{word} {finding.id} {finding.outcome.verdict}: {title(finding)}")

    def stale_rules(self, summary: Summary) -> list[str]:
        """A line for each rule that excused nothing, though it had its chance."""
        had_all = summary.scorecard and summary.cases == summary.scorecard.of
        unused = (use for use in self.expected.uses() if not use.failures and (use.others or had_all))
        return [
            f"{self._args.xfail}:{use.line}: this rule no longer matches a failure; "
            f"{terminal.plural(use.others, 'case')} met it ({use.reason[:80]})"
            for use in unused
        ]

    def finish(self, summary: Summary, notes: list[str], more: Json, last_words: Sequence[str] = ()) -> int:
        """`notes` and `last_words` go into the text, around the findings, and `more` into the JSON."""
        ledger, recorded = self.ledger, self.baseline
        if summary.cases:
            ledger.write(lambda: ledger.database.add_run(_run_of(summary)))
        lines = [*terminal.summary(summary), *(f"  {note}" for note in notes), *findings_of(ledger, self._args)]
        result = summary.to_json() | {"findings": ledger.described()} | more
        new = [tally for tally in ledger.tallies.values() if not ledger.is_known(tally.finding)]
        lines += last_words
        if self._args.xfail:
            result["xfail"] = [encode(use, whole=True) for use in self.expected.uses()]
            lines += [f"\n{self._args.xfail} expects {terminal.plural(self.expected.excused, 'failure')} of this run."]
            lines += self.stale_rules(summary)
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
            write_json(self._args.json, result)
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
