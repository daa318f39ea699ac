"""The cases that took rare paths through XLA. A search varies them, and the next search starts from them."""

import collections
import dataclasses
import heapq
import itertools
import math
import random
import re
from collections.abc import Mapping

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import DEFAULT
from opsuite.cases.features import STEP_FEATURES
from opsuite.errors import require
from opsuite.runner.outcome import Outcome

_MOST_ENTRIES, _FEWEST_ENTRIES = 400, 20
_MOST_SAVED_PATHS = 100_000
_RAREST = 16
_PICKS_A_WEIGHING = 20
# A failure with a new symptom counts as this many new paths, since faults lie close together.
_SYMPTOM_WEIGHT = 8
_CROSSED = re.compile(r"uses_|sharded_|mesh_2d|uneven_split|explicit_sharding|mixed_|algorithm|grad$|jvp$|vmap$")


@dataclasses.dataclass
class Entry:
    case: Case
    paths: tuple[str, ...]
    """The rarest that it took."""
    seconds: float
    picks: int = 0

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

    def add(self, case: Case, outcome: Outcome) -> None:
        paths = _paths(case, outcome)
        self._counts.update(set(paths))
        rarest = tuple(heapq.nsmallest(_RAREST, paths, self._counts.__getitem__))
        if rarest and self._counts[rarest[0]] == 1:
            plain = dataclasses.replace(case, context=dataclasses.replace(case.context, compiler_setting=DEFAULT))
            self._entries.append(Entry(plain, rarest, round(outcome.seconds, 3)))

    def pick(self) -> Case | None:
        """A case to vary, once there are enough to choose from."""
        if not self._queue and len(self._entries) >= _FEWEST_ENTRIES:
            self._entries = self._best()
            weights = list(map(self._worth, self._entries))
            self._queue = self._random.choices(self._entries, weights, k=_PICKS_A_WEIGHING)
        if not self._queue:
            return None
        entry = self._queue.pop()
        entry.picks += 1
        return entry.case

    def saved(self) -> Saved:
        return Saved(self._jax, tuple(self._best()), dict(self._counts.most_common(_MOST_SAVED_PATHS)))

    def _best(self) -> list[Entry]:
        return heapq.nlargest(_MOST_ENTRIES, self._entries, self._worth)

    def _worth(self, entry: Entry) -> float:
        """Rare paths for each second. It falls as the entry's variations take those paths, and as they fail to."""
        rarity = 0.01 + sum(1 / max(1, self._counts[path]) for path in entry.paths)
        return (rarity / (0.05 + entry.seconds)) ** 2 / (1 + entry.picks / 4)


def _paths(case: Case, outcome: Outcome) -> list[str]:
    """What a pass did counts again for each kind of case that it did it to."""
    if outcome.verdict == "hang":
        return []
    traits = [*case.corners, *(name for name in case.features if name in STEP_FEATURES or _CROSSED.match(name))]
    rewrites = [path for path in outcome.paths if path.startswith("pass ")]
    symptom = [f"{outcome.symptom} in {case.op}"] * _SYMPTOM_WEIGHT * outcome.failed
    return [*symptom, *outcome.paths, *map(" ".join, itertools.product(rewrites, dict.fromkeys(traits)))]
