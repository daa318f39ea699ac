"""The cases that took new paths through XLA or showed a new fault. A search varies them, and so does the next."""

import collections
import dataclasses
import math

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import DEFAULT
from opsuite.runner.outcome import Outcome

_MOST_SAVED = 400
# The time that a case earns for its variations. Faults lie close together, so a failure earns far more than a path.
_SECONDS_FOR_A_FAILURE, _SECONDS_FOR_A_PATH = 10.0, 0.15
_FAILURES_OF_A_FAULT = 2
# A single new path is mostly an old operation on another dtype.
_FEWEST_PATHS, _MOST_PATHS = 2, 6
# What a variation is taken to need beyond its origin's time.
_ADDED_SECONDS = 0.2


@dataclasses.dataclass(frozen=True)
class Saved:
    jax: str
    cases: tuple[Case, ...]
    paths: tuple[str, ...]


class Corpus:
    def __init__(self, jax: str, saved: Saved | None = None):
        """Each case that was `saved` is varied once more. Under another version of JAX, every path is new again."""
        self._jax, self._cases = jax, collections.deque(saved.cases if saved else (), _MOST_SAVED)
        self._paths = set(saved.paths if saved and saved.jax == jax else ())
        self._turns = collections.deque((case, 1) for case in self._cases)
        """Each case with the number of variations that it is still to get."""

    def add(self, case: Case, outcome: Outcome, sighting: int = 0) -> None:
        """`sighting` is 1 for the first failure that shows a fault, 2 for the next, and 0 if the case did not fail."""
        new_paths = len(set(outcome.paths) - self._paths)
        self._paths.update(outcome.paths)
        variations = math.floor(0.5 + _earned_seconds(new_paths, sighting) / (_ADDED_SECONDS + outcome.seconds))
        if variations and outcome.verdict != "hang":
            plain = dataclasses.replace(case, context=dataclasses.replace(case.context, compiler_setting=DEFAULT))
            self._cases.append(plain)
            self._turns.append((plain, variations))

    def pick(self) -> Case | None:
        """The next case to vary, if any is due. They take turns."""
        if not self._turns:
            return None
        case, left = self._turns.popleft()
        if left > 1:
            self._turns.append((case, left - 1))
        return case

    def saved(self) -> Saved:
        return Saved(self._jax, tuple(self._cases), tuple(sorted(self._paths)))


def _earned_seconds(new_paths: int, sighting: int) -> float:
    if sighting:
        return _SECONDS_FOR_A_FAILURE if sighting <= _FAILURES_OF_A_FAULT else 0
    return _SECONDS_FOR_A_PATH * min(new_paths, _MOST_PATHS) if new_paths >= _FEWEST_PATHS else 0
