"""Where in the user's code an operation comes from."""

import dataclasses
import itertools
import re
from pathlib import PurePath
from typing import Any

_OPSUITE = f"{PurePath(__file__).parents[1]}/"
_FRAME = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+)')
_NAME = re.compile(r'loc\("((?:[^"\\]|\\.)*)"\(')
_LIBRARY = re.compile(r"[/\\](site|dist)-packages[/\\]|^<frozen")
# What JAX itself puts among the names of scopes.
_CALL = re.compile(r"\b(p?jit|named_call)\([^()]*\)")
_TRANSFORM = re.compile(r"\w+\(|\)")
_CONTROL = re.compile(
    r"while|shard_map|eval_jaxpr|body|cond|branch_\d+_fun|closed_call|checkpoint|rematted_computation|custom_\w+_call|"
)


@dataclasses.dataclass(frozen=True)
class Place:
    line: str = ""
    """`FILE:LINE`, with the file's base name."""
    is_library: bool = False
    """Whether no frame of the user's own is known."""
    scopes: tuple[str, ...] = ()
    is_gradient: bool = False
    turns: tuple[int, ...] = ()
    """Of the loops around it, counted from 0 and from the outermost."""

    @classmethod
    def of(cls, op: Any, file: str, home: str) -> "Place":
        """`file` names the text that the module was parsed from, and `home` is the line of what has none."""
        location = str(op.location)
        frames = [(_unescaped(path), line) for path, line in _FRAME.findall(location)]
        frames = list(itertools.takewhile(lambda frame: not frame[0].startswith(_OPSUITE), frames))
        own = [frame for frame in frames if not _LIBRARY.search(frame[0])]
        line = home
        for path, number in (own or frames)[:1]:
            line = f"{PurePath(file if path == '-' else path).name}:{number}"
        name = _NAME.match(location)
        stack = _unescaped(name[1]) if name else ""
        parts = _TRANSFORM.sub("", _CALL.sub("", stack)).split("/")
        if op.name != "func.call":  # The last part names the operation.
            parts = parts[:-1]
        scopes = tuple(part for part in parts if not _CONTROL.fullmatch(part) and "->" not in part)
        return cls(line, not own, scopes, "transpose(" in stack)

    def within(self, caller: "Place") -> "Place":
        """Of an operation in a function, which is called at `caller`."""
        source = caller if not self.line or (self.is_library and not caller.is_library) else self
        scopes = caller.scopes + self.scopes
        return Place(source.line, source.is_library, scopes, caller.is_gradient or self.is_gradient)

    def __str__(self) -> str:
        words = [self.line or "an unknown line"]
        if self.scopes:
            words.append(f"in {'/'.join(self.scopes)}")
        if self.is_gradient:
            words.append("in the gradient")
        if self.turns:
            words.append(f"turn {' of turn '.join(map(str, reversed(self.turns)))}")
        return ", ".join(words)


def _unescaped(text: str) -> str:
    """MLIR writes a byte that is not ASCII as a backslash and two digits."""
    raw = re.sub(rb"\\([0-9A-F]{2})", lambda escape: bytes.fromhex(escape[1].decode()), text.encode())
    return raw.decode(errors="replace")
