"""The options shared by everything that runs cases. Each has a flag and an `OPSUITE_*` variable."""

import argparse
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


_LIST: dict[str, Any] = {"action": "extend", "type": _names}
_SWITCH: dict[str, Any] = {"action": "store_true"}
OPTIONS: dict[str, dict[str, Any]] = {
    "backend": {"metavar": "NAME", "help": "cpu (the default), gpu, cuda, rocm, oneapi, tpu or a plugin's platform"},
    "workers": {"type": number(int, 1), "metavar": "N", "help": "default: one for each core, and at most 16 on a GPU"},
    "target": {"metavar": "FILE.py|MODULE", "help": "test this code in place of jax.lax"},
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
    "dtype": {**_LIST, "metavar": "NAME", "help": "only operands of these dtypes"},
    "context": {**_LIST, "metavar": "KIND", "help": f"only these contexts, or none: {_CONTEXTS}"},
    "no-context": {**_LIST, "metavar": "KIND", "help": "leave these contexts out"},
    "exclusive": {
        "action": argparse.BooleanOptionalAction,
        "help": "one process at a time holds the device (the default on tpu and plugins)",
    },
    "lower-only": {**_SWITCH, "help": "export each case for the backend and execute nothing"},
    "fast-compile": {**_SWITCH, "help": "no GPU autotuning and less CPU optimisation"},
    "refusal": {"action": "append", "metavar": "REGEX", "help": "an exception message that means unsupported"},
    "xfail": {"metavar": "FILE", "help": "expect the failures that this file's rules describe"},
    "assume": {**_LIST, "metavar": "NAME=VALUE", "help": "judge by other assumptions of the backend, or `strict`"},
    "max-elements": {"type": number(int, 1), "metavar": "N", "help": "skip cases with a larger array"},
    "max-work": {"type": number(int, 1), "metavar": "N", "help": "skip cases with more multiplications"},
    "max-memory": {"type": number(float, 0, True), "metavar": "GB", "help": "kill a worker that uses more"},
    "ray": {"metavar": "ADDRESS", "help": "run the workers on this Ray cluster"},
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def add_arguments(parser: argparse.ArgumentParser, names: Sequence[str] = tuple(OPTIONS)) -> None:
    group = parser.add_argument_group("shared options, also read from OPSUITE_* variables")
    for name in names:
        group.add_argument(f"--{name}", **OPTIONS[name], default=None)


def variable(name: str) -> str:
    return "OPSUITE_" + name.upper().replace("-", "_")


def complete(args: argparse.Namespace | None = None, shrink_time: float = 30.0) -> argparse.Namespace:
    """Fills in what the command line left unsaid from the environment, and then from the defaults."""
    args, parser = args or argparse.Namespace(), Parser(prog="opsuite fuzz")
    add_arguments(parser)
    for name, option in OPTIONS.items():
        key, text = name.replace("-", "_"), os.environ.get(variable(name), "")
        if getattr(args, key, None) is not None:
            continue
        setattr(args, key, None)
        if text and "metavar" not in option:
            setattr(args, key, text.lower() not in ("0", "false", "no", "off"))
        elif text:
            try:
                values = text.split("\n") if name == "refusal" else [text]
                setattr(args, key, getattr(parser.parse_args([f"--{name}={value}" for value in values]), key))
            except InputError as error:
                raise InputError(f"{variable(name)}: {error}") from None
    args.backend = (args.backend or "cpu").lower()
    args.db = args.db or ".opsuite"
    args.shrink_time = shrink_time if args.shrink_time is None else args.shrink_time
    for key in ("dtype", "context", "no_context", "refusal", "assume"):
        setattr(args, key, getattr(args, key) or [])
    return args


def check_writable(path: str | None, flag: str) -> None:
    """Refuses a hopeless output before the work is done, and not after."""
    if path is None:
        return
    file = Path(path)
    if not path or file.is_dir():
        raise InputError(f"{flag} {path}: it is a folder" if path else f"{flag} names no file")
    place = file if file.exists() else file.resolve().parent
    if not (file.exists() or place.is_dir()):
        raise InputError(f"{flag} {path}: its folder does not exist")
    if not os.access(place, os.W_OK):
        raise InputError(f"{flag} {path}: {'it' if file.exists() else 'its folder'} is read-only")


def export(args: argparse.Namespace) -> None:
    """Hands the options that were given to whatever reads the environment, such as the test suites."""
    for name in OPTIONS:
        value = getattr(args, name.replace("-", "_"), None)
        if value is not None:
            text = ("\n" if name == "refusal" else ",").join(value) if isinstance(value, list) else str(value)
            os.environ[variable(name)] = text


def flags(args: argparse.Namespace) -> str:
    """The options that a command needs in order to run the same cases in the same place."""
    given = {
        "backend": args.backend != "cpu" and args.backend,
        "target": args.target,
        "python": args.python,
        "jax": args.jax,
        "db": Path(args.db) != Path(".opsuite") and args.db,
        "outputs": args.outputs,
        "assume": ",".join(args.assume),
    }
    text = "".join(f" --{name} {shlex.quote(value)}" for name, value in given.items() if value)
    text += "".join(f" --refusal={shlex.quote(pattern)}" for pattern in args.refusal)
    return text + " --lower-only" * bool(args.lower_only) + " --fast-compile" * bool(args.fast_compile)
