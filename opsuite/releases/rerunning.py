"""Runs what a finding stands for on another release: its case, or the user's whole program."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from opsuite.database.finding import Finding
from opsuite.differences.comparison import Comparison
from opsuite.differences.side import SUFFIX, Saved
from opsuite.errors import CannotRun
from opsuite.protocol.requests import ReadProgram, Saving
from opsuite.protocol.settings import Settings
from opsuite.releases import environments
from opsuite.results.outcome import Outcome
from opsuite.triage.trials import rerun
from opsuite.workers.pool import WorkerPool
from opsuite.workers.programs import limits_for, on_its_values

Rerun = Callable[[WorkerPool], Outcome]


def needs_its_file(finding: Finding) -> bool:
    return finding.needs_its_program and bool(finding.target)


def pool_on(release: str, finding: Finding, settings: Settings) -> WorkerPool:
    python = environments.python_for(release, "cpu" if settings.lower_only else settings.backend)
    if needs_its_file(finding):
        settings = dataclasses.replace(limits_for(settings), target=None)
    return WorkerPool(dataclasses.replace(settings, python=python))


@contextlib.contextmanager
def rerunner(finding: Finding, settings: Settings) -> Iterator[Rerun]:
    """A program that differs between two releases is held against its run on the older one."""

    def whole(pool: WorkerPool, saving: Saving | None = None) -> Outcome:
        assert settings.target
        program = dataclasses.replace(settings.target, whole=True)
        return on_its_values(pool, program, pool.ask(ReadProgram(target=program)), saving)

    def compared(pool: WorkerPool) -> Outcome:
        latest.unlink(missing_ok=True)
        outcome = whole(pool, Saving(str(latest), str(older), is_same_program=True))
        if not latest.exists():
            return outcome
        difference = Comparison(Saved(str(older)), Saved(str(latest))).difference()
        if difference.verdict is None:
            return Outcome("skipped", difference.summary)
        return Outcome("differs" if difference.verdict == "differs" else "pass", difference.summary)

    if not needs_its_file(finding):
        yield lambda pool: rerun(pool, finding, settings.target)
    elif not finding.between:
        yield whole
    else:
        with tempfile.TemporaryDirectory(prefix="opsuite-") as folder:
            older = Path(folder, f"older{SUFFIX}")
            latest = Path(folder, f"latest{SUFFIX}")
            with pool_on(finding.between[0], finding, settings) as pool:
                outcome = whole(pool, Saving(str(older)))
            if not older.exists():
                raise CannotRun(f"it gives no results on jax {finding.between[0]}: {outcome.summary}")
            yield compared
