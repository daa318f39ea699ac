"""The paths that a case took through XLA, which guide a search as code coverage guides other fuzzers."""

import re
from collections.abc import Iterator
from pathlib import Path

_INSTRUCTION = re.compile(r"(?m)^ +(?:ROOT )?%(\S+) = \(*(\w+)\[.*? ([a-z][\w-]*)\((.*)")
_EMITTER = re.compile(r'kind=(k\w+)|"kind":"(\w+)"|custom_call_target="([^"]+)"')
_PLUMBING = {"parameter", "tuple", "get-tuple-element"}


def passes_in(dump: Path) -> list[tuple[str, str]]:
    """In order, each pass after which XLA wrote the module into this folder, and the pass that came next."""
    names = sorted(path.name for path in dump.iterdir())
    return [(m[1], m[2]) for name in names if (m := re.search(r"\.after_([^.]+)\.before_([^.]+)\.txt$", name))]


def paths_of(dump: Path, module: str) -> tuple[str, ...]:
    """The passes that changed the module, and what the optimised `module` asks of the code generator."""
    return tuple(sorted({*(f"pass {name}" for name, _ in passes_in(dump)), *_generated(module)}))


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
