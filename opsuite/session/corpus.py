"""The cases that took rare paths through XLA or showed a rare fault. A search varies them, and so does the next."""

import collections
import dataclasses
import heapq
import math
import random
from collections.abc import Collection, Mapping

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import DEFAULT
from opsuite.errors import require
from opsuite.runner.outcome import Outcome

_MOST_ENTRIES, _FEWEST_ENTRIES = 400, 20
_MOST_SAVED_PATHS = 100_000
_RAREST = 16
_PICKS_A_WEIGHING = 20
# Faults lie close together, so up to half of all variations start from a failure.
_CASES_OF_A_FAULT, _PICKS_OF_A_FAILURE = 2, 30


@dataclasses.dataclass
class Entry:
    case: Case
    paths: tuple[str, ...]
    """The rarest that it took; or, if it failed, its faults."""
    seconds: float
    picks: int = 0
    failed: bool = False

    def __post_init__(self) -> None:
        require(
            0 <= self.seconds < math.inf and self.picks >= 0, "its seconds and picks must be finite and not negative"
        )


@dataclasses.dataclass(frozen=True)
class Saved:
    jax: str
    entries: tuple[Entry, ...]
    counts: Mapping[str, int]
    """How many cases took each path."""


class Corpus:
    def __init__(self, jax: str, saved: Saved | None = None):
        """What was `saved` under another version of JAX gives its cases, and every path is new again."""
        self._jax, self._entries = jax, list(saved.entries) if saved else []
        self._counts = collections.Counter(saved.counts if saved and saved.jax == jax else {})
        if saved and saved.jax != jax:
            self._entries = [dataclasses.replace(entry, picks=0) for entry in self._entries]
        self._queue: list[Entry] = []
        self._random = random.Random()

    def add(self, case: Case, outcome: Outcome, faults: Collection[str] = ()) -> None:
        if outcome.verdict == "hang":
            return
        paths = faults or outcome.paths
        self._counts.update(paths)
        rarest = tuple(heapq.nsmallest(_RAREST, paths, self._counts.__getitem__))
        if rarest and self._counts[rarest[0]] <= (_CASES_OF_A_FAULT if faults else 1):
            plain = dataclasses.replace(case, context=dataclasses.replace(case.context, compiler_setting=DEFAULT))
            self._entries.append(Entry(plain, rarest, round(outcome.seconds, 3), failed=bool(faults)))

    def pick(self) -> Case | None:
        """A case to vary, once there are enough to choose from."""
        if not self._queue and len(self._entries) >= _FEWEST_ENTRIES:
            self._entries = self._best()
            self._queue = self._chosen()
        if not self._queue:
            return None
        entry = self._queue.pop()
        entry.picks += 1
        return entry.case

    def saved(self) -> Saved:
        return Saved(self._jax, tuple(self._best()), dict(self._counts.most_common(_MOST_SAVED_PATHS)))

    def _best(self) -> list[Entry]:
        failures = [entry for entry in self._entries if entry.failed and entry.picks < _PICKS_OF_A_FAILURE]
        others = (entry for entry in self._entries if not entry.failed)
        return [*failures[-_MOST_ENTRIES:], *heapq.nlargest(_MOST_ENTRIES, others, self._worth)]

    def _chosen(self) -> list[Entry]:
        failures = heapq.nsmallest(_PICKS_A_WEIGHING // 2, (e for e in self._entries if e.failed), lambda e: e.picks)
        others = [entry for entry in self._entries if not entry.failed]
        count = _PICKS_A_WEIGHING - len(failures)
        return failures + (self._random.choices(others, list(map(self._worth, others)), k=count) if others else [])

    def _worth(self, entry: Entry) -> float:
        """Rare paths for each second. It falls as the entry's variations take those paths, and as they fail to."""
        rarity = 0.01 + sum(1 / max(1, self._counts[path]) for path in entry.paths)
        return (rarity / (0.05 + entry.seconds)) ** 2 / (1 + entry.picks / 4)
