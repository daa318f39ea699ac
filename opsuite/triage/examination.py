"""The work on one finding: shrinking it, stating its condition, naming its cause and writing its report."""

import dataclasses
import os
import re
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.database.finding import VERIFIED, Finding
from opsuite.database.store import Database, Report
from opsuite.ops.kernel.geometry import Kernel
from opsuite.protocol.settings import Settings
from opsuite.results.environment import is_compiler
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
# In StableHLO: a constant that is an array, or a number of more than one digit with a fraction.
_NUMBERS = re.compile(r'constant dense(_resource|<[\["(]|<-?\d+\.\d*[1-9])')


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
        trials.outcomes[finding.case] = first
        if first.verdict == "hang":
            trials.timeout_factor = _HANG_TIMEOUT_FACTOR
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
            trials.outcomes[case] = trials.alone(case, timeout_factor=1)
            if not trials.outcomes[case].same_symptom(first):  # It is merely slow.
                case, minimal = finding.case, False
        outcome = trials.outcomes[case]
        shrunk = dataclasses.replace(finding, original=finding.original or finding.case, withheld=())
        if case != finding.case:
            shrunk = dataclasses.replace(shrunk, blame=None, reproducer="", private_report=False)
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
        if finding.withheld:
            return finding
        info, outcome = worker.info(), finding.outcome
        fill = 0 if outcome.stage == "running" else None
        if outcome.mismatch:
            fill = outcome.mismatch.fill_index
        modules = worker.modules(finding.case, not finding.target, fill)
        target, private = None, False
        if finding.target:
            target = reproducer.Imported.of(worker.settings, info.provided, finding.target_source)
            # What a target closes over becomes a constant of the module.
            holds_numbers = not is_compiler(info.provided) and bool(_NUMBERS.search(modules.stablehlo))
            private = holds_numbers or bool(target and target.private)
        files = dict(target.files) if target else {}
        script, verdict = "", "none: the source of the target function cannot be had"
        if target or not finding.target:
            case = worker.bound(finding.case)
            script = reproducer.script(
                case, outcome, info.environment, target, modules.stablehlo, worker.settings.backend
            )
            status, output = worker.run_script(script, 120 + outcome.trace.timeout, files)
            verdict = VERIFIED
            if not reproducer.fails_alike(outcome, status, output):
                verdict = "unverified: in a fresh process it " + ("passed" if status == 0 else "failed in another way")
                script = f"# {verdict.capitalize()}.\n{script}"
        generated = {
            "repro.py": script,
            "module.mlir": modules.stablehlo,
            "module.hlo": modules.hlo,
            "repro.sh": modules.commands,
            "report.md": bug_report.markdown(finding, info.environment, script, modules),
        }
        files |= {name: text for name, text in generated.items() if text}
        return self.ledger.store_report(finding, Report(files, verdict, private))

    def completed(self, finding: Finding) -> Finding:
        """Does for a stored finding what its session had no time for."""
        if finding.withheld:
            return finding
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
    target = settings.target
    if not target or target.endswith(".pickle"):
        return None
    if not target.endswith(".py"):
        return target
    file, folder = Path(target).resolve(), database.outputs.resolve()
    # Only the names of folders that are committed with the database may be stored.
    checkouts = [parent for parent in folder.parents if (parent / ".git").exists()]
    projects = [*checkouts[:1], Path.cwd(), file.parent]
    if not any(folder.is_relative_to(project) and file.is_relative_to(project) for project in projects):
        return file.name
    relative = os.path.relpath(file, folder)
    return relative if relative.startswith("../") else f"./{relative}"
