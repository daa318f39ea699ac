"""What a node is sent: opsuite, the target's sources, the variables and the settings."""

import ast
import contextlib
import dataclasses
import io
import os
import zipfile
from pathlib import Path
from typing import Any

from opsuite.runner.settings import Settings


def shipment(settings: Settings) -> tuple[str, dict[str, bytes], dict[str, str], dict[str, Any]]:
    """The arguments of an actor's `start` that follow the package."""
    root, files = target_files(settings.target)
    fields = dataclasses.asdict(settings)
    if _is_file(settings.target):
        fields["target"] = Path(fields["target"]).resolve().name
    if settings.python and os.sep in settings.python:
        fields["python"] = os.path.abspath(settings.python)
    environment = {name: value for name, value in os.environ.items() if name.startswith(("XLA_", "JAX_"))}
    return str(root), files, environment, fields


def _is_file(target: str | None) -> bool:
    return bool(target and target.endswith((".py", ".pickle")))


def target_files(target: str | None) -> tuple[Path, dict[str, bytes]]:
    """The folder that the target is imported from, and the sources in it that the target leads to."""
    is_file = _is_file(target)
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
        with contextlib.suppress(SyntaxError, ValueError):  # The worker reports that, as it does without Ray.
            for node in ast.walk(ast.parse(files[name])):
                if isinstance(node, ast.Import):
                    waiting += [source for alias in node.names for source in sources(alias.name)]
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    waiting += sources(node.module or "")
    return root, files


def package() -> bytes:
    """This copy of opsuite, so that no node needs one and none runs another."""
    folder, buffer = Path(__file__).parents[2], io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("*.py"):
            archive.writestr(f"opsuite/{path.relative_to(folder)}", path.read_bytes())
    return buffer.getvalue()
