"""What surrounds the engine on the command line: progress, signals, the record and the last words."""

import contextlib
import dataclasses
import functools
import json
import math
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opsuite import exits
from opsuite.cases.case import Case
from opsuite.cli.record import Record
from opsuite.database.files import write_output
from opsuite.database.finding import Finding
from opsuite.database.history import Reach, Run
from opsuite.engine.engine import Engine, Source
from opsuite.engine.setup import database_from, expected_failures, pool_from
from opsuite.engine.status import conclusion
from opsuite.engine.summary import Summary
from opsuite.errors import printable
from opsuite.expected import baseline
from opsuite.options import SharedOptions
from opsuite.protocol.settings import Settings
from opsuite.report import terminal
from opsuite.report.summary import lines_of
from opsuite.results.outcome import OVER_BUDGET, Outcome
from opsuite.triage.bug_report import title
from opsuite.triage.ledger import Ledger


def run(
    source: Source[Any],
    shared: SharedOptions,
    settings: Settings | None = None,
    recorded: baseline.Baseline | None = None,
    record: str | None = None,
) -> Summary:
    """`record` names a file for every verdict."""
    started = time.monotonic()
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(pool_from(shared, settings))
        progress = stack.enter_context(terminal.Progress())
        ledger = Ledger(database_from(shared), pool.info.environment, progress.say)
        engine = Engine(pool, ledger, shared.shrink_time, expected_failures(shared), recorded, started=started)
        engine.triage.announce = functools.partial(_announce, engine, progress)
        file = stack.enter_context(contextlib.closing(Record(record, progress.say))) if record else None
        if file:
            engine.on_verdict = functools.partial(_record, file)
        source.say = progress.print
        progress.status = functools.partial(_status, engine, source, started)
        stack.enter_context(_interrupting(engine))
        summary = engine.run(source)
    if summary.cases and source.covers:
        ledger.write(lambda: ledger.database.add_run(_run_of(summary)))
    unwritten = (str(file.error),) if file and file.error else ()
    return dataclasses.replace(summary, hindrances=(*summary.hindrances, *unwritten), unsaved=ledger.unsaved)


def finish(
    summary: Summary, shared: SharedOptions, outputs: Mapping[str, str] = {}, last_words: Sequence[str] = ()
) -> int:
    """Writes the JSON and any other `outputs`, by their paths. Prints the summary, and returns the exit status."""
    if shared.json:
        outputs = {**outputs, shared.json: json.dumps(summary.to_json(), indent=1) + "\n"}
    for path, text in outputs.items():
        try:
            write_output(path, text)
        except OSError as error:
            summary = dataclasses.replace(summary, hindrances=(*summary.hindrances, str(error)))
    print(printable("\n".join([*lines_of(summary, database_from(shared), shared), *last_words])), flush=True)
    end = conclusion(summary)
    return exits.stop(end.status, end.reason)


@contextlib.contextmanager
def _interrupting(engine: Engine) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the run, which still reports what it has done."""
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: engine.interrupt()))
        yield


def _status(engine: Engine, source: Source[Any], started: float) -> str:
    done = engine.counts.cases
    parts = [terminal.duration(time.monotonic() - started)]
    if source.total:
        left = terminal.remaining(started, done, source.total)
        parts.append(f"{done:,} of {terminal.plural(source.total, source.noun)}{left}")
    else:
        parts.append(terminal.plural(done, source.noun))
    if engine.searching and source.seconds < math.inf:
        parts.append(f"{terminal.duration(max(0, source.seconds - engine.seconds))} of searching left")
    if engine.searching:
        parts.append(source.doing or f"{done / engine.seconds:.1f}/s")
        for stage in [worker.stage for worker in engine.pool.workers if worker.stage.doing][:1]:
            left = "" if stage.seconds_left is None else f", about {terminal.duration(stage.seconds_left)} left"
            parts.append(f"{stage.doing}{left}")
    if waiting := len(engine.triage.pending):
        parts.append(f"examining {terminal.plural(waiting, 'failure')}")
    verdicts = terminal.verdicts(engine.counts.verdicts) or "no verdict yet"
    return f"{', '.join(parts)}: {verdicts}; {terminal.plural(len(engine.ledger.tallies), 'finding')}"


def _announce(engine: Engine, progress: terminal.Progress, finding: Finding) -> None:
    word = "known" if engine.triage.is_excused(finding) else "found"
    progress.say(f"{word} {finding.id} {finding.outcome.verdict}: {title(finding)}")


def _record(file: Record, case: Case, outcome: Outcome) -> None:
    if outcome != OVER_BUDGET:  # Under `--baseline` it would run, and might fail as it always did.
        file.add(baseline.line(case, outcome))


def _run_of(summary: Summary) -> Run:
    """The database keeps the count of pairs, and not their long lists."""
    pairs = summary.coverage.pairs and Reach(summary.coverage.pairs.total, summary.coverage.pairs.checked)
    coverage = dataclasses.replace(summary.coverage, pairs=pairs)
    return Run(
        environment=summary.environment,
        coverage=coverage,
        scorecard=summary.scorecard,
        accuracy=summary.accuracy or (),
        profiles=summary.profiles,
    )
