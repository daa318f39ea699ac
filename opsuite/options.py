"""The options shared by everything that runs cases. Each has a flag and an `OPSUITE_*` variable."""

import argparse
import dataclasses
import math
import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from opsuite.errors import InputError

TIERS = ("quick", "pre-checkin", "nightly", "known-bug")
# Importing `ops.base.CONTEXTS` would make `--help` wait for NumPy. A test holds the two together.
_CONTEXTS = "constants, transforms, neighbours, precision, layout, sharding, doors, invalid"


def number(kind: type, least: float, exclusive: bool = False) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not (value > least if exclusive else value >= least) or value >= 2**63:
            noun = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(
                f"{text!r} is not {noun} {'above' if exclusive else 'of at least'} {least}"
            )
        return value

    return parse


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


LIST: dict[str, Any] = {"action": "extend", "type": _names}
_SWITCH: dict[str, Any] = {"action": "store_true"}
OPTIONS: dict[str, dict[str, Any]] = {
    "backend": {"metavar": "NAME", "help": "cpu (the default), gpu, cuda, rocm, oneapi, tpu or a plugin's platform"},
    "workers": {"type": number(int, 1), "metavar": "N", "help": "default: one for each core, and at most 16 on a GPU"},
    "target": {"metavar": "FILE.py|MODULE", "help": "test this kernel, JAX function or compiler"},
    "reference": {"metavar": "FILE.py", "help": "the reference of a kernel, with example arguments"},
    "python": {"metavar": "PATH", "help": "run the workers under this interpreter"},
    "jax": {"metavar": "VERSION", "help": "run the workers under this JAX release, installed with uv"},
    "db": {"metavar": "DIR", "help": "the regression database (default .opsuite)"},
    "outputs": {"metavar": "DIR", "help": "write new findings here, and only read --db"},
    "json": {"metavar": "FILE", "help": "write the result as JSON"},
    "timeout": {
        "type": number(float, 0, True),
        "metavar": "SECONDS",
        "help": "for one compile or run (default: 100 times the usual)",
    },
    "shrink-time": {
        "type": number(float, 0),
        "metavar": "SECONDS",
        "help": "for each finding, and a quarter more to find its cause (default 30; 0 for none)",
    },
    "dtype": {
        **LIST,
        "metavar": "NAME",
        "help": "only operands of these dtypes; fuzz draws int2, int4 and fp6 only if named",
    },
    "context": {**LIST, "metavar": "KIND", "help": f"only these contexts, or none: {_CONTEXTS}"},
    "no-context": {**LIST, "metavar": "KIND", "help": "leave these contexts out"},
    "exclusive": {
        "action": argparse.BooleanOptionalAction,
        "help": "one process at a time holds the device (the default on tpu and plugins)",
    },
    "lower-only": {**_SWITCH, "help": "export each case for the backend and execute nothing"},
    "fast-compile": {**_SWITCH, "help": "no GPU autotuning and less CPU optimisation"},
    "refusal": {"action": "append", "metavar": "REGEX", "help": "an exception message that means unsupported"},
    "xfail": {"metavar": "FILE", "help": "expect the failures that this file's rules describe"},
    "assume": {**LIST, "metavar": "NAME=VALUE", "help": "judge by other assumptions of the backend, or `strict`"},
    "max-elements": {"type": number(int, 1), "metavar": "N", "help": "skip cases with a larger array"},
    "max-work": {"type": number(int, 1), "metavar": "N", "help": "skip cases with more multiplications"},
    "max-memory": {"type": number(float, 0, True), "metavar": "GB", "help": "kill a worker that uses more"},
    "ray": {"metavar": "ADDRESS", "help": "run the workers on this Ray cluster"},
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class SharedOptions:
    """The value of each of `OPTIONS`."""

    backend: str = "cpu"
    workers: int | None = None
    target: str | None = None
    reference: str | None = None
    python: str | None = None
    jax: str | None = None
    db: str = ".opsuite"
    outputs: str | None = None
    json: str | None = None
    timeout: float | None = None
    shrink_time: float = 30.0
    dtype: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    no_context: tuple[str, ...] = ()
    exclusive: bool | None = None
    lower_only: bool = False
    fast_compile: bool = False
    refusal: tuple[str, ...] = ()
    xfail: str | None = None
    assume: tuple[str, ...] = ()
    max_elements: int | None = None
    max_work: int | None = None
    max_memory: float | None = None
    ray: str | None = None

    def flags(self) -> str:
        """Those that a command needs in order to run the same cases in the same place."""
        given = {
            "backend": None if self.backend == "cpu" else self.backend,
            "target": self.target,
            "reference": self.reference if self.target else None,
            "python": self.python,
            "jax": self.jax,
            "db": None if Path(self.db) == Path(".opsuite") else self.db,
            "outputs": self.outputs,
            "assume": ",".join(self.assume),
            "timeout": self.timeout,
            "max-elements": self.max_elements,
            "max-work": self.max_work,
            "max-memory": self.max_memory,
        }
        flags = [f"--{name} {shlex.quote(str(value))}" for name, value in given.items() if value]
        flags += [f"--refusal={shlex.quote(pattern)}" for pattern in self.refusal]
        if self.lower_only:
            flags.append("--lower-only")
        if self.fast_compile:
            flags.append("--fast-compile")
        return "".join(f" {flag}" for flag in flags)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def add_arguments(parser: argparse.ArgumentParser, names: Sequence[str] = tuple(OPTIONS)) -> None:
    group = parser.add_argument_group("shared options, also read from OPSUITE_* variables")
    for name in names:
        group.add_argument(f"--{name}", **OPTIONS[name], default=None)


def variable(name: str) -> str:
    return "OPSUITE_" + name.upper().replace("-", "_")


def complete(args: argparse.Namespace | None = None, **defaults: Any) -> SharedOptions:
    """What the command line leaves unsaid comes from the environment, and then from the defaults."""
    values = defaults
    for name in OPTIONS:
        key = name.replace("-", "_")
        value = getattr(args, key, None)
        value = _from_environment(name) if value is None else value
        if value is not None and (value != "" or key not in ("backend", "db")):
            values[key] = tuple(value) if isinstance(value, list) else value
    if "backend" in values:
        values["backend"] = values["backend"].lower()
    return SharedOptions(**values)


def _from_environment(name: str) -> Any:
    if not (text := os.environ.get(variable(name))):
        return None
    if "metavar" not in OPTIONS[name]:
        return text.lower() not in ("0", "false", "no", "off")
    add_arguments(parser := Parser(prog="opsuite fuzz"), [name])
    items = text.split("\n") if name == "refusal" else [text]
    try:
        parsed = parser.parse_args([f"--{name}={item}" for item in items])
    except InputError as error:
        raise InputError(f"{variable(name)}: {error}") from None
    return getattr(parsed, name.replace("-", "_"))


def export(args: argparse.Namespace) -> None:
    """Hands the options that were given to whatever reads the environment, such as the test suites."""
    for name in OPTIONS:
        value = getattr(args, name.replace("-", "_"), None)
        if isinstance(value, list):
            separator = "\n" if name == "refusal" else ","
            os.environ[variable(name)] = separator.join(value)
        elif value is not None:
            os.environ[variable(name)] = str(value)
