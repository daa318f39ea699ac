"""A session over users' whole programs."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.engine.counts import Counts
from opsuite.engine.whole import Coverage, Failed, WholeCheck, check_whole
from opsuite.errors import InputError
from opsuite.formats.xla import dump
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.triage.identity import Failure
from opsuite.triage.ledger import Ledger
from opsuite.triage.triage import Triage
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Cancelled, Worker

_BATCH = 32
# Each worker of a program in Python runs its file, and may then hold its weights.
_LANES_OF_A_FILE = 4
_MODULES = (".mlir", ".stablehlo", ".hlo")


def programs_in(names: Sequence[str]) -> list[str]:
    """A folder stands for the modules in it. A Python file counts only where it is named itself."""
    found: list[str] = []
    for name in names:
        if not (path := Path(name)).is_dir():
            if not path.is_file():
                raise InputError(f"{name} is no file; --whole takes StableHLO, HLO and Python files, and folders")
            found.append(name)
            continue
        before, files = len(found), sorted(file for file in path.rglob("[!.]*") if file.is_file())
        for folder in dict.fromkeys(file.parent for file in files):
            inside = [file for file in files if file.parent == folder]
            firsts = dump.first_stages(file.name for file in inside)
            own = (f for f in inside if not any(map(dump.is_part, f.relative_to(path).parts)) and f.suffix in _MODULES)
            found += map(str, sorted([*own, *(file for file in inside if file.name in firsts)]))
        if len(found) == before:
            raise InputError(
                f"{name} holds no module: no file of an XLA dump, and none that ends in {', '.join(_MODULES)}"
            )
    return list(dict.fromkeys(found))


@dataclasses.dataclass
class Programs:
    """`pool` has no target. A program in Python gets a pool of its own, whose target it is."""

    pool: Pool
    ledger: Ledger
    shrink_seconds: float
    announce: Callable[[Finding], None] = lambda _: None
    on_verdict: Callable[[Case, Outcome], None] = lambda *_: None
    domain: Domain = dataclasses.field(default_factory=Domain)
    """A program outside it is skipped."""

    def __post_init__(self) -> None:
        self.counts, self.coverages, self.doing = Counts(), list[Coverage](), "starting"
        self.interrupted, self.seconds = False, 0.0
        self.unread: list[InputError] = []
        """A file that cannot be read does not keep the others from running."""
        self._pools = [self.pool]

    def interrupt(self) -> None:
        self.interrupted = True
        for pool in self._pools:
            pool.cancel()

    def run(self, names: Sequence[str]) -> None:
        with contextlib.suppress(Cancelled):
            for in_python, group in itertools.groupby(names, lambda name: name.endswith((".py", ".pickle"))):
                waiting = list(group)
                for start in range(0, len(waiting), size := 1 if in_python else _BATCH):
                    self._batch(waiting[start : start + size], in_python)

    def _batch(self, names: list[str], in_python: bool) -> None:
        started, settings = time.monotonic(), self.pool.settings
        with contextlib.ExitStack() as stack:
            pool = self.pool
            if in_python:
                _free(pool)
                own = dataclasses.replace(settings, target=names[0], workers=min(settings.lanes, _LANES_OF_A_FILE))
                self._pools = [self.pool, pool := stack.enter_context(Pool(own))]
            checks, unread = check_whole(pool, names, self.domain, lambda doing: setattr(self, "doing", doing))
            self.unread += unread
            self.seconds += time.monotonic() - started
            for check in checks:
                self.counts.add(check.case, check.verdict)
                self.coverages.append(check.coverage())
                for case, outcome in check.verdicts():
                    self.on_verdict(case, outcome)
            self.doing = "reducing what failed"
            self._examine(
                pool, [failed for check in checks for failed in (*check.failures, *self._own_failure(pool, check))]
            )

    def _own_failure(self, pool: Pool, check: WholeCheck) -> list[Failed]:
        """A case that fails as the program did. Where there is none, the finding is stored as it is."""
        if not check.outcome.failed:
            return []
        for case in dict.fromkeys(check.as_cases()):
            if (outcome := _run(pool, case)).same_symptom(check.outcome):
                return [(case, outcome)]
        name = Path(check.name).name
        whole = (
            f"it fails only as {name} stands, with values or a module too large to store; `run --whole` checks it again"
        )
        finding = Finding.first_seen(check.case, check.outcome, self.ledger.environment.backend, None)
        finding = self.ledger.store(dataclasses.replace(finding, whole=whole))
        self.ledger.count(finding, check.case, self.seconds)
        return []

    def _examine(self, pool: Pool, failures: list[Failed]) -> None:
        """What fails without the program's file too is JAX's, and then replays without it."""
        if pool is not self.pool and failures:
            _free(pool)
            alike = self.pool.map(lambda worker, failed: worker.run(failed[0]).same_symptom(failed[1]), failures)
            self._examine(self.pool, list(itertools.compress(failures, alike)))
            failures = [failed for failed, same in zip(failures, alike) if not same]
            _free(self.pool)
        if failures:
            triage, target = Triage(pool, self.ledger, self.shrink_seconds, self.announce), pool.settings.target_label
            try:
                pool.map(lambda worker, failed: triage.note(worker, Failure(*failed, target), self.seconds), failures)
                triage.settle()
            finally:
                triage.set_aside()


def _run(pool: Pool, case: Case) -> Outcome:
    def run(worker: Worker) -> Outcome:
        return worker.run(case, timeout_factor=1 + len(case.plan.forward.nodes) / 40)

    return pool.submit(run).result()


def _free(pool: Pool) -> None:
    """Where one process at a time holds the device."""
    for worker in pool.workers if pool.settings.is_exclusive else ():
        worker.renew()


def limits_for(settings: Settings, elements: int | None, work: int | None) -> Settings:
    """Models are larger than single operators, unless the user names limits."""
    return dataclasses.replace(
        settings, max_elements=elements or 8 * settings.max_elements, max_work=work or 32 * settings.max_work
    )
