"""The regression database: a folder that is read whole and written one file at a time."""

import contextlib
import dataclasses
import errno
import re
import secrets
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from opsuite.database import migration
from opsuite.database.files import CannotWrite, locked, read_json, readable_json, write_atomically, writing
from opsuite.database.finding import Finding
from opsuite.database.history import Dated, Run, Sighting
from opsuite.database.migration import NewerFormat
from opsuite.errors import InputError
from opsuite.program import records

T = TypeVar("T")
D = TypeVar("D", bound=Dated)


class Database:
    """Reads `folder`. Writes go there too, or to `outputs`, whose files then take precedence."""

    def __init__(self, folder: Path | str, outputs: Path | str | None = None):
        self.folder = Path(folder)
        self.outputs = Path(outputs) if outputs else self.folder
        self.problems: dict[Path, str] = {}
        """The files that could not be read, and why."""
        self._newer: set[Path] = set()
        if self.folder.is_file():
            raise InputError(f"the database {folder} is a file, not a folder")

    def _files(self, pattern: str) -> list[Path]:
        roots = dict.fromkeys([self.folder, self.outputs])
        return sorted({path.relative_to(root): path for root in roots for path in root.glob(pattern)}.values())

    def findings(self) -> list[Finding]:
        found = []
        for path in self._files("findings/*.json"):
            try:
                finding = _read_finding(path)
                if finding.id != path.stem:
                    raise InputError(f"it holds the finding {finding.id}")
                found.append(finding)
            except InputError as error:
                if path.exists():  # Another session may just have merged it away.
                    self.problems[path] = str(error)
                if isinstance(error, NewerFormat):
                    self._newer.add(path)
        return found

    def skipped(self) -> list[str]:
        return [f"{path} is skipped: {problem}" for path, problem in self.problems.items()]

    def find(self, prefix: str, among: list[Finding] | None = None) -> Finding:
        """By a unique start of its id, or of an id that was merged into it. `among` spares reading them all again."""
        among = self.findings() if among is None else among
        matches = [f for f in among if any(name.startswith(prefix) for name in (f.id, *f.merged))]
        matches = [finding for finding in matches if finding.id == prefix] or matches
        if len(matches) > 1:
            raise InputError(f"{prefix!r} could be any of {', '.join(finding.id for finding in matches)}")
        if not matches:
            for path, problem in self.problems.items():
                if path.stem.startswith(prefix):
                    raise InputError(f"{path}: {problem}")
            raise InputError(f"{self.folder} has no finding {prefix!r}; `opsuite findings` lists them")
        return matches[0]

    def save(self, finding: Finding, change: Callable[[Finding], Finding] = lambda stored: stored) -> Finding:
        """Stores `change` of the finding as it is on disk now, or of `finding` if it is not there yet."""
        name = f"findings/{finding.id}.json"
        with locked(self.outputs):
            path = next((root / name for root in (self.outputs, self.folder) if (root / name).exists()), None)
            try:
                stored = _read_finding(path) if path else None
            except InputError as error:
                advice = "" if isinstance(error, NewerFormat) else f"; `opsuite forget {finding.id}` removes it"
                raise OSError(f"{path} is left as it is: {error}{advice}") from None
            result = change(stored or finding)
            if result != stored:
                self.write(name, readable_json(result.to_json()) + "\n")
        return result

    def update(self, finding: Finding, **changes: Any) -> Finding:
        return self.save(finding, lambda stored: dataclasses.replace(stored, **changes))

    def forget(self, finding: Finding, unless_examined: bool = False) -> None:
        """With `unless_examined` it stays if another session or a user has meanwhile taken it up."""
        path = self.outputs / "findings" / f"{finding.id}.json"
        with locked(self.outputs):
            with contextlib.suppress(InputError):
                stored = _read_finding(path)
                adopted = stored.shrunk != "no" or stored.known != finding.known or self.sightings(finding)
                if unless_examined and adopted:
                    return
            self._delete(finding.id)

    def damaged(self, prefix: str) -> list[str]:
        """After `findings`: the ids of the unreadable ones that start so. A later opsuite's are not damaged."""
        unread = (path for path in self.problems if path.parent.name == "findings" and path not in self._newer)
        return [path.stem for path in unread if path.stem.startswith(prefix)]

    def delete(self, id: str) -> None:
        with locked(self.outputs):
            self._delete(id)

    def _delete(self, id: str) -> None:
        path = self._inside(f"findings/{id}.json")
        with writing(path):
            path.unlink(missing_ok=True)
        for kind in ("sightings", "reports"):
            with contextlib.suppress(OSError):
                folder = self._inside(f"{kind}/{id}")
                folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)

    def _inside(self, name: str) -> Path:
        """The place to write or delete `name`. A database comes from a repository, and its links may lead anywhere."""
        path = self.outputs / name
        if not path.parent.resolve().is_relative_to(self.outputs.resolve()):
            raise CannotWrite(errno.EPERM, "a symbolic link leads out of the database", str(path))
        return path

    def write(self, name: str, text: str) -> None:
        write_atomically(self._inside(name), text)

    def merge(self, kept: Finding, duplicate: Finding, source: "Database | None" = None) -> Finding:
        """Records that `duplicate`, of this database or of `source`, is the same fault as `kept`."""

        def absorb(stored: Finding) -> Finding:
            # Only the user's own merge may widen what they accepted.
            wider = stored if source and stored.known and not duplicate.known else duplicate
            own = (stored.outcome.signature,) * bool(wider.signatures)
            return dataclasses.replace(
                stored,
                merged=joined(stored.merged, (duplicate.id, *duplicate.merged), but=stored.id),
                rules=joined(stored.rules, wider.rules),
                signatures=joined(stored.signatures or own, wider.signatures, but=""),
                conditions=joined(stored.conditions, wider.conditions),
                symptoms=joined(stored.symptoms, (wider.outcome.symptom, *wider.symptoms), but=stored.outcome.symptom),
                others=joined(stored.others, duplicate.others),
                known=stored.known or duplicate.known,
            )

        result = self.save(kept, absorb)
        for path in (source or self)._files(f"sightings/{duplicate.id}/*.json"):
            self.write(f"sightings/{kept.id}/{path.name}", path.read_text(errors="replace"))
        if source is None:
            if last := self.sightings(duplicate)[-1:]:  # So that `replay` still runs its case.
                self.add_sighting(kept, dataclasses.replace(last[0], count=0, cases=(duplicate.case,)))
            self.forget(duplicate)
        return result

    def sightings(self, finding: Finding) -> list[Sighting]:
        """Oldest first."""
        return self._records(f"sightings/{finding.id}/*.json", Sighting)

    def add_sighting(self, finding: Finding, sighting: Sighting) -> None:
        self._add_record(f"sightings/{finding.id}", sighting)

    def runs(self) -> list[Run]:
        """Oldest first."""
        return self._records("runs/*.json", Run)

    def add_run(self, run: Run) -> None:
        self._add_record("runs", run)

    def path_of(self, name: str) -> Path:
        """Where a file is, or would be written."""
        old, new = self.folder / name, self.outputs / name
        return old if old.exists() and not new.exists() else new

    def report_path(self, finding: Finding, name: str) -> Path:
        """Of a file such as `repro.py`."""
        return self.path_of(f"reports/{finding.id}/{name}")

    def write_report(self, finding: Finding, name: str, text: str) -> None:
        self.write(f"reports/{finding.id}/{name}", text)

    def _records(self, pattern: str, kind: type[D]) -> list[D]:
        found = []
        for path in self._files(pattern):
            try:
                found.append(records.decode(kind, migration.record(read_json(path)), "the record"))
            except InputError as error:
                self.problems[path] = str(error)
        return sorted(found, key=lambda record: record.time)

    def _add_record(self, folder: str, record: Dated) -> None:
        # A name that no other session or branch will choose, so that git merges without conflict.
        name = f"{folder}/{re.sub('[^0-9T]', '', record.time)[:15]}-{secrets.token_hex(3)}.json"
        self.write(name, readable_json(record.to_json()) + "\n")


def _read_finding(path: Path) -> Finding:
    return records.decode_record(Finding, migration.finding(read_json(path)), "the finding")


def joined(first: Iterable[T], second: Iterable[T], but: T | None = None) -> tuple[T, ...]:
    """Each item once, in order."""
    items = [*first, *second]
    return tuple(item for index, item in enumerate(items) if item != but and item not in items[:index])
