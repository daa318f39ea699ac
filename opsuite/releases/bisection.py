"""Runs a finding's case under other JAX releases, and says which brought the fault in and which fixed it."""

import dataclasses
from collections.abc import Callable, Sequence

from packaging.version import Version

from opsuite.database.finding import Finding, Releases, version
from opsuite.database.history import Sighting
from opsuite.database.store import Database
from opsuite.errors import CannotRun, InputError
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import label_of
from opsuite.releases import index, uv
from opsuite.releases.rerunning import Rerun, needs_its_file, pool_on, rerunner
from opsuite.releases.search import Bounds, State, search
from opsuite.results.environment import Environment, parsed_label
from opsuite.results.symptoms import without_paths
from opsuite.triage.identity import has_symptom


@dataclasses.dataclass(frozen=True)
class Trial:
    """What became of the case on one release."""

    release: str
    state: State
    detail: str
    environment: Environment | None = None
    """None if the case never ran."""


@dataclasses.dataclass(frozen=True)
class Bisection:
    releases: tuple[str, ...]
    bounds: Bounds
    trials: tuple[Trial, ...]
    """Oldest release first."""

    @property
    def summary(self) -> str:
        last_good, first, last, fixed_in = dataclasses.astuple(self.bounds)
        if first is None:
            passed = ", ".join(trial.release for trial in self.trials if trial.state == "good")
            return f"not reproduced: it passes on {passed}" if passed else "no release could be checked"
        if last_good:
            start = f"last good {last_good}, first bad {first}{self._gap(last_good, first)}"
        else:
            start = f"always failed, back to {first}"
            start += " (nothing older could be checked)" if first != self.releases[0] else " (the oldest tried)"
        if fixed_in:
            return f"{start}; last bad {last}, fixed in {fixed_in}{self._gap(last, fixed_in)}"
        newest = "nothing newer could be checked" if last != self.releases[-1] else "the newest tried"
        return f"{start}; still fails on {last} ({newest})"

    def _gap(self, older: str, newer: str) -> str:
        """Names the releases that may be the true bound: those skipped, and those left off a narrowed list."""
        known = sorted({*self.releases, *index.SHIPPED}, key=Version)
        between = known[known.index(older) + 1 : known.index(newer)]
        names = ", ".join(between) if len(between) <= 3 else f"{between[0]} to {between[-1]}"
        return f" ({names} not checked)" if between else ""

    @property
    def record(self) -> Releases:
        return Releases(
            self.summary,
            **dataclasses.asdict(self.bounds),
            ran={trial.release: trial.state for trial in self.trials if trial.environment},
            skipped={t.release: without_paths(t.detail) for t in self.trials if t.state not in ("good", "bad")},
        )


def bisect(
    finding: Finding,
    settings: Settings | None = None,
    releases: Sequence[str] | None = None,
    seen_on: Sequence[str] = (),
    on_trial: Callable[[Trial], None] = lambda _: None,
) -> Bisection:
    """Stores nothing. The search starts near `seen_on`, the versions of JAX that showed the fault.

    `settings` must name the finding's target, if it has one; the backend is always the finding's.
    """
    backend, lower_only = parsed_label(finding.backend)
    settings = dataclasses.replace(settings or Settings(), backend=backend, lower_only=lower_only, workers=1)
    if finding.target is None:
        settings = dataclasses.replace(settings, target=None)
    elif label_of(settings.target) != finding.target:
        raise InputError(f"{finding.id} was found in the target {finding.target}; name that with --target")
    if backend not in ("cpu", "gpu") and not settings.lower_only:
        raise CannotRun(f"releases are installed for cpu and gpu only; replay it on {backend} with --python instead")
    line = tuple(sorted(set(index.releases() if releases is None else map(index.checked, releases)), key=Version))
    trials: dict[str, Trial] = {}

    def probe(release: str) -> State:
        trials[release] = trial = _try(finding, release, settings, rerunning)
        on_trial(trial)
        return trial.state

    with rerunner(finding, settings) as rerunning:
        bounds = search(line, _near(finding.between[1:] or seen_on, line), probe)
    return Bisection(line, bounds, tuple(trials[release] for release in line if release in trials))


def _near(seen_on: Sequence[str], releases: Sequence[str]) -> list[str]:
    """Each version itself if it is in the list, and otherwise its two neighbours there."""
    near: list[str] = []
    for seen in map(version, seen_on):
        near += [r for r in releases if Version(r) <= seen][-1:] + [r for r in releases if Version(r) >= seen][:1]
    return near


def _try(finding: Finding, release: str, settings: Settings, rerunning: Rerun) -> Trial:
    try:
        with pool_on(release, finding, settings) as pool:
            environment = pool.info.environment
            outcome = rerunning(pool)
    except uv.Absent:
        raise
    except (CannotRun, InputError) as error:
        return Trial(release, "skipped", str(error))
    if outcome.passed:
        return Trial(release, "good", outcome.verdict, environment)
    said = f"{outcome.verdict}: {outcome.summary}"
    if has_symptom(finding, outcome) or (needs_its_file(finding) and outcome.verdict == finding.outcome.verdict):
        return Trial(release, "bad", said, environment)
    state: State = "unsupported" if outcome.verdict == "unsupported" else "skipped"
    return Trial(release, state, f"fails in another way: {said}" if outcome.failed else said, environment)


def record(database: Database, finding: Finding, result: Bisection) -> Finding:
    """Stores the sightings and, if the fault showed at all, the result."""
    verdicts = {"good": "pass", "bad": finding.outcome.verdict}
    seen = [(verdicts[t.state], t.environment) for t in result.trials if t.state in verdicts and t.environment]
    stored = [(sighting.verdict, sighting.environment) for sighting in database.sightings(finding)]
    # All or none, oldest release first: `replay` goes by the latest sighting that is not of a newer release.
    if any(sighting not in stored for sighting in seen):
        for verdict, environment in seen:
            count = 0 if verdict == "pass" else 1
            database.add_sighting(finding, Sighting(environment=environment, verdict=verdict, count=count))
    if result.bounds.first_bad is None:
        return finding
    return database.save(finding, lambda stored: with_result(stored, result))


def with_result(finding: Finding, result: Bisection) -> Finding:
    """With `releases` filled in; if it is known, also with the release from which it is no longer excused."""
    known = finding.known
    bounds = result.bounds
    if known is not None and bounds.fixed_in and bounds.last_bad and not finding.flaky:
        # A narrowed list may overshoot a fix that is on record.
        earlier = known.fixed_in
        if not (earlier and version(bounds.last_bad) < version(earlier) < version(bounds.fixed_in)):
            known = dataclasses.replace(known, fixed_in=bounds.fixed_in)
    return dataclasses.replace(finding, releases=result.record, known=known)
