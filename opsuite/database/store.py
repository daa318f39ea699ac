"""The regression database: a folder that is read whole and written one file at a time."""

import bisect
import dataclasses
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from opsuite.database import migration, privacy
from opsuite.database.files import locked, read_json, readable_json
from opsuite.database.finding import VERIFIED, Finding
from opsuite.database.folders import PRIVATE, Folders
from opsuite.database.history import Dated, Run, Sighting
from opsuite.database.migration import NewerFormat
from opsuite.errors import InputError
from opsuite.program import records

D = TypeVar("D", bound=Dated)


@dataclasses.dataclass(frozen=True)
class Report:
    """The files that show one case of a finding."""

    files: Mapping[str, str]
    reproducer: str
    """See `Finding.reproducer`."""
    private: bool = False


class Database(Folders):
    def __init__(self, folder: Path | str, outputs: Path | str | None = None, *, foreign: bool = False):
        super().__init__(folder, outputs, foreign=foreign)
        self._newer: set[Path] = set()
        self._read_before: dict[Path, tuple[tuple[int, ...], Finding]] = {}

    def findings(self) -> list[Finding]:
        """Only the files that have changed since the last call are read."""
        found = []
        for path in self.listed("findings").values():
            try:
                status = path.stat()
                stamp = status.st_ino, status.st_ctime_ns, status.st_size
                if path not in self._read_before or self._read_before[path][0] != stamp:
                    self._read_before[path] = stamp, self._read(path)
                found.append(self._read_before[path][1])
            except FileNotFoundError:  # Another session has just merged it away.
                continue
            except InputError as error:
                if path.exists():
                    self.problems[path] = str(error)
                if isinstance(error, NewerFormat):
                    self._newer.add(path)
        return found

    def _read(self, path: Path) -> Finding:
        """With its private part, if that is here."""
        public = _read_finding(path)
        if public.id != path.stem:
            raise InputError(f"it holds the finding {public.id}")
        name = Path(_private_name(public))
        if private := self.listed(str(name.parent)).get(name.name):
            try:
                return privacy.rejoined(public, _read_finding(private))
            except InputError as error:
                self.problems[private] = str(error)
        return public

    def _stored(self, id: str) -> Finding | None:
        path = self.path_of(f"findings/{id}.json")
        try:
            return self._read(path) if path.exists() else None
        except InputError as error:
            advice = "" if isinstance(error, NewerFormat) else f"; `opsuite forget {id}` removes it"
            raise OSError(f"{path} is left as it is: {error}{advice}") from None

    def find(self, prefix: str, among: Sequence[Finding] | None = None) -> Finding:
        return self.find_each([prefix], among)[0]

    def find_each(self, prefixes: Sequence[str], among: Sequence[Finding] | None = None) -> list[Finding]:
        """By a unique start of its id, or of an id that was merged into it. `among` spares listing them again."""
        among = self.findings() if among is None else among
        by_id = {name: finding for finding in among for name in finding.merged}
        by_id |= {finding.id: finding for finding in among}
        names = sorted(by_id)
        found = []
        for prefix in prefixes:
            check_id(prefix)
            alike = names[bisect.bisect_left(names, prefix) : bisect.bisect_left(names, prefix + "\U0010ffff")]
            ids = [by_id[prefix].id] if prefix in by_id else list(dict.fromkeys(by_id[name].id for name in alike))
            if len(ids) > 1:
                raise InputError(f"{prefix!r} could be any of {', '.join(ids)}")
            if not ids:
                for path, problem in self.problems.items():
                    if path.stem.startswith(prefix):
                        raise InputError(f"{path}: {problem}")
                raise InputError(f"{self.folder} has no finding {prefix!r}; `opsuite findings` lists them")
            found.append(by_id[ids[0]])
        return found

    def save(self, finding: Finding, change: Callable[[Finding], Finding] = lambda stored: stored) -> Finding:
        """Stores `change` of the finding as it is on disk now, or of `finding` if it is not there yet.

        Its report stays only while its case does.
        """
        with locked(self.outputs):
            stored = self._stored(finding.id)
            result = change(stored or finding)
            if stored and stored.case == result.case:
                result = dataclasses.replace(result, reproducer=stored.reproducer, private_report=stored.private_report)
            elif stored or result.reproducer == VERIFIED:
                stored = self._without_report(stored) if stored else None
                result = dataclasses.replace(result, reproducer="", private_report=False)
            self._write_finding(result, stored)
        return result

    def update(self, finding: Finding, **changes: Any) -> Finding:
        return self.save(finding, lambda stored: dataclasses.replace(stored, **changes))

    def save_report(self, finding: Finding, report: Report) -> Finding:
        """Replaces the report of a stored finding, unless that has another case by now."""
        with locked(self.outputs):
            stored = self._stored(finding.id)
            if not stored or stored.case != finding.case:
                return stored or finding
            stored = self._without_report(stored)
            private = report.private or finding.case.geometry.is_private
            result = dataclasses.replace(stored, reproducer=report.reproducer, private_report=private)
            for name, text in report.files.items():
                self.write(f"{_report_folder(result)}/{name}", text)
            self._write_finding(result, stored)
        return result

    def _without_report(self, stored: Finding) -> Finding:
        """The file first, so that it never speaks of a script that is gone."""
        bare = dataclasses.replace(stored, reproducer="", private_report=False)
        self._write_finding(bare, stored)
        self.remove(f"reports/{stored.id}")
        self.remove(f"{PRIVATE}/{stored.id}")
        return bare

    def _write_finding(self, finding: Finding, stored: Finding | None) -> None:
        """The private part first. It is named after the case, so that the old one lasts as long as the old file."""
        if finding == stored:
            return
        public = privacy.public_part(finding)
        private_name = _private_name(public) if public != finding else None
        if private_name:
            self._write_record(private_name, finding)
        self._write_record(f"findings/{finding.id}.json", public)
        for path in self.listed(f"{PRIVATE}/findings/{finding.id}").values():
            if (name := f"{PRIVATE}/findings/{finding.id}/{path.name}") != private_name:
                self.remove(name)

    def _write_record(self, name: str, record: Finding | Dated) -> None:
        self.write(name, readable_json(record.to_json()) + "\n")

    def report_path(self, finding: Finding, name: str) -> Path:
        """Of a file such as `repro.py`."""
        folder = _report_folder(finding)
        # Once the outputs have another case or report, the one in the folder that is only read is out of date.
        is_replaced = (self.outputs / "findings" / f"{finding.id}.json").exists() and not finding.reproducer
        return (self.outputs / folder if is_replaced else self.path_of(folder)) / name

    def report(self, finding: Finding) -> dict[str, str]:
        """The text of each file of its report, and of the sources that lie beside the script."""
        texts = {}
        top = self.report_path(finding, "")
        waiting = [Path()]
        for inner in waiting:
            for name, path in self.listed(str(_report_folder(finding) / inner), "[!.]*").items():
                if path.is_relative_to(top) and not name.endswith(".pyc"):
                    try:
                        texts[str(inner / name)] = path.read_text(errors="replace")
                    except OSError as error:
                        self.problems[path] = error.strerror or str(error)
            waiting += [
                inner / path.name for path in (top / inner).glob("*") if path.is_dir() and not path.is_symlink()
            ]
        return texts

    def forget(self, finding: Finding) -> None:
        """An unexamined finding, unless another session or a user has meanwhile taken it up."""
        with locked(self.outputs):
            stored = self._stored(finding.id) or finding
            if stored.shrunk == "no" and stored.known == finding.known and not self.sightings(finding):
                self._delete(finding.id)

    def damaged(self, prefix: str) -> list[str]:
        """After `findings`: the ids of the unreadable ones that start so. A later opsuite's are not damaged."""
        unread = (path for path in self.problems if path.parent.name == "findings" and path not in self._newer)
        return [path.stem for path in unread if path.stem.startswith(prefix)]

    def delete(self, id: str) -> None:
        with locked(self.outputs):
            self._delete(id)

    def _delete(self, id: str) -> None:
        self._inside(f"findings/{id}.json")  # `remove` would pass over a link, and the finding would stay.
        self.remove(f"findings/{id}.json")
        for folder in ("sightings", "reports", PRIVATE, f"{PRIVATE}/findings", f"{PRIVATE}/sightings"):
            self.remove(f"{folder}/{id}")

    def sightings(self, finding: Finding) -> list[Sighting]:
        """Oldest first."""
        return list(self.named_sightings(finding).values())

    def named_sightings(self, finding: Finding) -> dict[str, Sighting]:
        folder = f"sightings/{finding.id}"
        paths = self.listed(folder)
        private = self.listed(f"{PRIVATE}/{folder}")
        return self._records({name: private.get(name, path) for name, path in paths.items()}, Sighting)

    def add_sighting(self, finding: Finding, sighting: Sighting, name: str | None = None) -> None:
        path = f"sightings/{finding.id}/{name or _fresh_name(sighting)}"
        public = dataclasses.replace(sighting, cases=privacy.public_cases(sighting.cases))
        if public != sighting:
            self._add_record(f"{PRIVATE}/{path}", sighting)
        self._add_record(path, public)

    def runs(self) -> list[Run]:
        """Oldest first."""
        return list(self.named_runs().values())

    def named_runs(self) -> dict[str, Run]:
        return self._records(self.listed("runs"), Run)

    def add_run(self, run: Run, name: str | None = None) -> None:
        self._add_record(f"runs/{name or _fresh_name(run)}", run)

    def _add_record(self, name: str, record: Dated) -> None:
        if not self.path_of(name).exists():  # A record never changes, so one of this name is the same.
            self._write_record(name, record)

    def _records(self, paths: Mapping[str, Path], kind: type[D]) -> dict[str, D]:
        found = {}
        for name, path in paths.items():
            try:
                found[name] = records.decode(kind, migration.record(read_json(path)), "the record")
            except InputError as error:
                self.problems[path] = str(error)
        return dict(sorted(found.items(), key=lambda item: item[1].time))


def check_id(prefix: str) -> None:
    """Every id starts with the empty one, which an unset variable of the shell gives."""
    if not prefix.strip():
        raise InputError("an id cannot be empty; `opsuite findings` lists the ids")


def _read_finding(path: Path) -> Finding:
    return records.decode_record(Finding, migration.finding(read_json(path)), "the finding")


def _private_name(public: Finding) -> str:
    case_id = public.withheld[0] if public.withheld else public.case.id
    return f"{PRIVATE}/findings/{public.id}/{case_id}.json"


def _report_folder(finding: Finding) -> str:
    """Either is as deep as the other, so a script finds its target from both."""
    return f"{PRIVATE if finding.private_report else 'reports'}/{finding.id}"


def _fresh_name(record: Dated) -> str:
    """One that no other session or branch will choose, so that git merges without conflict."""
    return f"{re.sub('[^0-9T]', '', record.time)[:15]}-{secrets.token_hex(3)}.json"
