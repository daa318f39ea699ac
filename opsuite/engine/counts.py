"""The verdicts of a run, counted."""

import collections

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import COMPILER_SETTINGS
from opsuite.engine.summary import Bug, Summary
from opsuite.ops.kernel import features
from opsuite.results.environment import Info
from opsuite.results.outcome import Outcome
from opsuite.search.coverage import Coverage

# So many refusals of one kind of case, and no check of it, are no accident.
_NO_CHANCE = 4


class Counts:
    def __init__(self) -> None:
        self.verdicts: collections.Counter[str] = collections.Counter()
        self.coverage = Coverage()
        self.bound_used: float | None = None
        self.unfinished: list[str] = []
        """The names of cases that took most of the run's time, and got no verdict."""
        self._reasons = {verdict: collections.Counter[str]() for verdict in ("unsupported", "skipped")}
        self._internal: dict[str, Bug] = {}
        """One for each symptom."""
        self._settings: collections.Counter[str] = collections.Counter()
        self._gradients: dict[object, bool] = {}
        """For each argument of a kernel whose gradient was tried: whether that was ever checked."""
        self._crossed: set[str] = set()
        self._refused: collections.Counter[str] = collections.Counter()
        """Each way in which a kernel's size lay beyond a tile: where that was checked, and how often it was refused."""
        self._weak = self._idle = self._judged = self._candidates = self._estimated = 0
        self._sampled = 0

    @property
    def cases(self) -> int:
        return self.verdicts.total()

    def add(self, case: Case, outcome: Outcome) -> None:
        self.verdicts[outcome.verdict] += 1
        self.coverage.add(case, outcome)
        self._settings[case.context.compiler_setting] += 1
        self._candidates += outcome.candidates
        if gradient := case.features.get("gradient"):
            self._gradients[gradient] = self._gradients.get(gradient, False) or outcome.checked
        if outcome.checked:
            self._crossed.update(features.crossings(case.features))
        elif outcome.verdict == "unsupported":
            self._refused.update(features.crossings(case.features))
        if outcome.weak:
            self._weak += 1
        if outcome.sampled:
            self._sampled += 1
        if outcome.estimated:
            self._estimated += 1
        if outcome.idle and outcome.passed:
            self._idle += 1
        if outcome.passed and not (outcome.weak or outcome.idle):
            self._judged += 1
        if outcome.bound_used is not None:
            self.bound_used = max(self.bound_used or 0.0, outcome.bound_used)
        if outcome.verdict in self._reasons:
            self._reasons[outcome.verdict][outcome.symptom or outcome.summary] += 1
        if outcome.verdict == "internal":
            self._internal.setdefault(outcome.symptom, Bug(outcome.summary, case, outcome.trace.log))

    def summary(self, info: Info, seconds: float) -> Summary:
        lists_candidates = any(COMPILER_SETTINGS[name].lists_candidates for name in self._settings)
        missed = [f"the gradient of {name}" for name, checked in self._gradients.items() if not checked]
        never = (about for about, count in self._refused.items() if count >= _NO_CHANCE and about not in self._crossed)
        missed += [f"every case where {about}, which the kernel refuses and DOMAIN allows" for about in sorted(never)]
        return Summary(
            cases=self.cases,
            seconds=round(seconds, 2),
            verdicts=dict(self.verdicts),
            weak=self._weak,
            sampled=self._sampled,
            idle=self._idle,
            estimated=self._estimated,
            judged=self._judged,
            unsupported=dict(self._reasons["unsupported"].most_common()),
            skipped=dict(self._reasons["skipped"].most_common()),
            internal=tuple(self._internal.values()),
            missed=(*missed, *self.unfinished),
            coverage=self.coverage.checked(None),
            environment=info.environment,
            traits=info.traits,
            caveats=info.caveats,
            compiler_settings=dict(self._settings.most_common()),
            autotuner_candidates=self._candidates if lists_candidates else None,
            bound_used=self.bound_used if info.traits.declares_its_cases else None,
        )
