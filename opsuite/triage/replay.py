"""Runs stored findings again."""

import dataclasses
from typing import Literal

from packaging.version import Version

from opsuite.cases.case import Case
from opsuite.database.catalogue import is_shipped
from opsuite.database.finding import Finding, version
from opsuite.database.history import Sighting
from opsuite.protocol.target import label_of
from opsuite.results.environment import Environment
from opsuite.results.outcome import Outcome
from opsuite.triage.failure import Failure
from opsuite.triage.identity import Identity, reproduces
from opsuite.triage.ledger import Ledger, applies_to
from opsuite.triage.trials import afresh, rerun
from opsuite.workers.pool import WorkerPool

STILL_FAILING = "still failing"
FIXED = "fixed"
BACK_AGAIN = "back again"
NOT_CHECKED = "not checked"
ABSENT = "absent"
"""Of an entry of the catalogue, which may never have been on this backend."""
_LATEST_SIGHTED = 24


@dataclasses.dataclass(frozen=True)
class Replayed:
    finding: Finding
    status: str
    detail: str = ""
    known: bool = False
    outcome: Outcome | None = None
    case: Case | None = None
    """The one that has this outcome."""

    @property
    def is_new(self) -> bool:
        return self.status in (STILL_FAILING, BACK_AGAIN) and not self.known

    @property
    def as_it_is_now(self) -> Finding:
        """The finding, with what failed this time in place of what was recorded."""
        if not (self.case and self.outcome and self.outcome.failed):
            return self.finding
        stale = {} if self.case == self.finding.case else {"shrunk": "no", "variation": None, "conditions": ()}
        return dataclasses.replace(self.finding, case=self.case, outcome=self.outcome, **stale)  # type: ignore[arg-type]


Presence = Literal["has", "lacks", "fails otherwise", "cannot run"]
"""Of a fault of the catalogue, on any backend, target or JAX."""


def presence(entry: Finding, outcome: Outcome) -> Presence:
    """Given the outcome of its own case."""
    if outcome.failed:
        return "has" if reproduces(entry, outcome) else "fails otherwise"
    return "lacks" if outcome.passed else "cannot run"


def replay(pool: WorkerPool, finding: Finding, ledger: Ledger) -> Replayed:
    settings = pool.settings
    if is_shipped(finding):
        return _of_an_entry(pool, finding.on(ledger.environment.backend), ledger)
    if finding.backend != settings.backend_label:
        return Replayed(finding, NOT_CHECKED, f"it was found on the backend {finding.backend}")
    if finding.target != label_of(settings.target):
        return Replayed(finding, NOT_CHECKED, f"it was found on the target {finding.target or 'jax.lax'}")
    if finding.withheld:
        return Replayed(finding, NOT_CHECKED, "it needs a user's own values, and its private part is not here")
    if finding.whole and not finding.case.geometry.module:
        return Replayed(finding, NOT_CHECKED, finding.whole)
    environment = ledger.environment
    sightings = ledger.database.sightings(finding)
    case, outcome, known = _run(pool, finding, sightings, ledger)
    if not outcome.checked:
        which = "" if case == finding.case else f"its smallest case passes, but {case.name} is "
        return Replayed(finding, NOT_CHECKED, f"{which}{outcome.verdict}: {outcome.summary}", outcome=outcome)
    if outcome.passed and 0 < (timeout := finding.outcome.trace.timeout) < outcome.seconds:
        detail = f"it passes in {outcome.seconds:.3g} s, and was a hang under a timeout of {timeout:.3g} s"
        return Replayed(finding, NOT_CHECKED, detail)
    if outcome.passed and 0 < (limit := finding.outcome.trace.max_memory) < settings.memory_limit:
        detail = f"it passes with more memory than it was killed for; replay it with --max-memory {limit:g}"
        return Replayed(finding, NOT_CHECKED, detail)
    here = version(environment.jax)
    # A pass on a later release says nothing against a failure on an earlier one.
    so_far = sorted((s for s in sightings if _release(s) <= here), key=_release)
    was_fixed = bool(so_far) and so_far[-1].verdict == "pass"
    if outcome.passed and (others := _still_open(sightings, environment)):
        if any(s.environment.settings == environment.settings for s in sightings):
            ledger.add_sighting(finding, "pass", 0)
        detail = f"it passes here, but it was seen {' and '.join(map(_spelt, others))}; replay it that way too"
        return Replayed(finding, NOT_CHECKED, detail)
    verdict = "pass" if outcome.passed else outcome.verdict
    if not sightings or (sightings[-1].verdict, sightings[-1].environment) != (verdict, environment):
        ledger.add_sighting(finding, verdict, int(outcome.failed))
    if outcome.passed:
        failed_on = [_release(s) for s in sightings if s.verdict != "pass"]
        if finding.known and not finding.known.fixed_in and not finding.flaky and here > max(failed_on, default=here):
            fixed = dataclasses.replace(finding.known, fixed_in=str(here))
            ledger.write(lambda: ledger.database.update(finding, known=fixed))
        return Replayed(finding, FIXED, outcome=outcome)
    detail = outcome.summary if case == finding.case else f"on {case.name}: {outcome.summary}"
    return Replayed(
        finding, BACK_AGAIN if was_fixed and not finding.flaky else STILL_FAILING, detail, known, outcome, case
    )


def _of_an_entry(pool: WorkerPool, entry: Finding, ledger: Ledger) -> Replayed:
    """It runs on any backend and target, and nothing is recorded."""
    outcome = rerun(pool, entry, pool.settings.target)
    status = presence(entry, outcome)
    is_its_place = applies_to(entry, ledger.environment.backend) and entry.target == ledger.environment.target
    if status == "cannot run":
        return Replayed(entry, NOT_CHECKED, f"{outcome.verdict}: {outcome.summary}", outcome=outcome)
    if status == "lacks":
        home = "" if is_its_place else f"; it was found on {entry.target or entry.backend}"
        return Replayed(entry, ABSENT, f"its own case passes here{home}", outcome=outcome)
    known = status == "has" and ledger.is_known(entry)
    is_back = status == "has" and is_its_place and not known
    return Replayed(entry, BACK_AGAIN if is_back else STILL_FAILING, outcome.summary, known, outcome, entry.case)


def _run(pool: WorkerPool, finding: Finding, sightings: list[Sighting], ledger: Ledger) -> tuple[Case, Outcome, bool]:
    """The case that decides its status, that case's outcome, and whether known faults account for it."""
    target = pool.settings.target
    identity = Identity(pool, ledger)
    own = rerun(pool, finding, target)

    def known_faults(case: Case, outcome: Outcome) -> list[Finding]:
        match = identity.match(Failure(case, outcome, target))
        return list(match.faults) if not match.rest and all(map(ledger.is_known, match.faults)) else []

    accepted = ledger.is_known(finding)
    if own.failed and not (accepted and reproduces(finding, own)):
        return finding.case, own, bool(known_faults(finding.case, own))
    result = finding.case, own, accepted
    for case in _further_cases(finding, own, sightings):
        outcome = afresh(pool, case, target, 1) if finding.flaky else pool.run(case)
        faults = [finding] if accepted else []
        if outcome.failed and not finding.flaky:
            faults = known_faults(case, outcome)
        if outcome.failed and not faults:
            return case, outcome, False
        is_its_own = any({finding.id, finding.catalogue} & {fault.id, *fault.merged} for fault in faults)
        if result[1].passed and (is_its_own if outcome.failed else not outcome.passed):
            result = case, outcome, True
    return result


def _further_cases(finding: Finding, own: Outcome, sightings: list[Sighting]) -> list[Case]:
    """Its smallest case may be mended and the fault not. And under a known fault there may be cases never examined."""
    if not own.checked:
        return []
    cases = list(finding.others)
    if own.passed:
        sighted = [case for sighting in sightings for case in sighting.cases]
        cases += filter(None, [finding.original, *sighted[-_LATEST_SIGHTED:]])
    return [case for case in dict.fromkeys(cases) if case != finding.case]


def _release(sighting: Sighting) -> Version:
    return version(sighting.environment.jax)


def _still_open(sightings: list[Sighting], environment: Environment) -> list[tuple[str, ...]]:
    """The other settings under which it failed on this backend when it last ran."""
    last = {s.environment.settings: s.verdict for s in sightings if s.environment.backend == environment.backend}
    return [settings for settings, verdict in last.items() if verdict != "pass" and settings != environment.settings]


def _spelt(settings: tuple[str, ...]) -> str:
    return f"with {' '.join(settings)}" if settings else "without the present flags and variables"
