"""From a source's name to its entries: a dataset, a file, a pipe or a folder."""

import difflib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.datasets import DATASETS, Dataset
from opsuite.datasets.conformance import profile
from opsuite.errors import CannotRun, InputError
from opsuite.formats import registry
from opsuite.formats.base import Entry, NoCases, Note, ReadOptions
from opsuite.formats.xla import dump
from opsuite.options import TIERS

_PROFILE = re.compile(r"conform-[\w-]+@\d+")


def is_shipped(name: str) -> bool:
    return name in DATASETS or bool(_PROFILE.fullmatch(name))


def read_source(name: str, options: ReadOptions) -> Iterator[Entry]:
    """The entries of a dataset, a file or a folder, read as they are asked for."""
    if name in DATASETS:
        return _read_dataset(DATASETS[name], options)
    if _PROFILE.fullmatch(name):
        return _read_dataset(profile(name.removeprefix("conform-"))[1], options)
    if not name:
        raise InputError("the name of a source is empty")
    return _read_first(name, options)


def _read_dataset(dataset: Dataset, options: ReadOptions) -> Iterator[Entry]:
    name = dataset.name
    yield from dataset.cases(options.tiers)
    if filtered := dataset.filtered(options.tiers):
        yield Note("left out", "a combination that the dataset's own filter rules out", name, filtered)
    if others := dataset.size(TIERS) - dataset.size(options.tiers):
        reason = f"not in the tier {' or '.join(options.tiers)}" if options.tiers else "a known bug (--tier known-bug)"
        yield Note("left out", reason, name, others)


def _read_first(name: str, options: ReadOptions) -> Iterator[Entry]:
    """Reads the first of the places that `name` may mean to have any cases."""
    places = places_of(name)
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
    raise NoCases(f"{name} has no cases in any of {', '.join(map(str, found))}")


def places_of(name: str) -> list[Path]:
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
    return _read_folder(path, options) if path.is_dir() else registry.read_file(path, options, insist=True)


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
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        yield Note("warning", f"cannot read {folder}: {error.strerror}")
        return
    modules = dump.first_stages(path.name for path in paths)
    for path in paths:
        if modules and dump.is_part(path.name) and path.name not in modules:
            yield Note("passed over", "a part of an XLA dump that is not a module's first stage", str(path))
        elif path.is_dir() and not path.is_symlink():
            yield from _read_folder(path, options)
        elif not path.is_file():
            yield Note("passed over", "a link to a folder, or another entry that is no file", str(path))
        else:
            try:
                yield from registry.read_file(path, options, insist=False)
            except NoCases:
                yield Note("left out", f"a file that is not in {options.format or 'a known'} format", str(path))
            except InputError as error:
                yield Note("warning", str(error))
