"""Parts a finding into what may be committed and what is the user's, and joins the two again."""

import dataclasses
import os
from collections.abc import Iterable

from opsuite.cases.case import Case
from opsuite.database.finding import Finding, Flaky, joined
from opsuite.oracle.evidence import Mismatch
from opsuite.results.outcome import Outcome, Trace
from opsuite.results.symptoms import without_paths


def public_cases(cases: Iterable[Case]) -> tuple[Case, ...]:
    return tuple(_portable(case) for case in cases if not case.geometry.is_private)


def public_part(finding: Finding) -> Finding:
    """It equals the finding if opsuite generated all of that."""
    public = dataclasses.replace(
        finding,
        case=_portable(finding.case),
        original=_if_public(finding.original),
        others=public_cases(finding.others),
    )
    if flaky := finding.flaky:
        public = dataclasses.replace(public, flaky=Flaky(public_cases(flaky.before), public_cases(flaky.beside)))
    if finding.variation:
        variation = dataclasses.replace(finding.variation, nearest_pass=_if_public(finding.variation.nearest_pass))
        public = dataclasses.replace(public, variation=variation)
    is_private = finding.case.geometry.is_private
    # Only its report shows whether a target brings numbers of its own.
    may_hold_numbers = finding.private_report or (finding.target and not finding.reproducer)
    if finding.blame and (is_private or may_hold_numbers):  # The instructions spell out constants.
        public = dataclasses.replace(public, blame=dataclasses.replace(finding.blame, before="", after=""))
    if finding.private_report:
        public = dataclasses.replace(public, reproducer="")
    if is_private or finding.whole:  # A whole program failed on its own values, whether or not its case holds them.
        public = dataclasses.replace(public, outcome=_without_values(finding.outcome))
    elif finding.outcome.is_on_example:
        public = dataclasses.replace(public, outcome=_without_values(finding.outcome), signatures=())
    elif may_hold_numbers:
        public = dataclasses.replace(public, outcome=_without_elements(finding.outcome))
    if not is_private:
        return public
    return dataclasses.replace(
        public,
        case=dataclasses.replace(public.case, geometry=finding.case.geometry.without_private()),
        signatures=() if finding.outcome.mismatch else finding.signatures,  # A factor may be one of the weights.
        withheld=tuple(case.id for case in (finding.case, finding.original) if case),
    )


def rejoined(public: Finding, whole: Finding) -> Finding:
    """`whole` is the finding as it was last stored here. What others have since changed in `public` wins."""
    unchanged = public_part(whole)
    names = [field.name for field in dataclasses.fields(Finding)]
    changes = {name: getattr(public, name) for name in names if getattr(public, name) != getattr(unchanged, name)}
    changes["others"] = joined(whole.others, public.others) if "others" in changes else whole.others
    return dataclasses.replace(whole, **changes)


def _if_public(case: Case | None) -> Case | None:
    return _portable(case) if case and not case.geometry.is_private else None


def _portable(case: Case) -> Case:
    """Without the folder of the file that its label names."""
    if "/" not in case.label:
        return case
    label = without_paths(case.label)
    starts = [0, *(index + 1 for index, letter in enumerate(label) if letter == " ")]
    folder, _, name = label.rpartition("/")
    for start in starts:
        if folder[start:] and os.path.isdir(folder[start:]):
            return dataclasses.replace(case, label=folder[:start] + name)
    return dataclasses.replace(case, label=label)


def _without_elements(outcome: Outcome) -> Outcome:
    """On generated data, what a target returns or says may still show the numbers that it closes over."""
    mismatch = outcome.mismatch and dataclasses.replace(outcome.mismatch, elements=(), grid=None)
    trace = dataclasses.replace(outcome.trace, log="")
    return dataclasses.replace(outcome, summary=outcome.symptom, trace=trace, mismatch=mismatch)


def _without_values(outcome: Outcome) -> Outcome:
    """Fields are copied by name, so that a new one is private until it is listed here."""
    trace = outcome.trace
    trace = Trace(origin=trace.origin, status=trace.status, timeout=trace.timeout, max_memory=trace.max_memory)
    mismatch = None
    if wrong := outcome.mismatch:
        mismatch = Mismatch(
            fill=wrong.fill,
            varies=wrong.varies,
            wrong=wrong.wrong,
            total=wrong.total,
            where=wrong.where,
            digest=wrong.digest,
        )
    bare = Outcome(outcome.verdict, outcome.symptom, outcome.symptom, outcome.specific, outcome.stage, trace, mismatch)
    return dataclasses.replace(bare, wrong_results=outcome.wrong_results)
