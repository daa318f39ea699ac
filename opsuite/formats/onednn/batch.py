"""A batch file as a stream of words: comments, includes, and options that stay set."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from opsuite.errors import InputError
from opsuite.formats.text import read_lines

MAX_WORDS = 2_000_000
"""oneDNN's `test_conv_all` has 400,000 words, which stand for 480,000 cases."""
MAX_CASES = 2_000_000
MAX_DEPTH = 50
MAX_OPTIONS = 40
MAX_JOINED = 10_000

_DRIVERS = {
    *("conv", "deconv", "matmul", "binary", "bnorm", "brgemm", "concat", "eltwise", "gnorm", "graph", "ip", "lnorm"),
    *("lrn", "pool", "prelu", "reduction", "reorder", "resampling", "rnn", "sdpa", "shuffle", "softmax", "sum"),
    *("self", "zeropad"),
}
_RUN_CONTROL = {
    *("skip-impl", "impl", "global-impl", "global-skip-impl", "engine", "mode", "mode-modifier", "verbose"),
    *("perf-template", "max-ms-per-prb", "fix-times-per-prb", "repeats-per-prb", "fast-ref", "fast-ref-gpu"),
    *("allow-unimpl", "allow-enum-tags-only", "attr-same-pd-check", "canonical", "check-ref-impl", "cold-cache"),
    *("cpu-isa-hints", "mem-check", "memory-kind", "num-streams", "start", "stream-kind", "summary"),
    "execution-mode",
}
_NEW_COMMAND = "benchdnn", "benchdnn.exe", "__REPRO:"


class Word(NamedTuple):
    text: str
    where: str


class Problem(NamedTuple):
    """A descriptor, with the options in force where it stands."""

    word: Word
    driver: str | None
    options: dict[str, list[str]]
    size: int
    """How many combinations the options have."""

    def combinations(self) -> Iterator[dict[str, str]]:
        """One item from each option's comma list, in every way. An empty item is the default, and is left out."""
        for items in itertools.product(*self.options.values()):
            yield {name: item for name, item in zip(self.options, items) if item}


def read_problems(path: Path) -> list[Problem]:
    """Every problem of a batch file and its includes. One that expands too far is refused before any case is made."""
    return _counted(_Includes().words(path, ()), path)


def command_problems(arguments: str, where: str, path: Path) -> list[Problem]:
    """Every problem of one command in the log or script `path`."""
    words = (Word(text.strip("\"'") if text[0] in "\"'" else text, where) for text in arguments.split())
    return _counted(_Includes().expanded((word for word in words if word.text), path, ()), path)


def _counted(words: list[Word], path: Path) -> list[Problem]:
    problems = []
    count = 0
    for problem in _problems(words):
        problems.append(problem)
        count += problem.size
        if count > MAX_CASES:
            raise InputError(f"{problem.word.where}: {path} expands past the limit of {MAX_CASES:,} cases")
    return problems


def line_words(line: str) -> list[str]:
    """The words before any comment. Of a line of benchdnn's own output, those that run its problem again."""
    words = list(itertools.takewhile(lambda word: word[0] != "#", line.split()))
    return words[words.index("__REPRO:") :] if "__REPRO:" in words else words


def _problems(words: list[Word]) -> Iterator[Problem]:
    driver: str | None = None
    options: dict[str, list[str]] = {}
    match: re.Pattern[str] | None = None
    size = 0
    for word in words:
        text = word.text
        if text[0] != "-" and not text.endswith(_NEW_COMMAND):
            size = size or math.prod(map(len, options.values()))
            if not match or match.search(text):
                yield Problem(word, driver, options, size)
            continue
        size = 0
        if text == "--reset" or text[0] != "-":
            options = {}
            match = None
        elif text[2:] in _DRIVERS:
            options = options if driver in (None, text[2:]) else {}
            driver = text[2:]
        elif text.startswith("--match="):
            try:
                match = re.compile(text.removeprefix("--match="))
            except (re.error, OverflowError, RecursionError) as error:
                raise InputError(f"{word.where}: {text:.60} is no regular expression: {error}") from None
        elif not re.fullmatch(r"-v\d+", text):
            name, equals, value = text.removeprefix("--").partition("=")
            if not equals:
                raise InputError(f"{word.where}: {text!r:.60} must be an option of the form --name=value")
            name = name.lower().replace("_", "-")
            if name not in _RUN_CONTROL:
                options = options | {name: value.split(",")}
            if len(options) > MAX_OPTIONS:
                raise InputError(f"{word.where}: over {MAX_OPTIONS} different options are set at once")


class _Includes:
    """Expands `--batch`. Each file is read once, so includes that multiply reach the limit at once."""

    def __init__(self) -> None:
        self._expanded: dict[str, list[Word]] = {}
        self._folders: dict[Path, None] = {}

    def words(self, path: Path, including: tuple[str, ...]) -> list[Word]:
        real = os.path.realpath(path)
        if real in including:
            cycle = (*including[including.index(real) :], real)
            raise InputError(f"batch files include each other: {' -> '.join(map(os.path.basename, cycle))}")
        if len(including) > MAX_DEPTH:
            raise InputError(f"{path} is included more than {MAX_DEPTH} files deep")
        if real not in self._expanded:
            self._expanded[real] = self.expanded(_file_words(path), path, (*including, real))
        return self._expanded[real]

    def expanded(self, stated: Iterable[Word], path: Path, including: tuple[str, ...]) -> list[Word]:
        self._folders[path.parent] = None
        words: list[Word] = []
        for word in stated:
            words += self.words(self._find(word, path), including) if word.text.startswith("--batch=") else [word]
            if len(words) > MAX_WORDS:
                raise InputError(f"{word.where}: {path} expands past the limit of {MAX_WORDS:,} words")
        return words

    def _find(self, word: Word, beside: Path) -> Path:
        name = word.text.removeprefix("--batch=")
        places = list(dict.fromkeys(folder / name for folder in (beside.parent, *self._folders, Path())))
        for place in places:
            if os.path.isfile(place):
                return place
        raise InputError(f"{word.where}: cannot find {name!r:.80}; tried {', '.join(map(str, places))}")


def _file_words(path: Path) -> Iterator[Word]:
    """The words of one file, with those that a backslash joins as one."""
    held = Word("", "")
    joining = False
    for where, line in read_lines(path):
        for text in line_words(line):
            body = text.removesuffix("\\")
            if body and joining and not body.startswith("--"):
                held = Word(held.text + body, held.where or where)
                if len(held.text) > MAX_JOINED:
                    raise InputError(f"{held.where}: backslashes join a word of over {MAX_JOINED:,} characters")
            elif body:
                yield from [held] if held.text else []
                held = Word(body, where)
            # A backslash that stands alone continues a list, or else only a shell's command line.
            joining = body != text and bool(body or held.text.endswith((",", "+", ":", "=")))
    yield from [held] if held.text else []
