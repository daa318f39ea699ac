"""The planted faults. Each is a target whose `NEEDS` says which of the cases that are not empty show it."""

import ast
import re
from pathlib import Path

from opsuite.cases.condition import Condition
from opsuite.errors import InputError

_FOLDER = Path(__file__).parent / "planted"


def names(pattern: str = "") -> list[str]:
    try:
        found = sorted(path.stem for path in _FOLDER.glob("[!_]*.py") if re.search(pattern, path.stem))
    except re.error as error:
        raise InputError(f"{pattern!r} is not a regular expression: {error}") from None
    if not found:
        raise InputError(f"no planted fault matches {pattern!r}")
    return found


def path(name: str) -> str:
    return str(_FOLDER / f"{name}.py")


def needs(name: str) -> Condition:
    """Read from the source, because a target imports JAX."""
    statements = ast.parse(Path(path(name)).read_text()).body
    (value,) = (s.value for s in statements if isinstance(s, ast.Assign) and ast.unparse(s.targets[0]) == "NEEDS")
    return Condition(ast.literal_eval(value))
