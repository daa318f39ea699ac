"""Refuses, before any work is done, an output that cannot be written or that would destroy an input."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from opsuite.database.files import is_stream
from opsuite.database.folders import PRIVATE
from opsuite.errors import InputError
from opsuite.options import SharedOptions
from opsuite.protocol.target import Target
from opsuite.workers.target_files import target_files

_SUFFIXES = (".json", ".jsonl", ".html", ".xml", ".md")
_OF_A_DATABASE = ("findings", "sightings", "reports", "runs", PRIVATE)


def check_outputs(shared: SharedOptions, files: Mapping[str, str | None], sources: Sequence[str] = ()) -> None:
    """`files` has the outputs by flag. `sources` are the files and folders to read, beyond those in `shared`."""
    taken: dict[str, Path] = {}
    for flag, name in files.items():
        if name is None:
            continue
        _check_writable(name, flag)
        if is_stream(path := Path(name)):
            continue
        for other, other_path in taken.items():
            if _is_same(path, other_path):
                raise InputError(f"{flag} {name}: it is the file of {other} too")
        taken[flag] = path
        if _is_in_database(path, shared):
            raise InputError(f"{flag} {name}: it would be one of the database's own files")
        if not path.exists():
            continue
        own = [shared.python] if flag == "--write-xfail" else [shared.python, shared.xfail]
        for source in _inputs([*sources, *filter(None, own)], shared.target):
            if _is_same(path, source) or _is_read_within(path, source):
                raise InputError(f"{flag} {name}: it is an input of this command, and would be overwritten")
        if _holds_something_else(path, flag):
            raise InputError(f"{flag} {name}: it holds something else, and would be overwritten; delete it first")


def check_folder(shared: SharedOptions, name: str, sources: Sequence[str]) -> None:
    """Of `--out`, where a command chooses the names of the files."""
    folder = Path(name)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {name}: it is a file, not a folder")
    if _is_in_database(folder, shared) or any(_is_same(folder, source) for source in _inputs(sources, None)):
        raise InputError(f"--out {name}: it holds inputs of this command, which could be overwritten")


def _check_writable(name: str, flag: str) -> None:
    file = Path(name)
    if not name:
        raise InputError(f"{flag} names no file")
    if file.is_dir():
        raise InputError(f"{flag} {name}: it is a folder")
    if file.exists():
        if not os.access(file, os.W_OK):
            raise InputError(f"{flag} {name}: it is read-only")
    elif not _real(file).parent.is_dir():
        raise InputError(f"{flag} {name}: its folder does not exist")
    elif not os.access(_real(file).parent, os.W_OK):
        raise InputError(f"{flag} {name}: its folder is read-only")


def _holds_something_else(path: Path, flag: str) -> bool:
    """Such as weights that a program loads, or the first of the inputs where the output's name was forgotten."""
    if flag == "--write-xfail" or path.suffix in _SUFFIXES:
        return False
    if flag == "--save":
        from opsuite.differences.side import is_saved_run  # Other commands do not wait for NumPy.

        return not is_saved_run(path)
    if flag == "--markdown":  # Any text is Markdown.
        return path.suffix not in ("", ".txt")
    with path.open("rb") as file:
        return file.read(1) not in (b"", b"{", b"<")


def _inputs(sources: Sequence[str], target: str | None) -> Iterator[Path]:
    """With the modules that a Python file imports from its own folder."""
    for name in filter(None, [*sources, target]):
        if name == target or name.endswith(".py"):
            folder, files = target_files(Target.named(name))
            yield from (folder / file for file in files)
        else:
            from opsuite.formats.places import places_of  # Commands without a source do not wait for the datasets.

            yield from places_of(name)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, it does not raise for a loop of links.


def _is_same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return _real(first) == _real(second)


def _names_within(file: Path, folder: Path) -> Iterator[Path]:
    """The entries of the folder that are this file, or a link to it."""
    if file.is_file() and folder.is_dir():
        yield from (path for path in folder.rglob("*") if path.is_file() and path.samefile(file))


def _is_in_database(path: Path, shared: SharedOptions) -> bool:
    folders = [Path(root, name) for root in filter(None, [shared.db, shared.outputs]) for name in _OF_A_DATABASE]
    return any(_real(path).is_relative_to(_real(folder)) or any(_names_within(path, folder)) for folder in folders)


def _is_read_within(file: Path, folder: Path) -> bool:
    """The result of an earlier run may lie in a source folder, and is passed over there."""
    from opsuite.formats import registry
    from opsuite.formats.base import NoCases, ReadOptions

    for path in _names_within(file, folder):
        try:
            registry.read_file(path, ReadOptions(), insist=False)
        except NoCases:
            continue
        except InputError:  # It is in a known format, and has a mistake.
            pass
        return True
    return False
