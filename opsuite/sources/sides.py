"""The two sides of a comparison. Each is a whole program on an engine of its own, or a run that was saved."""

import dataclasses
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from opsuite.cases.domain import Domain
from opsuite.database.finding import version
from opsuite.differences.comparison import Comparison
from opsuite.differences.side import SUFFIX, Saved
from opsuite.engine.engine import Engine, Source
from opsuite.engine.summary import Summary
from opsuite.errors import CannotRun, InputError
from opsuite.options import SharedOptions
from opsuite.protocol.requests import Saving
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.results.difference import Difference, SideReport
from opsuite.results.inspection import Profile
from opsuite.results.outcome import FAILURES
from opsuite.sources.programs import Programs
from opsuite.sources.side_plans import SidePlan

RunSource = Callable[[Source[Any], SharedOptions, Settings], Summary]


@dataclasses.dataclass(frozen=True)
class Ran:
    plan: SidePlan
    summary: Summary


@dataclasses.dataclass(frozen=True)
class Compared:
    runs: tuple[Ran, ...]
    difference: Difference | None = None
    """None where a run came to no verdict."""
    profile: Profile | None = None


class _Side(Programs):
    """`then` is called once it has run. It returns the releases between which the program has only changed, if any."""

    def __init__(self, plan: SidePlan, saving: Saving, then: Callable[[], tuple[Difference, tuple[str, ...]] | None]):
        super().__init__([plan.program], Domain(), saving)
        self._then = then

    def check(self, engine: Engine, item: Target) -> None:
        super().check(engine, item)
        self.doing = "comparing"
        if change := self._then():
            self._checks[item].keep_change(*change)

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        summary = super().completed(engine, summary)
        way = self._programs[0].way
        named = (dataclasses.replace(x, name=f"{x.name}, {way}") if way else x for x in summary.profiles)
        return dataclasses.replace(summary, profiles=tuple(named))


def saved(plan: SidePlan, path: str, run: RunSource) -> Summary:
    """An earlier file stays whole until the new one is."""
    with tempfile.TemporaryDirectory(prefix=".opsuite-", dir=Path(path).parent) as folder:
        file = Path(folder, f"side{SUFFIX}").resolve()
        summary = run(_Side(plan, Saving(str(file)), lambda: None), plan.shared, plan.settings)
        if not file.exists():
            return dataclasses.replace(summary, hindrances=(*summary.hindrances, f"it gave no results for {path}"))
        shutil.move(file, path)
    return dataclasses.replace(summary, notes=(f"{path} holds the run, with its arguments and results.",))


class Sides:
    def __init__(self, sides: Sequence[SidePlan | Saved], run: RunSource):
        self._sides = sides
        self._run = run
        self._saved = {index: side for index, side in enumerate(sides) if isinstance(side, Saved)}
        self._compared: Compared | None = None

    def compared(self) -> Compared:
        plans = {index: side for index, side in enumerate(self._sides) if isinstance(side, SidePlan)}
        settings = {index: plan.settings for index, plan in plans.items()}  # Bad ones are refused before any work.
        runs: dict[int, Ran] = {}
        with tempfile.TemporaryDirectory(prefix="opsuite-") as folder:
            for index, plan in plans.items():
                runs[index] = self._ran(index, plan, settings[index], Path(folder, f"{index}{SUFFIX}"))
                if index not in self._saved and not self._has_failed(runs[index].summary):
                    return Compared(tuple(runs.values()))
            if not plans:
                self._compare()
        compared = self._compared or Compared((), self._without_results(runs))
        return dataclasses.replace(compared, runs=tuple(runs.values()))

    def _ran(self, index: int, plan: SidePlan, settings: Settings, path: Path) -> Ran:
        peer = self._sides[1 - index]
        is_same = isinstance(peer, SidePlan) and plan.program.name == peer.program.name
        saving = Saving(str(path), moves_constants=not is_same)
        if other := self._saved.get(1 - index):
            is_one_module = is_same and isinstance(peer, SidePlan) and plan.shared == peer.shared
            saving = Saving(str(path), str(Path(other.path).resolve()), is_same, not is_one_module)

        def then() -> tuple[Difference, tuple[str, ...]] | None:
            if path.exists():
                self._saved[index] = Saved(str(path))
            if len(self._saved) < 2:
                return None
            difference = self._compare()
            releases = tuple(sorted({side.environment.jax for side in difference.sides}, key=version))
            is_right = all(side.verdict != "wrong" for side in difference.sides)
            is_one_program = len({each.side.program for each in self._saved.values()}) == 1
            has_changed = difference.verdict == "differs" and is_right and len(releases) == 2
            return (difference, releases) if has_changed and is_one_program else None

        try:
            return Ran(plan, self._run(_Side(plan, saving, then), plan.shared, settings))
        except CannotRun as error:
            if plan.flags:
                raise InputError(f"XLA does not start with the flags {plan.flags}: {error}") from None
            raise

    def _has_failed(self, summary: Summary) -> bool:
        return not summary.interrupted and any(report.verdict in FAILURES for report in summary.programs or ())

    def _compare(self) -> Difference:
        comparison = Comparison(self._saved[0], self._saved[1])
        difference = comparison.difference()
        first, second = (self._saved[index].side for index in (0, 1))
        if second.way == "unsharded" and not first.is_sharded:
            note = "nothing in it is sharded, so both sides are one program"
            difference = dataclasses.replace(difference, notes=(*difference.notes, note))
        self._compared = Compared((), difference, comparison.profile())
        return difference

    def _without_results(self, runs: dict[int, Ran]) -> Difference:
        """A side raised an error, crashed or hung."""
        reports = []
        for index, side in enumerate(self._sides):
            if isinstance(side, Saved):
                own = side.side
                name = Path(side.path).name
                reports.append(SideReport(name=name, environment=own.environment, verdict=own.verdict))
            else:
                summary = runs[index].summary
                (report,) = summary.programs or ()
                reports.append(
                    SideReport(
                        name=side.name, environment=summary.environment, verdict=report.verdict, summary=report.summary
                    )
                )
        failed = [report for index, report in enumerate(reports) if index not in self._saved]
        words = "; ".join(f"{report.name} gives no results: {report.verdict}: {report.summary}" for report in failed)
        return Difference(verdict="differs" if len(failed) == 1 else None, summary=words, sides=tuple(reports))
