"""The work on one finding: shrinking it, stating its condition, naming its cause and writing its report."""

import dataclasses
import math
import time

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding, joined
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.ops.kernel.geometry import Kernel
from opsuite.protocol.target import Target
from opsuite.results.outcome import Outcome
from opsuite.triage import autotuning
from opsuite.triage.blame import blame
from opsuite.triage.conditions import investigate
from opsuite.triage.failure import Failure
from opsuite.triage.identity import Identity, reproduces, stays_alike
from opsuite.triage.importing import merge
from opsuite.triage.ledger import Ledger
from opsuite.triage.reporting import report_of
from opsuite.triage.sweeps import surveyed
from opsuite.triage.trials import IsSame, Trials, rerun
from opsuite.workers.pool import WorkerPool

_SHRINKING_SHARE = 0.7
# Of the default timeout, for the tries of a hang. A budget would otherwise cover one or two.
_PATIENCE_WITH_A_HANG = 0.15
_SEEDS = 8
# A kernel has many more fills for each seed.
_SEEDS_OF_A_KERNEL = 3
_ONLY_AS_A_MODULE = "it fails only as a module, and not as the same steps written in JAX"


@dataclasses.dataclass
class Examination:
    pool: WorkerPool
    ledger: Ledger
    identity: Identity
    seconds: float
    """For shrinking and the condition. Blame gets a quarter more."""
    target: Target | None
    domain: Domain | None = None
    """The variants that may be tried, and by default the target's."""
    until: float = math.inf
    """When the run must end, on the monotonic clock. Each stage leaves half of what is left to the later ones."""

    def shrunk(self, finding: Finding) -> Finding:
        """With its smallest case, its rule and its condition."""
        trials = Trials(self.pool, _SHRINKING_SHARE * self.seconds, self.target, self.domain)
        trials.until = self._halfway()
        first = finding.outcome
        seeds = _SEEDS
        if isinstance(kernel := finding.case.geometry, Kernel) and (signature := trials.domain.signature):
            # A case that was written by hand, or under an older declaration, does not say what is simpler now.
            case = dataclasses.replace(finding.case, geometry=kernel.under(signature))
            finding = dataclasses.replace(finding, case=case)
            seeds = _SEEDS_OF_A_KERNEL
        trials.outcomes[finding.case] = first
        if first.verdict == "hang":
            trials.patience = _PATIENCE_WITH_A_HANG
        # A smaller case has other data, and may lack by chance the values that the fault needs.
        if first.mismatch and first.mismatch.fill != "exact":
            trials.seeds = seeds

        def is_same(start: Case, variant: Case, outcome: Outcome) -> bool:
            failure = Failure(trials.as_run(variant), outcome, self.target, within=trials.domain)
            return stays_alike(first, outcome) and not self.identity.is_slip(trials.as_run(start), failure, finding.id)

        trials.without_autotuning = autotuning.shows_untuned(finding, trials)
        shrunk = self._reduced(finding, trials, is_same)
        if shrunk.case.geometry.module:
            signatures = joined(finding.signatures, filter(None, [first.signature, shrunk.outcome.signature]))
            return dataclasses.replace(shrunk, whole=_ONLY_AS_A_MODULE, signatures=signatures)
        shrunk = dataclasses.replace(shrunk, whole="")
        trials.until = self._halfway()
        trials.limit(trials.seconds_left + (1 - _SHRINKING_SHARE) * self.seconds)
        if isinstance(shrunk.case.geometry, Sweep) and shrunk.outcome.mismatch:
            examined = surveyed(shrunk, trials)
        else:
            examined = investigate(shrunk, trials, is_same)
        return autotuning.retuned(examined, trials) if trials.without_autotuning else examined

    def blamed(self, finding: Finding) -> Finding:
        trials = Trials(self.pool, max(self.seconds / 4, min(self.seconds, 5)), self.target, self.domain)
        trials.until = self._halfway()
        return dataclasses.replace(finding, blame=blame(finding, trials))

    def merged(self, finding: Finding, failure: Failure) -> Finding | None:
        """The fault on record that a shrunk finding turns out to be. It gains the finding's rules."""
        self.ledger.refresh()
        if not (duplicate := self.identity.duplicate_of(finding, failure)):
            return None
        kept = self.ledger.adopted(duplicate)
        is_exact = finding.variation is not None and finding.variation.exact
        if kept.known and not kept.catalogue and not is_exact:  # A rule that is too wide would excuse other faults.
            return kept
        return self.ledger.store(dataclasses.replace(kept, rules=joined(kept.rules, finding.rules)))

    def reported(self, finding: Finding) -> Finding:
        if finding.withheld:
            return finding
        return self.ledger.store_report(finding, report_of(finding, self.pool, self.target))

    def completed(self, finding: Finding) -> Finding:
        """Does for a stored finding what its run had no time for."""
        if finding.withheld:
            return finding
        outcome = rerun(self.pool, finding, self.target)
        if not reproduces(finding, outcome):
            self.ledger.warn(f"It does not fail in the same way here ({outcome.verdict}), so it is shown as stored.")
            return finding
        before = finding
        if finding.shrunk != "fully" and not finding.catalogue:
            finding = self.shrunk(dataclasses.replace(finding, outcome=outcome))
            other = None if before.known else self.merged(finding, Failure(before.case, outcome, self.target))
            if other:
                self.ledger.warn(f"Once shrunk, {before.id} is the fault {other.id}.")
                merged = self.ledger.write(lambda: merge(self.ledger.database, other, [finding]))
                if merged:
                    self.ledger.drop(before)
                return merged or other
            if before.known and before.rules:  # What a user accepted stays what is excused.
                finding = dataclasses.replace(finding, rules=before.rules)
        elif finding.target or not finding.outcome.data:  # What is stored may lack what a script needs.
            finding = dataclasses.replace(finding, outcome=outcome)
        finding = self.ledger.store(finding)
        if not finding.blame or finding.case != before.case:
            finding = self.ledger.store(self.blamed(finding))
        return self.reported(finding)

    def _halfway(self) -> float:
        return (time.monotonic() + self.until) / 2

    def _reduced(self, finding: Finding, trials: Trials, is_same: IsSame) -> Finding:
        first = finding.outcome
        case, minimal = trials.reduce(finding.case, is_same)
        if case.geometry.is_private and not minimal and self.seconds:
            # Time may have run out before this was tried again, and without the user's values it replays anywhere.
            public = dataclasses.replace(case, geometry=case.geometry.without_private())
            trials.outcomes[public] = trials.alone(public)
            if trials.outcomes[public].failed and is_same(case, public, trials.outcomes[public]):
                case = public
        if (found := trials.outcomes[case]).seed is not None:
            case = dataclasses.replace(case, seed=found.seed)
            trials.outcomes[case] = dataclasses.replace(found, seed=None)
        if first.verdict == "hang" and case != finding.case:
            trials.outcomes[case] = trials.alone(case, patience=1)
            if not trials.outcomes[case].same_symptom(first):  # It is merely slow.
                case = finding.case
                minimal = False
        outcome = trials.outcomes[case]
        if first.mismatch and first.mismatch.varies and outcome.mismatch:
            outcome = dataclasses.replace(outcome, mismatch=dataclasses.replace(outcome.mismatch, varies=True))
        shrunk = dataclasses.replace(finding, original=finding.original or finding.case, withheld=())
        if case != finding.case:
            shrunk = dataclasses.replace(shrunk, blame=None, reproducer="", private_report=False)
        return dataclasses.replace(shrunk, case=case, outcome=outcome, shrunk="fully" if minimal else "partly")
