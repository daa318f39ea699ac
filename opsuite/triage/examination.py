"""The work on one finding: shrinking it, stating its condition, naming its cause and writing its report."""

import dataclasses
import functools
from collections.abc import Callable

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.runner.worker import Worker
from opsuite.triage import bug_report, reproducer
from opsuite.triage.blame import blame
from opsuite.triage.ledger import Ledger
from opsuite.triage.reducer import reduce
from opsuite.triage.trials import Trials
from opsuite.triage.variation import vary

_SHRINKING_SHARE = 0.7
# Of the default timeout, for the tries of a hang. A budget would otherwise cover one or two.
_HANG_PATIENCE = 0.15


def shrunk(
    finding: Finding, trials: Trials, hint: Case | None = None, avoid: Callable[[Case], bool] = lambda _: False
) -> Finding:
    """With the smallest case and its condition. `hint` is a small case that may well show the same fault."""
    case, outcome, seconds = finding.case, finding.outcome, trials.seconds_left
    trials.outcomes[case] = outcome
    if hint and not trials.domain.excludes(hint):
        case, outcome = next(((c, o) for c, o in trials.each([hint]) if o.same_symptom(outcome)), (case, outcome))
        if case == hint:
            return dataclasses.replace(
                finding, case=case, outcome=outcome, original=finding.original or finding.case, shrunk="fully"
            )
    trials.limit(_SHRINKING_SHARE * seconds)
    trials.patience = _HANG_PATIENCE if outcome.verdict == "hang" else 1
    reduction = reduce(case, outcome, trials, avoid)
    trials.limit(trials.seconds_left + (1 - _SHRINKING_SHARE) * seconds)
    condition, variation = vary(reduction.case, reduction.outcome, trials, avoid)
    if outcome.verdict == "hang" and reduction.case != case:
        again = trials.alone(reduction.case, patience=1)
        if not again.same_symptom(outcome):  # It is merely slow.
            return dataclasses.replace(finding, shrunk="partly")
        reduction = dataclasses.replace(reduction, outcome=again)
    return dataclasses.replace(
        finding,
        case=reduction.case,
        outcome=reduction.outcome,
        original=finding.original or finding.case,
        shrunk="fully" if reduction.minimal else "partly",
        conditions=(condition,),
        variation=variation,
    )


def blamed(finding: Finding, trials: Trials) -> Finding:
    return dataclasses.replace(finding, blame=blame(finding.case, finding.outcome, trials, finding.target is not None))


def reported(finding: Finding, worker: Worker, ledger: Ledger) -> Finding:
    """Writes the reproducer, the StableHLO and the bug report."""
    verdict, files = _reports(finding, worker)
    for name, text in files.items():
        ledger.write(functools.partial(ledger.database.write_report, finding, name, text))
    return ledger.store(dataclasses.replace(finding, reproducer=verdict))


def _reports(finding: Finding, worker: Worker) -> tuple[str, dict[str, str]]:
    """Whether the reproducer fails alike in a fresh process, and the files of the report by name."""
    info, target = worker.info(), worker.settings.target if finding.target else None
    if target and target.endswith(".pickle"):
        return "none: the target is a function, which a script cannot import", {}
    script = reproducer.script(finding.case, finding.outcome, info["environment"], target, info["provided"])
    stablehlo = None if finding.outcome.stage == "tracing" else worker.stablehlo(finding.case, plain=not target)
    status, output = worker.run_script(script, 120 + finding.outcome.evidence.get("timeout", 0))
    verdict = "verified"
    if not reproducer.fails_alike(finding.outcome, status, output):
        verdict = "unverified: in a fresh process it " + ("passed" if status == 0 else "failed in another way")
        script = f"# {verdict.capitalize()}.\n{script}"
    files = {"repro.py": script, "report.md": bug_report.markdown(finding, info["environment"], script, stablehlo)}
    return verdict, files | ({"module.mlir": stablehlo} if stablehlo else {})
