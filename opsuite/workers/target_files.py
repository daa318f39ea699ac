"""The files that a target is made of."""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path

from opsuite.protocol.target import Target


def home_of(target: Target) -> Path:
    """The folder that it is imported from."""
    return Path(target.name).resolve().parent if target.is_path else Path.cwd()


def target_files(target: Target) -> tuple[Path, dict[str, bytes]]:
    """Its home, and the files there that it leads to."""
    home = home_of(target)
    files: dict[str, bytes] = {}
    waiting = [Path(target.name).resolve()] if target.is_path else []
    if target.form == "module":
        waiting = _sources(home, target.name)
    while waiting:
        path = waiting.pop()
        name = str(path.relative_to(home))
        if name not in files and path.is_file():
            files[name] = path.read_bytes()
            if path.suffix == ".py":
                waiting += [source for module in _imports(files[name]) for source in _sources(home, module)]
    return home, files


def _sources(home: Path, module: str) -> list[Path]:
    name = module.partition(".")[0]
    if name == "opsuite" or not name.isidentifier():
        return []
    return [home / f"{name}.py", *(home / name).rglob("*.py")]


def _imports(source: bytes) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # The worker reports that.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module or ""
