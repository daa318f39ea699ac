"""From the names that a user gives to distinct cases, with an account of everything else."""

import collections
import difflib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from opsuite.cases.case import Case
from opsuite.datasets import DATASETS
from opsuite.errors import CannotRun, InputError
from opsuite.formats import registry
from opsuite.formats.base import Entry, Note, ReadOptions
from opsuite.formats.scale_down import scale_down
from opsuite.formats.text import read_start
from opsuite.options import TIERS


def read_source(name: str, options: ReadOptions) -> Iterator[Entry]:
    """The entries of a dataset, a file or a folder, read as they are asked for."""
    if name in DATASETS:
        return _read_dataset(name, options)
    return _read_first(name, options)


def _read_dataset(name: str, options: ReadOptions) -> Iterator[Entry]:
    dataset = DATASETS[name]
    yield from dataset.cases(options.tiers)
    if filtered := dataset.filtered(options.tiers):
        yield Note("left out", "a combination that the dataset's own filter rules out", name, filtered)
    if others := dataset.size(TIERS) - dataset.size(options.tiers):
        reason = f"not in the tier {' or '.join(options.tiers)}" if options.tiers else "a known bug (--tier known-bug)"
        yield Note("left out", reason, name, others)


def _read_first(name: str, options: ReadOptions) -> Iterator[Entry]:
    """Reads the first of the places that `name` may mean to have any cases."""
    places = _places(name)
    found = [path for path in places if os.path.exists(path)]
    if not found:
        hint = "".join(f". Did you mean the dataset {near}?" for near in difflib.get_close_matches(name, DATASETS, 1))
        raise InputError(f"{name} is no dataset and no file; tried {', '.join(map(str, places))}{hint}")
    if len(found) == 1:
        yield from _read_path(found[0], options)
        return
    for path in found:
        if _has_cases(path, options):
            if path != found[0]:
                yield Note("warning", f"no cases here, so {path} is read instead", str(found[0]))
            yield from _read_path(path, options)
            return
    raise InputError(f"{name} has no cases in any of {', '.join(map(str, found))}")


def _places(name: str) -> list[Path]:
    if os.path.dirname(name) or name in ("", ".", ".."):
        return [Path(name)]
    return [Path(name), *(folder / "test_data" / name for folder in (Path.cwd(), *Path.cwd().parents))]


def _has_cases(path: Path, options: ReadOptions) -> bool:
    try:
        return any(isinstance(entry, Case) for entry in _read_path(path, options))
    except InputError:
        return False


def _read_path(path: Path, options: ReadOptions) -> Iterator[Entry]:
    if path.is_fifo():
        return _read_pipe(path, options)
    readers = [registry.named(options.format)] if options.format else registry.recognised(path)
    if path.is_dir() and not any(reader.recognise(path, "") for reader in readers):
        return _read_folder(path, options)
    if readers:
        return (entry for reader in readers for entry in reader.read(path, options))
    if not read_start(path).strip():
        raise InputError(f"{path} is empty")
    raise InputError(f"cannot tell the format of {path}; name it with --format: {', '.join(registry.READERS)}")


def _read_pipe(pipe: Path, options: ReadOptions) -> Iterator[Entry]:
    """A pipe gives its text once, and telling its format would use that up."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, pipe.name)
        try:
            with open(pipe, "rb") as source, open(copy, "wb") as target:
                shutil.copyfileobj(source, target)
        except OSError as error:
            raise CannotRun(f"cannot copy {pipe} to {copy}: {error.strerror}") from None
        yield from _read_path(copy, options)


def _read_folder(folder: Path, options: ReadOptions) -> Iterator[Entry]:
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        try:
            readers = [registry.named(options.format)] if options.format else registry.recognised(path)
            if any(reader.recognise(path, read_start(path)) for reader in readers):
                yield from _read_path(path, options)
            else:
                yield Note("left out", f"a file that is not in {options.format or 'a known'} format", str(path))
        except InputError as error:
            yield Note("warning", str(error))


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
        self.names, self.options, self._warn, self._scale_to = list(names), options, warn, scale_to
        self._reset()

    def _reset(self) -> None:
        self.read = self.duplicates = self.scaled = self.warnings = 0
        self._notes: collections.Counter[tuple[str, str]] = collections.Counter()
        self._first_seen: dict[tuple[str, str], str] = {}

    def __iter__(self) -> Iterator[Case]:
        self._reset()
        seen: set[str] = set()
        for name in self.names:
            for case in self._cases(name):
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

    def _cases(self, name: str) -> Iterator[Case]:
        before = self.read
        reasons: dict[str, None] = {}
        for entry in read_source(name, self.options):
            if isinstance(entry, Case):
                self.read += 1
                yield entry
            else:
                self._note(entry)
                if len(reasons) < 3:
                    reasons[entry.reason] = None
        # Among several sources, one that only lacks the tier asked for is no mistake.
        tiered = self.options.tiers and reasons and (self.read or name != self.names[-1])
        if self.read == before and not tiered:
            raise InputError(f"{name} has no cases: {'; '.join(reasons) or 'nothing in it describes one'}")

    def _note(self, note: Note) -> None:
        if note.kind != "warning":
            self._notes[note.kind, note.reason] += note.count
            self._first_seen.setdefault((note.kind, note.reason), note.where)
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
        for (kind, reason), count in self._notes.most_common():
            where = self._first_seen[kind, reason]
            lines.append(f"{count} {kind}: {reason}" + (f" (first at {where})" if where else ""))
        if self.warnings:
            lines.append(_counted(self.warnings, "warning"))
        return lines

    def to_json(self) -> dict[str, Any]:
        """The counts of `summary`."""
        return {
            "names": self.names,
            "read": self.read,
            "distinct": self.read - self.duplicates,
            "duplicates": self.duplicates,
            "scaled": self.scaled,
            "warnings": self.warnings,
            "left_out": {reason: n for (kind, reason), n in self._notes.items() if kind == "left out"},
            "simplified": {reason: n for (kind, reason), n in self._notes.items() if kind == "simplified"},
        }


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
