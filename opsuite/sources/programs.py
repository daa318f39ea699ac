"""Users' whole programs."""

import collections
import contextlib
import dataclasses
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from opsuite.cases.domain import Domain
from opsuite.engine.engine import Engine, Source
from opsuite.engine.summary import ProgramReport, Summary
from opsuite.errors import InputError
from opsuite.formats.xla import dump
from opsuite.protocol.requests import ReadProgram, Saving
from opsuite.protocol.target import Target, code_of
from opsuite.results.inspection import Profile
from opsuite.sources.reduction import Tried
from opsuite.sources.whole import WholeCheck

_MOST_PLOTTED = 12
_MODULES = (".mlir", ".stablehlo", ".hlo")


def programs_in(names: Sequence[str]) -> list[str]:
    """A folder stands for the modules in it. A Python file counts only where it is named itself."""
    found: list[str] = []
    for name in names:
        if not (path := Path(name)).is_dir():
            if not path.is_file():
                raise InputError(f"{name} is no file; --whole takes StableHLO, HLO and Python files, and folders")
            found.append(name)
            continue
        before = len(found)
        files = sorted(file for file in path.rglob("[!.]*") if file.is_file())
        for folder in dict.fromkeys(file.parent for file in files):
            inside = [file for file in files if file.parent == folder]
            firsts = dump.first_stages(file.name for file in inside)
            own = (f for f in inside if not any(map(dump.is_part, f.relative_to(path).parts)) and f.suffix in _MODULES)
            found += map(str, sorted([*own, *(file for file in inside if file.name in firsts)]))
        if len(found) == before:
            raise InputError(
                f"{name} holds no module: no file of an XLA dump, and none that ends in {', '.join(_MODULES)}"
            )
    return list(dict.fromkeys(found))


class Programs(Source[Target]):
    noun = "program"

    def __init__(self, programs: Sequence[Target], domain: Domain, saving: Saving | None = None):
        """A program outside the `domain` is skipped."""
        self._saving = saving
        self.total = len(programs)
        self._programs = programs
        self._domain = domain
        self._checks: dict[Target, WholeCheck] = {}
        self._unread: dict[Target, str] = {}
        self._windows: Tried = {}
        self._in_python = threading.Lock()

    def items(self, engine: Engine) -> Iterator[Target]:
        """Modules come first, since a worker that has run a Python file must start again for anything else."""
        return iter(sorted(self._programs, key=lambda program: code_of(program) is not None))

    def check(self, engine: Engine, item: Target) -> None:
        """One program in Python is checked and examined at a time, since each worker may hold its weights."""
        with self._in_python if code_of(item) else contextlib.nullcontext():
            self.doing = f"running {Path(item.shown).name}"
            try:
                outline = engine.pool.ask(ReadProgram(target=item))
            except InputError as error:  # A file that cannot be read does not keep the others from running.
                self._unread[item] = str(error)
                return
            check = WholeCheck(engine, item, outline, self._domain, self._windows, self._saving)
            self._checks[item] = check
            check.run(self._say)
            if code_of(item):
                engine.triage.settle()

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        checks = [check for program in self._programs if (check := self._checks.get(program)) and check.verdict]
        reports: list[ProgramReport] = [check.report() for check in checks]
        unchecked = sum((collections.Counter(report.unchecked) for report in reports), collections.Counter[str]())
        unread = [self._unread[program] for program in self._programs if program in self._unread]
        return dataclasses.replace(
            summary,
            programs=tuple(reports),
            profiles=_profiles(checks),
            unchecked=dict(unchecked.most_common()),
            missed=tuple(check.name for check in checks if check.is_missed),
            not_reached=len(self._programs) - summary.cases,
            bad_input=(*summary.bad_input, *unread),
        )

    def _say(self, doing: str) -> None:
        self.doing = doing


def _profiles(checks: Sequence[WholeCheck]) -> tuple[Profile, ...]:
    """A dump may hold hundreds of modules. Those that failed come first."""
    plotted = sorted(
        (check for check in checks if check.profile.steps), key=lambda x: not (x.verdict and x.verdict.failed)
    )
    return tuple(check.profile for check in plotted[:_MOST_PLOTTED])
