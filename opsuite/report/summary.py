"""A run's summary as plain text."""

import collections

from opsuite.cases.compiler_settings import DEFAULT
from opsuite.database.store import Database
from opsuite.engine.summary import Summary
from opsuite.expected.baseline import Changes
from opsuite.options import SharedOptions
from opsuite.report import accuracy, programs, scorecards
from opsuite.report.findings import findings_of
from opsuite.report.terminal import plural, verdicts

_SHOWN_REASONS = 4
_SHOWN_CORNERS = 5
_SHOWN_CHANGES = 20


def lines_of(summary: Summary, database: Database, shared: SharedOptions) -> list[str]:
    environment = summary.environment
    target = f", target {environment.target}" if environment.target else ""
    if summary.replayed is not None:
        statuses = collections.Counter(summary.replayed.values())
        total = ", ".join(f"{count} {status}" for status, count in statuses.items())
        return [total or f"{database.folder} holds no finding", *_bugs(summary)]
    if summary.entries is not None:
        statuses = collections.Counter(summary.entries.values())
        total = ", ".join(f"{name} {statuses[name]}" for name in ("has", "lacks", "fails otherwise", "cannot run"))
        return [f"{environment.describe()}{target}: {total}", *_bugs(summary)]
    seed = "" if summary.seed is None else f", seed {summary.seed}"
    lines = [
        f"{plural(summary.cases, 'case')} in {summary.seconds:.1f} s on {environment.backend} ({environment.device}), "
        f"jax {environment.jax}{target}{seed}"
    ]
    details = [*counts(summary), *_conditions(summary), *_coverage(summary), *summary.notes]
    details += programs.lines_of(summary.programs or (), summary.unchecked or {})
    lines += [f"  {line}" for line in details]
    lines += accuracy.as_text(summary.accuracy or ())
    lines += _bugs(summary)
    lines += findings_of(summary, database, shared)
    if summary.scorecard:
        lines += scorecards.as_text(summary.scorecard)
    if summary.xfail is not None:
        excused = sum(use.failures for use in summary.xfail)
        lines += [f"\nThe rules of {shared.xfail} match {plural(excused, 'failure')} of this run."]
        lines += expectations(summary, shared)
    if summary.baseline:
        lines += _changes(summary.baseline)
    if summary.interrupted:
        lines.append("Interrupted. What was found is kept; `opsuite explain ID` shrinks what is not shrunk yet.")
    if summary.unsaved:
        lines.append(f"Not all of this was saved: {summary.unsaved}. --outputs DIR names another place.")
    return lines


def counts(summary: Summary) -> list[str]:
    """The verdicts, how much the passes say, and why cases went unchecked."""
    weak = f" ({summary.weak:,} of the passes weak)" if summary.weak else ""
    lines = [f"{verdicts(summary.verdicts) or 'no verdicts'}{weak}"]
    if summary.sampled:
        lines.append(f"of {plural(summary.sampled, 'large case')} only a sample was judged, with no checksum")
    if summary.idle:
        lines.append(f"{plural(summary.idle, 'case')} never called the target")
    if summary.bound_used:
        lines.append(f"the largest error in a pass took {summary.bound_used:.1%} of its bound")
    elif summary.bound_used is not None:
        lines.append("no pass had any error")
    if summary.bound_used is not None and 2 * (summary.weak - summary.sampled) > summary.passes:
        lines.append(f"most bounds were too wide to show much: {_against_wide_bounds(summary)}")
    lines += summary.caveats
    if summary.estimated:
        cases = plural(summary.estimated, "case")
        lines.append(f"the bound is an estimate in {cases}, since the reference cannot be read as steps")
    for verdict, by_reason in (("unsupported", summary.unsupported), ("skipped", summary.skipped)):
        reasons = list(by_reason.items())
        lines += [f"{count:,} {verdict}: {reason[:110]}" for reason, count in reasons[:_SHOWN_REASONS]]
        if len(reasons) > _SHOWN_REASONS:
            lines.append(f"... and {plural(len(reasons) - _SHOWN_REASONS, 'more reason')}; --json has them all")
    if summary.not_reached:
        lines.append(f"{plural(summary.not_reached, 'case')} not reached")
    return lines


def _against_wide_bounds(summary: Summary) -> str:
    if any("float32" in by_dtype for by_dtype in summary.coverage.verdicts.values()):
        return "try smaller sizes, and let no step of the reference round to a narrow type"
    return "list float32, or compute in it inside the reference"


def expectations(summary: Summary, shared: SharedOptions) -> list[str]:
    """What the file of expected failures no longer says rightly. Only a run of all its cases shows a rule stale."""
    lines = []
    if summary.min_passes is not None and summary.passes != summary.min_passes:
        advice = "That fails the run" if summary.has_too_few_passes else "Raise it, so that the gain is kept"
        floor = f"min_passes in {shared.xfail} is {summary.min_passes:,}"
        lines.append(f"{summary.passes:,} cases pass, and {floor}. {advice}.")
    said = "no longer matches a failure" if summary.ran_all_expected else "matched no failure in this part"
    for use in summary.xfail or ():
        if not use.failures and (use.others or summary.ran_all_expected):
            met = plural(use.others, "case")
            lines.append(f"{shared.xfail}:{use.line}: this rule {said}; {met} met it ({use.reason[:80]})")
    return lines


def _conditions(summary: Summary) -> list[str]:
    environment = summary.environment
    lines = []
    if environment.lowered_only:
        lines.append("Nothing was executed: a pass means only that the case lowers, to the right shape and dtype.")
    if environment.fast_compile:
        lines.append("Compiled with --fast-compile, which is not how users' programs compile.")
    if set(summary.compiler_settings) <= {DEFAULT}:
        return lines
    settings = ", ".join(f"{count:,} {name}" for name, count in summary.compiler_settings.items())
    lines.append(f"compiler settings: {settings}")
    if summary.autotuner_candidates is not None:
        lines.append(f"{plural(summary.autotuner_candidates, 'candidate')} of the autotuner checked")
    elif environment.platform == "gpu" and not environment.fast_compile:
        lines.append(f"Only cases under `{DEFAULT}` are autotuned.")
    return lines


def _coverage(summary: Summary) -> list[str]:
    corners = summary.coverage.corners
    pairs = summary.coverage.pairs
    if not (corners and pairs and corners.total):
        return []
    lines = [
        f"checked {corners.checked} of {corners.total} corner cases "
        f"and {pairs.checked:,} of {pairs.total:,} pairwise combinations"
    ]
    for label, names in (("never reached", corners.never_reached), ("unsupported", corners.unsupported)):
        if names:
            more = f" and {len(names) - _SHOWN_CORNERS} more" if len(names) > _SHOWN_CORNERS else ""
            lines.append(f"{label}: {', '.join(names[:_SHOWN_CORNERS])}{more}")
    return lines


def _bugs(summary: Summary) -> list[str]:
    heading = "A bug in opsuite itself, not in the backend"
    return [f"{heading}: {bug.summary}\n  on {bug.case.to_json()}" for bug in summary.internal]


def _changes(changes: Changes) -> list[str]:
    return [
        f"\nSince the baseline: {len(changes.regressions)} got worse, {changes.improved} now pass, "
        f"{changes.unchanged} fail as before.",
        *(f"  {each.verdict}: {each.name}: {each.summary}" for each in changes.regressions[:_SHOWN_CHANGES]),
        *(f"  now passes: {each.name}" for each in changes.improvements[:_SHOWN_CHANGES]),
    ]
