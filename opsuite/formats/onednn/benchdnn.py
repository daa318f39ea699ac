"""benchdnn's batch files, and its commands in a script or a log."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from opsuite.formats import convs, logs
from opsuite.formats.base import BACKWARD_DATA, BACKWARD_WEIGHT, FORWARD, Entry, Note, ReadOptions
from opsuite.formats.onednn import descriptors
from opsuite.formats.onednn.arithmetic import stated_types
from opsuite.formats.onednn.batch import Problem, command_problems, line_words, read_problems
from opsuite.formats.onednn.descriptors import ConvDescriptor, MatmulDescriptor
from opsuite.formats.onednn.problems import Settings, conv_entries, matmul_entries
from opsuite.formats.rows import LeftOut, guarded

_PROGRAM = re.compile(r"""(?:benchdnn(?:\.exe)?["']?|__REPRO:|^(?:run|create):)\s+(?=--\w|-v\d)""")
_DIRS = {FORWARD: "FWD_B", BACKWARD_DATA: "BWD_D", BACKWARD_WEIGHT: "BWD_W"}


@dataclasses.dataclass
class _BatchFile:
    deconv: bool

    def recognise(self, path: Path, text: str) -> bool:
        # A file of commands alone is a log, in which benchdnn's other output is no fault.
        lines = (line for line in text.split("\n") if not _PROGRAM.search(line))
        words = [word for line in lines for word in line_words(line)][:2000]
        problems = sum(descriptors.is_conv(w) or descriptors.is_matmul(w) or w.startswith("--batch=") for w in words)
        options = sum(bool(re.match(r"--[\w-]+=|--reset$|--(de)?conv$|--matmul$", word)) for word in words)
        return problems > 0 and 4 * (problems + options) >= len(words)

    def read(self, path: Path, options: ReadOptions) -> Iterator[Entry]:
        convs.open_layout(options)
        for problem in read_problems(path):
            yield from _problem_entries(problem, self.deconv, path, options)


class Commands(logs.LineReader):
    hints = ("benchdnn", "__repro:", "run: --", "create: --")
    cached = False
    program = _PROGRAM

    def entries(self, call: str, number: int) -> Iterator[Entry]:
        for problem in command_problems(call, f"{self.path}:{number}", self.path):
            yield from _problem_entries(problem, False, self.path, self.options)


BENCHDNN = _BatchFile(deconv=False)
BENCHDNN_DECONV = _BatchFile(deconv=True)


def _problem_entries(problem: Problem, deconv: bool, path: Path, options: ReadOptions) -> Iterator[Entry]:
    by_name = not deconv and not problem.driver and _names_deconv(path)
    if by_name:
        reason = "taken as a deconvolution because of the file's path; a --conv in the file overrides that"
        yield Note("simplified", reason, problem.word.where)
    yield from guarded(problem.word.where, _entries(problem, deconv or by_name, options))


def _names_deconv(path: Path) -> bool:
    """A batch file does not name its driver, and oneDNN keeps each driver's files in a folder of its name."""
    return path.absolute().parent.name == "deconv" or "deconv" in path.name.split("_")


def _driver(problem: Problem, deconv: bool) -> str:
    if problem.driver:
        return problem.driver
    if descriptors.is_matmul(problem.word.text):
        return "matmul"
    return "deconv" if deconv else "conv"


def _entries(problem: Problem, deconv: bool, options: ReadOptions) -> Iterator[Entry]:
    text = problem.word.text
    driver = _driver(problem, deconv)
    if driver not in ("conv", "deconv", "matmul"):
        raise LeftOut(f"benchdnn's {driver} driver")
    transposed = driver == "deconv"
    descriptor = descriptors.parse_matmul(text) if driver == "matmul" else descriptors.parse_conv(text, transposed)
    for settings in problem.combinations():
        yield from guarded("", _combination(descriptor, settings, transposed, options))


def _combination(
    descriptor: ConvDescriptor | MatmulDescriptor, settings: Settings, transposed: bool, options: ReadOptions
) -> Iterator[Entry]:
    for types in _types(settings, options):
        if isinstance(descriptor, MatmulDescriptor):
            yield from guarded("", matmul_entries(descriptor, settings, types))
            continue
        for name in _directions(settings, options):
            yield from guarded("", conv_entries(descriptor, settings | {"dir": name}, types, transposed, options))


def _types(settings: Settings, options: ReadOptions) -> list[tuple[str, str, str]]:
    if stated := stated_types(settings):
        return [stated]
    return [(dtype, dtype, dtype) for dtype in options.dtypes or ("float32",)]


def _directions(settings: Settings, options: ReadOptions) -> list[str]:
    if "dir" in settings:
        return [settings["dir"]]
    return [_DIRS[direction] for direction in options.directions or [FORWARD]]
