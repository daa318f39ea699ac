"""Proposes few, narrow rules for the failures of a run."""

import collections
from collections.abc import Collection, Mapping

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, Need
from opsuite.cases.learning import LEFT_OUT, Learner, all_hold, clauses_on, joined
from opsuite.expected.xfail import Rule
from opsuite.program.features import Features
from opsuite.results.outcome import WRONG_VALUES, Outcome


def proposed(verdicts: Mapping[Case, Outcome], failing: Collection[Case]) -> list[Rule]:
    """Each rule covers some of `failing`, and no case that passed unless no feature tells the two apart."""
    groups = collections.defaultdict(list)
    for case, outcome in verdicts.items():
        if case in failing:
            groups[outcome.verdict, "" if outcome.symptom == WRONG_VALUES else outcome.symptom].append(case)
    passing = [case.features for case, outcome in verdicts.items() if outcome.passed]
    rules = []
    for (verdict, symptom), left in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        left.sort(key=lambda case: (len(case.features), case.id))
        while left:
            where = _separating([case.features for case in left], passing)
            covered = [case for case in left if where.holds(case.features)]
            left = [case for case in left if not where.holds(case.features)]
            seen = f"{len(covered)} cases, such as" if len(covered) > 1 else "1 case:"
            reason = f"{seen} {covered[0].name[:120]}: {verdicts[covered[0]].summary[:160]}"
            rules.append(Rule(where=where, verdict=verdict, symptom=symptom, reason=reason))  # type: ignore[arg-type]
    return rules


def _separating(failing: list[Features], passing: list[Features]) -> Condition:
    """Holds of the first failing case, of as many others as it can, and of no passing one that it can rule out."""
    offered = [clause for name in failing[0] for clause in clauses_on(name, failing)]
    learner = Learner(offered, failing, passing, failing)
    # A guess that had to rule out every pass at once would start from whatever is rarest in the first case.
    guess = learner.best(admitted=LEFT_OUT * len(failing) / (1 + len(passing)))
    for admitted in (0.3, 1, 3, 10, 10 + LEFT_OUT * len(failing)):
        guess = learner.best(admitted, start=guess)
    where: dict[str, Need] = {}
    for name, need in joined(guess).needs.items():
        where[name] = need[0] if isinstance(need, list) and len(need) == 1 else need
    return _narrowed(where, [features for features in failing if all_hold(guess, features)])


def _narrowed(where: dict[str, Need], covered: list[Features]) -> Condition:
    """With the operator and the dtype too, where all the cases that it covers share them."""
    shared: dict[str, Need] = {}
    for name in ("op", "dtype", "dtype_family", "sharding", "derivative"):
        if name in covered[0] and all(features.get(name) == covered[0][name] for features in covered):
            shared[name] = covered[0][name]
    if "op" not in shared and not where:
        shared["op"] = sorted({str(features["op"]) for features in covered})
    needs = shared | {name: need for name, need in where.items() if name not in shared}
    if "dtype" in shared:
        del needs["dtype_family"]
    return Condition(needs)
