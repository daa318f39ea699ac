"""Finds where a fault begins and ends in a list of releases. It runs nothing itself."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Literal

State = Literal["good", "bad", "unsupported", "skipped"]
"""`unsupported` is a release that lacks what the case needs; `skipped` one that gave no answer for another reason."""


@dataclasses.dataclass(frozen=True)
class Bounds:
    """The stretch of releases that fail. Between a good bound and its bad one, no release gave an answer."""

    last_good: str | None = None
    first_bad: str | None = None
    last_bad: str | None = None
    fixed_in: str | None = None


def search(releases: Sequence[str], likely: Sequence[str], probe: Callable[[str], State]) -> Bounds:
    """`releases` are oldest first. Starts from the first of `likely`, or else of the two ends, that fails.

    No release is probed twice. Like any bisection it takes the fault to be present between two releases that show it.
    """
    states: dict[str, State] = {}

    def state(release: str) -> State:
        if release not in states:
            states[release] = probe(release)
        return states[release]

    start = next((r for r in (*likely, *releases[-1:], *releases[:1]) if state(r) == "bad"), None)
    if start is None:
        return Bounds()
    at = releases.index(start)
    last_bad, fixed_in = _edge(releases[at:], states, state)
    first_bad, last_good = _edge(releases[at::-1], states, state)
    return Bounds(last_good, first_bad, last_bad, fixed_in)


def _edge(line: Sequence[str], states: dict[str, State], probe: Callable[[str], State]) -> tuple[str, str | None]:
    """Going along `line` from its first release, which is bad: the last bad one, and the good one after it."""
    while True:
        good = next((i for i, release in enumerate(line) if states.get(release) == "good"), len(line))
        bad = max(i for i in range(good) if states.get(line[i]) == "bad")
        # Features do not come and go, so that what lies between two releases that lack one need not be installed.
        lacking = [i for i in range(bad, good) if states.get(line[i]) == "unsupported"]
        assumed = range(lacking[0], lacking[-1]) if lacking else ()
        left = [line[i] for i in range(bad, good) if line[i] not in states and i not in assumed]
        if not left:
            return line[bad], line[good] if good < len(line) else None
        probe(line[-1] if line[-1] in left else left[len(left) // 2])
