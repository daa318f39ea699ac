"""HLO and StableHLO text: a file of it, or single operations that a log or an error message quotes."""

import re
from collections.abc import Iterator
from pathlib import Path

from opsuite.formats import logs
from opsuite.formats.base import ONLY_OPERATORS, Entry, NoCases, ReadOptions
from opsuite.formats.text import check_length, read_blocks
from opsuite.formats.xla import hlo, stablehlo
from opsuite.formats.xla.syntax import Excerpt, code_of

_SUFFIXES = (".hlo", ".mlir", ".stablehlo")
_MLIR = re.compile(r'^[ \t]*(?:module\b.*\{|"builtin\.module"|func\.func |#loc\d* = loc\()', re.MULTILINE)
_HLO = re.compile(r"^[ \t]*(?:HloModule|ENTRY)\s", re.MULTILINE)
_FRAGMENT = re.compile(r"\s*+(?:(?:ROOT\s+)?%?[\w.:-]++\s*=\s*(?:\(*\w+\[|\"?\w*hlo\.)|%?[\w.-]++(?: \(.*)? \{\n)")


def recognise(path: Path, text: str) -> bool:
    if path.suffix in _SUFFIXES or _MLIR.search(text) or _HLO.search(text):
        return True
    code = code_of(text[:10_000])
    return bool(_FRAGMENT.match(code)) and (_is_mlir(code) or _is_hlo(code))


def read(path: Path, options: ReadOptions) -> Iterator[Entry]:
    blocks = []
    length = 0
    for _, block in read_blocks(path):
        blocks.append(block)
        length += len(block)
        check_length(length, f"{path}, without the data of its constants,")
    text = Excerpt(code_of("".join(blocks)), path)
    # A log may print both: what JAX lowered, and what XLA made of it.
    is_mlir = _is_mlir(text.code)
    is_hlo = _is_hlo(text.code)
    if not is_mlir and not is_hlo:
        raise NoCases(f"{path}: holds neither HLO nor StableHLO text")
    if is_mlir:
        yield from stablehlo.read(text)
    if is_hlo:
        yield from hlo.read(text, {})
    yield from text.annotations()
    yield from text.unclosed()
    yield ONLY_OPERATORS


class Instructions(logs.LineReader):
    """XLA and MLIR print each operation on one line."""

    hints = ("hlo.", "pred[", "2[", "4[", "6[", "8[", "fn[", "uz[", "m3[")
    cached = False

    def __init__(self, path: Path, options: ReadOptions):
        super().__init__(path, options)
        self._shapes: hlo.Shapes = {}

    def calls(self, line: str) -> list[str]:
        if found := stablehlo.ASSIGNMENT.search(line) or hlo.first_instruction(line):
            call = line[found.start() :]
            # A log in JSON, or Python's repr of an error, escapes the instruction once more.
            return [re.sub(r'\\([\\"])', r"\1", call) if 'custom_call_target=\\"' in call else call]
        return []

    def entries(self, call: str, number: int) -> Iterator[Entry]:
        text = Excerpt(code_of(call), self.path, number)
        yield from stablehlo.read(text) if stablehlo.ASSIGNMENT.match(call) else hlo.read(text, self._shapes)
        yield from text.annotations()


def _is_mlir(code: str) -> bool:
    return bool(_MLIR.search(code) or stablehlo.ASSIGNMENT.search(code))


def _is_hlo(code: str) -> bool:
    return bool(_HLO.search(code) or hlo.first_instruction(code))
