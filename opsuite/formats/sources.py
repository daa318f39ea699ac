"""From the names that a user gives to distinct cases, with an account of everything else."""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

from opsuite.cases.case import Case
from opsuite.errors import InputError
from opsuite.formats.account import Account
from opsuite.formats.base import NoCases, Note, ReadOptions, named
from opsuite.formats.places import is_shipped, read_source
from opsuite.formats.scale_down import scale_down


class Sources:
    """The distinct cases of some sources. Each iteration reads them afresh and starts the counts again.

    With `scale_to`, the limits on elements and on work, a case over them gives way to a smaller one.
    """

    def __init__(
        self,
        names: Sequence[str],
        options: ReadOptions,
        warn: Callable[[str], None],
        scale_to: tuple[int, int] | None = None,
    ):
        self.names = list(names)
        self.options = options
        self._warn = warn
        self._scale_to = scale_to
        self._reset()

    def _reset(self) -> None:
        self.read = self.duplicates = self.scaled = self.warnings = 0
        self._account = Account()
        self.is_reading_a_file = False
        """Whether the latest case is the user's own, and not one that ships with opsuite."""

    def __iter__(self) -> Iterator[Case]:
        self._reset()
        seen: set[str] = set()
        for case in self._all_cases():
            if case.id in seen:
                self.duplicates += 1
                continue
            seen.add(case.id)
            small = scale_down(case, *self._scale_to) if self._scale_to else case
            if small is not case:
                self.scaled += 1
                if small.id in seen:
                    self.duplicates += 1
                    continue
                seen.add(small.id)
            yield small

    def _all_cases(self) -> Iterator[Case]:
        """A source without cases is an error only if no other has any."""
        lacks: list[str] = []
        for name in self.names:
            try:
                lack = yield from self._cases(name)
            except NoCases as error:
                lack = str(error)
                if len(self.names) > 1:
                    self._note(Note("warning", lack))
            if lack:
                lacks.append(lack)
                self._note(Note("left out", "a source without cases", name))
        if lacks and not self.read:
            raise InputError(lacks[0] + (f". None of the {len(lacks)} sources has any" if lacks[1:] else ""))

    def _cases(self, name: str) -> Generator[Case, None, str]:
        """Returns why the source has no cases, if it has none."""
        before = self.read
        self.is_reading_a_file = not is_shipped(name)
        reasons: dict[str, None] = {}
        for entry in read_source(name, self.options):
            if isinstance(entry, Case):
                self.read += 1
                yield entry
            else:
                self._note(entry)
                if len(reasons) < 3 and entry.kind in ("warning", "left out"):
                    reasons[named(entry.name, entry.reason)] = None
        if self.read > before:
            return ""
        return f"{name} has no cases: {'; '.join(reasons) or 'nothing in it describes one'}"

    def _note(self, note: Note) -> None:
        if note.kind != "warning":
            self._account.add(note)
            return
        message = f"{note.where}: {note.reason}" if note.where else note.reason
        if self.options.strict:
            raise InputError(message)
        self.warnings += note.count
        self._warn(message)

    def summary(self) -> list[str]:
        """What has been read so far, and what of it was merged, scaled, simplified or left out."""
        total = f"{_counted(self.read, 'case')} read"
        if self.duplicates:
            total += f": {self.read - self.duplicates} distinct, {_counted(self.duplicates, 'duplicate')}"
        lines = [total]
        if self.scaled:
            lines.append(f"{self.scaled} scaled down to fit the size limits")
        lines += self._account.lines(brief=True)
        if self.warnings:
            lines.append(_counted(self.warnings, "warning"))
        return lines

    def to_json(self) -> dict[str, Any]:
        """The counts of `summary`, with every reason and name."""
        return {
            "names": self.names,
            "read": self.read,
            "distinct": self.read - self.duplicates,
            "duplicates": self.duplicates,
            "scaled": self.scaled,
            "warnings": self.warnings,
            **self._account.to_json(),
        }


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
