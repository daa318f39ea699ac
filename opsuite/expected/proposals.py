"""Proposes few, narrow rules for the failures of a run."""

import collections
import math
import re
from collections.abc import Collection, Iterator, Mapping

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, Need, meets
from opsuite.expected.xfail import Rule
from opsuite.results.outcome import WRONG_VALUES, Outcome

_Need = tuple[str, Need]
# These hold of a case by chance more often than they cause anything.
_BY_CHANCE = re.compile(
    r".*_not_multiple_of_.*|elements|terms|result_size|steps|longest_axis|.*_operand\d|has_(constant|identity)"
)
_ALWAYS_SAID = ("op", "dtype", "dtype_family")


def proposed(verdicts: Mapping[Case, Outcome], failing: Collection[Case]) -> list[Rule]:
    """Each rule covers some of `failing`, and no case that passed unless no feature tells the two apart."""
    groups = collections.defaultdict(list)
    for case in (case for case in verdicts if case in failing):
        outcome = verdicts[case]
        groups[outcome.verdict, "" if outcome.symptom == WRONG_VALUES else outcome.symptom].append(case)
    passing, rules = [case for case, outcome in verdicts.items() if outcome.passed], []
    for (verdict, symptom), left in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        left.sort(key=lambda case: (len(case.features), case.id))
        while left:
            where = _narrowed(_separating(left, passing), left)
            covered, left = (
                [x for x in left if where.holds(x.features)],
                [x for x in left if not where.holds(x.features)],
            )
            seen = f"{len(covered)} cases, such as" if covered[1:] else "1 case:"
            reason = f"{seen} {covered[0].name[:120]}: {verdicts[covered[0]].summary[:160]}"
            rules.append(Rule(where=where, verdict=verdict, symptom=symptom, reason=reason))  # type: ignore[arg-type]
    return rules


def _needs_of(failing: list[Case]) -> Iterator[_Need]:
    """Those that the first case meets. A bound is its own value, or one further out that other cases have."""
    for name, value in failing[0].features.items():
        if type(value) is not int:
            yield name, value
            continue
        seen = sorted({other for case in failing if type(other := case.features.get(name)) is int})
        place = seen.index(value)
        yield from ((name, {"min": seen[i]}) for i in dict.fromkeys([0, place // 2, place]))
        yield from ((name, {"max": seen[i]}) for i in dict.fromkeys([-1, place]))


def _meeting(need: _Need, cases: list[Case]) -> list[Case]:
    return [case for case in cases if meets(need[1], case.features.get(need[0], False))]


def _separating(failing: list[Case], passing: list[Case]) -> list[_Need]:
    """Needs of the first failing case that rule out the passing ones, and keep as many of the failing as they can."""
    needs, offered = [], list(_needs_of(failing))
    while passing:
        left = [(need, _meeting(need, failing), _meeting(need, passing)) for need in offered]

        def worth(choice: tuple[_Need, list[Case], list[Case]], before: int = len(passing)) -> float:
            (name, need), kept, admitted = choice
            plausible = 0.2 if _BY_CHANCE.fullmatch(name) else 0.4 if isinstance(need, dict) else 1
            return plausible * len(kept) * math.log((1 + before) / (1 + len(admitted)))

        if not worth(best := max(left, key=worth)):
            break
        need, failing, passing = best
        needs.append(need)
    return needs


def _narrowed(needs: list[_Need], failing: list[Case]) -> Condition:
    """With the operator and the dtype too, where all the cases that it covers share them."""
    where: dict[str, Need] = {}
    for name, need in needs:
        earlier = where.get(name)
        where[name] = earlier | need if isinstance(earlier, dict) and isinstance(need, dict) else need
    covered = [case.features for case in failing if Condition(where).holds(case.features)]
    shared = {name: covered[0][name] for name in _ALWAYS_SAID if len({each[name] for each in covered}) == 1}
    shared |= {name: True for name in ("sharding", "derivative") if all(name in each for each in covered)}
    if "dtype" in shared:
        del shared["dtype_family"]
        where.pop("dtype_family", None)
    if "op" not in shared and not where:
        return Condition({"op": sorted({str(each["op"]) for each in covered}), **shared})
    return Condition({**shared, **where})
