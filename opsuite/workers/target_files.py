"""The source files that a target is made of."""

import ast
import contextlib
from pathlib import Path


def names_a_file(target: str | None) -> bool:
    return bool(target and target.endswith((".py", ".pickle")))


def target_files(target: str | None) -> tuple[Path, dict[str, bytes]]:
    """The folder that the target is imported from, and the sources in it that the target leads to."""
    is_file = names_a_file(target)
    root = Path(target or "").resolve().parent if is_file else Path.cwd()

    def sources(module: str) -> list[Path]:
        name = module.partition(".")[0]
        return [root / f"{name}.py", *(root / name).rglob("*.py")] if name.isidentifier() and name != "opsuite" else []

    files: dict[str, bytes] = {}
    waiting = [Path(target or "").resolve()] if is_file else sources(target or "")
    while waiting:
        path = waiting.pop()
        if (name := str(path.relative_to(root))) in files or not path.is_file():
            continue
        files[name] = path.read_bytes()
        with contextlib.suppress(SyntaxError, ValueError):  # The worker reports that.
            for node in ast.walk(ast.parse(files[name])):
                if isinstance(node, ast.Import):
                    waiting += [source for alias in node.names for source in sources(alias.name)]
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    waiting += sources(node.module or "")
    return root, files
