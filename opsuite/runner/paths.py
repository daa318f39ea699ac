"""The paths that a case took through XLA, which guide a search as code coverage guides other fuzzers."""

import re
from collections.abc import Iterator
from pathlib import Path

_INSTRUCTION = re.compile(r"(?m)^ +(?:ROOT )?%(\S+) = \(*(\w+)\[.*? ([a-z][\w-]*)\((.*)")
_OPCODE = re.compile(r"[])}] ([a-z][\w-]*)\(")
_EMITTER = re.compile(r'kind=(k\w+)|"kind":"(\w+)"|custom_call_target="([^"]+)"')
_PLUMBING = {"parameter", "tuple", "get-tuple-element"}
# These would make the same path look new for every operation, or for every narrow type.
_REMOVING_ANYTHING = ("constant_folding", "dce")
_FOR_ONE_TYPE = re.compile(r"(?<=^float-normalization)-.*")


def dump_options(folder: str, every: bool = False) -> dict[str, str]:
    """Those that have XLA write the module there after each pass that changes it, or after `every` pass."""
    return {"xla_dump_to": folder, "xla_dump_hlo_pass_re": ".+" if every else ".*"}


def passes_in(dump: Path) -> list[tuple[str, str]]:
    """In order, each pass after which XLA wrote the module into this folder, and the pass that came next."""
    return [(name, following) for name, following, _ in _dumped(dump)]


def paths_of(dump: Path, module: str) -> tuple[str, ...]:
    """What each pass did to the module, and what the optimised `module` asks of the code generator."""
    return tuple(sorted({*_rewrites(dump), *_generated(module)}))


def _dumped(dump: Path) -> Iterator[tuple[str, str, Path]]:
    for file in sorted(dump.iterdir()):
        if match := re.search(r"\.after_([^.]+)\.before_([^.]+)\.txt$", file.name):
            yield match[1], match[2], file


def _rewrites(dump: Path) -> Iterator[str]:
    """Each pass that changed the module, and each kind of operation that it brought in or did away with."""
    before: set[str] | None = None
    for name, _, file in _dumped(dump):
        if name != "pipeline-start" or before is None:
            opcodes = set(_OPCODE.findall(file.read_text())) - _PLUMBING
            if before is not None:
                yield (label := f"pass {_FOR_ONE_TYPE.sub('', name)}")
                yield from (f"{label} +{opcode}" for opcode in opcodes - before)
                yield from (f"{label} -{opcode}" for opcode in before - opcodes if name not in _REMOVING_ANYTHING)
            before = opcodes


def _generated(module: str) -> Iterator[str]:
    """Each operation with its type, each emitter and library call, and which operation feeds which."""
    opcodes: dict[str, str] = {}
    for name, type, opcode, rest in _INSTRUCTION.findall(module):
        if opcode in _PLUMBING:
            continue
        opcodes[name] = opcode
        yield " ".join(["op", opcode, *map("".join, _EMITTER.findall(rest)), type])
        for operand in re.findall(r"%([\w.-]+)", rest.partition(")")[0]):
            if operand in opcodes:
                yield f"use {opcodes[operand]} {opcode}"
