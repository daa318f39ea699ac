"""The work on one finding: shrinking it, stating its condition, naming its cause and writing its report."""

import dataclasses
import functools
import os
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.database.store import Database
from opsuite.ops.kernel.geometry import Kernel
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.triage import autotuning, bug_report, reproducer
from opsuite.triage.blame import blame
from opsuite.triage.conditions import investigate
from opsuite.triage.identity import Failure, Identity, reproduces, stays_alike
from opsuite.triage.ledger import Ledger
from opsuite.triage.trials import Trials
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Worker

_SHRINKING_SHARE = 0.7
# Of the default timeout, for the tries of a hang. A budget would otherwise cover one or two.
_HANG_TIMEOUT_FACTOR = 0.15
# A kernel has many more fills for each seed.
_SEEDS, _SEEDS_OF_A_KERNEL = 8, 3


@dataclasses.dataclass
class Examination:
    pool: Pool
    ledger: Ledger
    identity: Identity
    seconds: float
    """For shrinking and the condition. Blame gets a quarter more."""

    def shrunk(self, finding: Finding) -> Finding:
        """With its smallest case, its rule and its condition."""
        if isinstance(kernel := finding.case.geometry, Kernel) and (signature := self.pool.info.signature):
            # A case that was written by hand, or under an older declaration, does not say what is simpler now.
            finding = dataclasses.replace(
                finding, case=dataclasses.replace(finding.case, geometry=kernel.under(signature))
            )
        first, trials = finding.outcome, Trials(self.pool, _SHRINKING_SHARE * self.seconds, not finding.target)
        trials.outcomes[finding.case], trials.timeout_factor = (
            first,
            _HANG_TIMEOUT_FACTOR if first.verdict == "hang" else 1,
        )
        # A smaller case has other data, and may lack by chance the values that the fault needs.
        if first.mismatch and first.mismatch.fill != "exact":
            trials.seeds = _SEEDS_OF_A_KERNEL if isinstance(kernel, Kernel) else _SEEDS

        def is_same(start: Case, variant: Case, outcome: Outcome) -> bool:
            start, variant = trials.as_run(start), trials.as_run(variant)
            failures = Failure(start, first, finding.target), Failure(variant, outcome, finding.target)
            return (
                stays_alike(first, outcome)
                and not self.pool.submit(
                    lambda worker: self.identity.is_slip(worker, *failures, but=finding.id)
                ).result()
            )

        trials.without_autotuning = autotuning.shows_untuned(finding, trials)
        case, minimal = trials.reduce(finding.case, is_same)
        if (found := trials.outcomes[case]).seed is not None:
            case = dataclasses.replace(case, seed=found.seed)
            trials.outcomes[case] = dataclasses.replace(found, seed=None)
        if first.verdict == "hang" and case != finding.case:
            trials.outcomes[case] = trials.alone(case, timeout_factor=1)
            if not trials.outcomes[case].same_symptom(first):  # It is merely slow.
                case, minimal = finding.case, False
        outcome, shrunk = trials.outcomes[case], dataclasses.replace(finding, original=finding.original or finding.case)
        if first.mismatch and first.mismatch.varies and outcome.mismatch:
            outcome = dataclasses.replace(outcome, mismatch=dataclasses.replace(outcome.mismatch, varies=True))
        shrunk = dataclasses.replace(shrunk, case=case, outcome=outcome, shrunk="fully" if minimal else "partly")
        if case.geometry.module:
            whole = "it fails only as the module stands, and not as the same steps written in JAX, so it is kept whole"
            return dataclasses.replace(shrunk, whole=whole)
        trials.limit(trials.seconds_left + (1 - _SHRINKING_SHARE) * self.seconds)
        examined = investigate(shrunk, trials, is_same)
        return autotuning.retuned(examined, trials) if trials.without_autotuning else examined

    def blamed(self, finding: Finding) -> Finding:
        trials = Trials(self.pool, max(self.seconds / 4, min(self.seconds, 5)), not finding.target)
        return dataclasses.replace(finding, blame=blame(finding, trials))

    def reported(self, worker: Worker, finding: Finding) -> Finding:
        """Writes the reproducer, the modules and the bug report."""
        database, info = self.ledger.database, worker.info()
        target = (
            reproducer.Imported.of(worker.settings, info.provided, finding.target_source) if finding.target else None
        )
        files, script, verdict = {}, "", "none: the source of the target function cannot be had"
        outcome = finding.outcome
        fill = outcome.mismatch.fill_index if outcome.mismatch else 0 if outcome.stage == "running" else None
        modules = worker.modules(finding.case, not finding.target, fill)
        if target or not finding.target:
            script = reproducer.script(
                worker.bound(finding.case),
                outcome,
                info.environment,
                target,
                modules.stablehlo,
                worker.settings.backend,
            )
            status, output = worker.run_script(script, 120 + outcome.trace.timeout, target.files if target else {})
            verdict = "verified"
            if not reproducer.fails_alike(finding.outcome, status, output):
                verdict = "unverified: in a fresh process it " + ("passed" if status == 0 else "failed in another way")
                script = f"# {verdict.capitalize()}.\n{script}"
            files = {"repro.py": script, **(target.files if target else {})}
        files |= {"module.mlir": modules.stablehlo, "module.hlo": modules.hlo, "repro.sh": modules.commands}
        files["report.md"] = bug_report.markdown(finding, info.environment, script, modules)
        for name, text in files.items():
            if text:
                self.ledger.write(functools.partial(database.write_report, finding, name, text))
        return self.ledger.store(dataclasses.replace(finding, reproducer=verdict))

    def completed(self, finding: Finding) -> Finding:
        """Does for a stored finding what its session had no time for."""
        if not reproduces(finding, outcome := Trials(self.pool, 0, not finding.target).alone(finding.case)):
            self.ledger.warn(
                f"It does not fail in the same way here ({outcome.verdict}), so it is shown as it was stored."
            )
            return finding
        before = finding
        if finding.shrunk != "fully" and not finding.catalogue:
            finding = self.shrunk(dataclasses.replace(finding, outcome=outcome))
            if before.known and before.rules:  # What a user accepted stays what is excused.
                finding = dataclasses.replace(finding, rules=before.rules)
            finding = self.ledger.store(finding)
        if not finding.blame or finding.case != before.case:
            finding = self.ledger.store(self.blamed(finding))
        return self.pool.submit(lambda worker: self.reported(worker, finding)).result()


def target_source(settings: Settings, database: Database) -> str | None:
    """What names the target in a database that moves to another machine. A file far from it keeps only its name."""
    if not settings.target or not settings.target.endswith(".py"):
        return None if not settings.target or settings.target.endswith(".pickle") else settings.target
    file, folder = Path(settings.target).resolve(), database.outputs.resolve()
    shared = Path(os.path.commonpath([file, folder]))
    near = shared not in (*Path.home().parents, Path.home(), Path("/tmp")) or shared == Path.cwd()
    return os.path.join(".", os.path.relpath(file, folder)).replace("./..", "..", 1) if near else file.name
