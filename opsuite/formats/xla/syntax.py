"""The lexical rules that HLO and MLIR text share."""

import re
from collections.abc import Iterator
from pathlib import Path

from opsuite.errors import CaseError, require
from opsuite.formats.base import Note
from opsuite.formats.xla.operations import LAYOUT_DROPPED, SHARDING_DROPPED

_PROSE = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*|(?<![\w.*/])/\*.*?(?:\*/|\Z)', re.DOTALL)
_QUOTED_NAME = re.compile(r'"[\w.$-]{1,80}"')
_BRACKET = re.compile(r"[][(){}]")
_ANNOTATIONS = {
    SHARDING_DROPPED: re.compile(
        r"sharding\s*=|sharding_constraint|manual_computation|num_(?:partitions|replicas)\s*=\s*(?!1\b)\d"
    ),
    LAYOUT_DROPPED: re.compile(r'layout_mode\s*=\s*"(?!default")'),
}


def code_of(text: str) -> str:
    """`text` on the same lines, without its comments, and with every string emptied that is not a name."""

    def blank(match: re.Match[str]) -> str:
        if _QUOTED_NAME.fullmatch(match[0]):
            return match[0]
        if match[0].startswith('"{') and text.endswith("backend_config=", 0, match.start()):
            return code_of(match[0][1:-1].replace('\\"', '"'))  # Older releases print this JSON as a string.
        return ('""' if match[0][0] == '"' else " ") + "\n" * match[0].count("\n")

    return _PROSE.sub(blank, text)


def closing(code: str, start: int) -> int:
    """The index after the bracket that closes the one at `start`."""
    depth = 0
    for bracket in _BRACKET.finditer(code, start, start + 100_000):
        depth += 1 if bracket[0] in "[({" else -1
        if not depth:
            return bracket.end()
    raise CaseError(f"a {code[start]!r} is never closed")


def integers(text: str, separator: str = ",") -> list[int]:
    words = [word.strip() for word in text.split(separator)] if text.strip() else []
    for word in words:
        require(re.fullmatch(r"-?[0-9]{1,19}", word), f"{word!r:.40} is not an integer")
    return [int(word) for word in words]


def integer(text: str) -> int:
    values = integers(text)
    require(len(values) == 1, f"{text!r:.40} is not an integer")
    return values[0]


class Excerpt:
    """Code, and where in a file it starts."""

    def __init__(self, code: str, path: Path, first_line: int = 1):
        self.code = code
        self._path = path
        self._position = 0
        self._line = first_line

    def where(self, position: int) -> str:
        """`file:line`. It is quickest for a position near the last one."""
        start, stop = sorted((self._position, position))
        self._line += self.code.count("\n", start, stop) * (1 if position > start else -1)
        self._position = position
        return f"{self._path}:{self._line}"

    def label(self, position: int, name: str) -> str:
        return f"{self._path.name}:{self.where(position).rpartition(':')[2]} {name}"

    def annotations(self) -> Iterator[Note]:
        """Notes on what the code says of where values lie, which no case takes over."""
        for reason, pattern in _ANNOTATIONS.items():
            if places := [found.start() for found in pattern.finditer(self.code)]:
                yield Note("simplified", reason, self.where(places[0]), len(places))

    def unclosed(self) -> Iterator[Note]:
        if self.code.count("{") > self.code.count("}"):
            yield Note("warning", "the text ends inside braces; is it cut short?", self.where(len(self.code)))
