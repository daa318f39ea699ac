"""rocBLAS's dialect of YAML as plain data: textual includes first, then anchors and merges across them."""

import bisect
import functools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml

from opsuite.errors import InputError
from opsuite.formats.text import MAX_CHARACTERS, read_text

MAX_INCLUDES = 200
MAX_DEPTH = 64
MAX_ALIASED = 20_000_000
"""How many values all the aliases of a document may stand for."""

_INCLUDE = re.compile(r"^include[ \t]*:[ \t]*(.*?)(?:[ \t]+#.*)?$", re.MULTILINE)
_PLAIN_PAIR = re.compile(r""" *[a-zA-Z]\w*: +(?:(["'])[\w*]*\1|-?\w[\w.]{0,30}) *""", re.ASCII)
_STANDARD = "tag:yaml.org,2002:"


class PlacedDict(dict[Any, Any]):
    """A YAML mapping that knows where it starts."""

    __slots__ = ("line",)
    line: int


class Source:
    """A file with its includes pasted in. Lines count from 0 in the whole, and `where` traces them back."""

    def __init__(self, path: Path):
        self._root = path
        self._pieces: list[str] = []
        self._starts: list[int] = []
        self._origins: list[tuple[Path, int]] = []
        self._lines = self._characters = self._includes = 0
        self._paste(path, ())

    def where(self, line: int) -> str:
        piece = bisect.bisect_right(self._starts, line) - 1
        path, first = self._origins[piece]
        return f"{path}:{first + line - self._starts[piece]}"

    def documents(self) -> list[Any]:
        return _parse("".join(self._pieces), self.where)

    def _paste(self, path: Path, parents: tuple[Path, ...]) -> None:
        line = 1
        chain = (*parents, path.resolve())
        for index, part in enumerate(_INCLUDE.split(read_text(path))):
            if index % 2:
                self._paste(self._included(part.strip().strip("'\""), path, line, chain), chain)
                continue
            self._pieces.append(part + "\n")
            self._starts.append(self._lines)
            self._origins.append((path, line))
            self._lines += part.count("\n") + 1
            self._characters += len(part)
            line += part.count("\n")
            if self._characters > MAX_CHARACTERS:
                raise InputError(f"{self._root}: with its includes, over the limit of {MAX_CHARACTERS:,} characters")

    def _included(self, name: str, path: Path, line: int, chain: tuple[Path, ...]) -> Path:
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise InputError(f"{path}:{line}: over the limit of {MAX_INCLUDES} includes")
        # The last two stand in for the `-I` options of rocBLAS's build.
        clients = [folder / "clients" for folder in self._root.resolve().parents if (folder / "clients").is_dir()]
        folders = [path.parent, *(folder / child for folder in clients[:1] for child in ("include", "gtest"))]
        found = next((folder / name for folder in folders if os.path.isfile(folder / name)), None)
        if not found:
            raise InputError(f"{path}:{line}: cannot find the include {name!r:.80} in {', '.join(map(str, folders))}")
        if found.resolve() in chain:
            raise InputError(f"{path}:{line}: include cycle: {' -> '.join(file.name for file in (*chain, found))}")
        return found


def flow_mapping(pairs: str) -> dict[Any, Any]:
    """The mapping that has `pairs` between its braces."""
    plain = list(map(_plain_pair, pairs.split(",")))
    return dict(plain) if all(plain) else _braced(pairs)


@functools.lru_cache(maxsize=2**16)
def _plain_pair(text: str) -> Any:
    """The key and value in `M: 64`, else None. They recur so often in a log that each is parsed only once."""
    return _braced(text).popitem() if _PLAIN_PAIR.fullmatch(text) else None


def _braced(pairs: str) -> dict[Any, Any]:
    return _parse(f"{{{pairs}}}", lambda _: "the call")[0]


def _parse(text: str, where: Callable[[int], str]) -> list[Any]:
    try:
        _check_limits(yaml.parse(text, _Loader))
        return list(yaml.load_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = f"{error.problem} {error.context or ''}"
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character)))
        cause = error.reason
    raise InputError(f"{where(line)}: not valid YAML: {cause.rstrip():.200}")


def _refusal(problem: str, part: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=part.start_mark)


def _check_limits(events: Iterable[Any]) -> None:
    """PyYAML sets no bound on nesting or on aliases, and lets a value hold itself."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = 0
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1
            values += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes.pop(event.anchor, None)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise _refusal(f"no complete anchor &{event.anchor} comes before this alias", event)
            values += sizes[event.anchor]
            if values > MAX_ALIASED:
                raise _refusal(f"aliases stand for more than the limit of {MAX_ALIASED:,} values", event)
        if len(opened) > MAX_DEPTH:
            raise _refusal(f"nested deeper than the limit of {MAX_DEPTH} levels", event)


class _Loader(yaml.CSafeLoader):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        kind = node.tag.removeprefix(_STANDARD)
        if kind in ("timestamp", "value"):
            return self.construct_scalar(node)
        if kind not in ("map", "seq", "str", "null", "bool", "int", "float"):
            raise _refusal(f"the tag {node.tag!r:.80} is not allowed: only plain data is loaded", node)
        try:
            return super().construct_object(node, deep=True)
        except (ValueError, LookupError, OverflowError):
            raise _refusal(f"{node.value!r:.40} is not a valid {kind}", node) from None

    def construct_placed_dict(self, node: Any) -> PlacedDict:
        mapping = PlacedDict(self.construct_mapping(node))
        mapping.line = node.start_mark.line
        return mapping


_Loader.add_constructor(f"{_STANDARD}map", _Loader.construct_placed_dict)
