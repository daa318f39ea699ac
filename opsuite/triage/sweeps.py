"""The condition of a fault in a sweep. Nothing need be guessed: the whole sweep in each dtype shows where it is."""

import collections
import dataclasses

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, Need
from opsuite.database.finding import Finding, Variation
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.evidence import OTHER_VALUES
from opsuite.oracle.measurement import Breach
from opsuite.oracle.pattern import Look
from opsuite.program.dtypes import DTYPES
from opsuite.program.records import changed
from opsuite.protocol.requests import Check
from opsuite.results.outcome import Outcome, symptom_of_sweep
from opsuite.triage.trials import Trials

_OF_THE_SWEEP = ("slope", "second_operand", "tolerance")
_OF_NUMBERS = (Look.LOST_PRECISION.value, OTHER_VALUES)


def surveyed(finding: Finding, trials: Trials) -> Finding:
    """The finding, whose case is the smallest, with a rule for each set of regions in which dtypes fail alike."""
    case = finding.case
    sweep = case.geometry
    assert isinstance(sweep, Sweep)
    whole = dataclasses.replace(case, geometry=sweep.at(""))
    others = [other for dtype in DTYPES for other in changed(whole, dtype=dtype) if not trials.domain.excludes(other)]
    outcomes = dict(zip([whole, *others], trials.pool.map(lambda each: _measured(each, trials), [whole, *others])))
    regions: dict[str, list[str]] = collections.defaultdict(list)
    for each, outcome in outcomes.items():
        breaches = outcome.breaches if outcome else ()
        regions[each.dtype] += [breach.region for breach in breaches if _is_alike(breach, sweep, finding.outcome)]
    if own := sweep.region(case.dtype):
        regions[case.dtype].append(own)
    dtypes: dict[tuple[str, ...], list[str]] = collections.defaultdict(list)
    for dtype, found in regions.items():
        if found:
            dtypes[tuple(sorted(set(found)))].append(dtype)
    rules = tuple(_rule(case, names, list(found)) for found, names in dtypes.items())
    signature = finding.outcome.signature
    return dataclasses.replace(
        finding,
        rules=rules,
        conditions=rules,
        signatures=_OF_NUMBERS if signature in ("", *_OF_NUMBERS) else (signature,),
        variation=Variation(exact=all(outcomes.values())),
    )


def _measured(case: Case, trials: Trials) -> Outcome | None:
    """None once the time is up."""
    return trials.pool.check(Check(case, target=trials.target, measure=True)) if trials.seconds_left else None


def _is_alike(breach: Breach, sweep: Sweep, outcome: Outcome) -> bool:
    signature = "" if outcome.signature in _OF_NUMBERS else outcome.signature
    return symptom_of_sweep(sweep, breach.grade) == outcome.symptom and breach.look == signature


def _rule(case: Case, dtypes: list[str], regions: list[str]) -> Condition:
    needs: dict[str, Need] = {"op": case.op, "elementwise": case.features["elementwise"]}
    needs |= {name: True for name in (*_OF_THE_SWEEP, "highest_accuracy") if name in case.features}
    needs.setdefault("slope", False)
    if case.result_dtype:
        needs["result_dtype"] = case.result_dtype
    return Condition(needs | {"dtype": dtypes, "region": regions})
