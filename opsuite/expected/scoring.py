"""From verdicts to a scorecard."""

import collections
from collections.abc import Callable, Iterable, Mapping

from opsuite.cases.case import Case
from opsuite.cases.features import STEP_FEATURES
from opsuite.ops import OPERATORS
from opsuite.program.dtypes import DTYPES, family
from opsuite.results.outcome import Outcome
from opsuite.results.scorecard import Missing, Score, Scorecard
from opsuite.results.symptoms import normalised

Verdicts = Mapping[Case, Outcome]
_COLUMNS = {"pass": "pass_", "inexact": "pass_", "crash": "crashed", "hang": "crashed", "internal": "skipped"}
_TRANSFORMS = ("grad", "jvp", "vmap", "scan", "eager")
_MOST_MISSING = 5
# A feature is missing where at least this share of its cases is refused. A compiler folds a few of them away.
_REFUSED = 0.7


def scorecard(profile: str, of: int, verdicts: Verdicts) -> Scorecard:
    def by(names: Callable[[Case], Iterable[str]], order: Iterable[str] = ()) -> dict[str, Score]:
        groups = collections.defaultdict(list)
        for case, outcome in verdicts.items():
            for name in set(names(case)):
                groups[name].append(outcome)
        return {name: _score(groups[name]) for name in [*(x for x in order if x in groups), *sorted(groups)]}

    return Scorecard(
        profile=profile,
        of=of,
        total=_score(verdicts.values()),
        operators=by(lambda case: [case.op], OPERATORS),
        dtypes=by(lambda case: [case.dtype], DTYPES),
        features=by(_features),
        missing=_missing(verdicts),
    )


def _score(outcomes: Iterable[Outcome]) -> Score:
    return Score(**collections.Counter(_COLUMNS.get(outcome.verdict, outcome.verdict) for outcome in outcomes))


def _features(case: Case) -> list[str]:
    """Its contexts, its kinds of step and its operator's corners."""
    features = case.features
    steps = [name for name in features if name.startswith("has_") and name in STEP_FEATURES]
    corners = [f"{case.op} {corner}" for corner in case.corners if corner not in steps]
    return [*case.kinds, *(name for name in (*_TRANSFORMS, "algorithm") if name in features), *steps, *corners]


def _missing(verdicts: Verdicts) -> tuple[Missing, ...]:
    """The one that most refused cases have comes first. A case that lacks two things counts for the first."""

    def needs(case: Case) -> set[str]:
        kind = family(case.dtype)
        dtypes = case.plan.dtypes
        mixed = [f"{case.op} {name}" for name in ("mixed_result", "mixed_operands") if name in case.features]
        return {
            case.op,
            *dtypes,
            *map(family, dtypes),
            f"{kind} {case.op}",
            f"{case.dtype} {case.op}",
            *mixed,
            *_features(case),
        }

    having = collections.defaultdict(list)
    for case in verdicts:
        for need in needs(case):
            having[need].append(case)
    left = {case for case, outcome in verdicts.items() if outcome.verdict in ("unsupported", "skipped")}
    found = list[Missing]()
    while left and len(found) < _MOST_MISSING:
        refused = {need: left.intersection(cases) for need, cases in having.items()}
        passing = {need: sum(verdicts[case].passed for case in cases) for need, cases in having.items()}
        able = [
            need for need, cases in refused.items() if len(cases) >= max(1, _REFUSED * (len(cases) + passing[need]))
        ]
        if not able:
            break
        best = min(able, key=lambda need: (-len(refused[need]), passing[need], len(need), need))
        reasons = collections.Counter(verdicts[x].symptom or normalised(verdicts[x].summary) for x in refused[best])
        found.append(Missing(best, len(refused[best]), min(reasons, key=lambda reason: (-reasons[reason], reason))))
        left -= refused[best]
    return tuple(found)
