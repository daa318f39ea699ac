"""Runs suites under absltest, with opsuite's options and exit statuses."""

import concurrent.futures
import dataclasses
import importlib
import os
import pkgutil
import sys
import types
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from absl import app, flags
from absl.testing import absltest

from opsuite import exits, options
from opsuite.database.outputs import check_outputs
from opsuite.engine.status import conclusion
from opsuite.errors import InputError
from opsuite.options import TIERS
from opsuite.report import terminal
from opsuite.testing import ahead, checkers

_TIER = options.variable("tier")
_SEED = options.variable("seed")


def tiers() -> tuple[str, ...]:
    """Those that `OPSUITE_TIER` names."""
    names = tuple(name.strip().lower().replace("_", "-") for name in os.environ.get(_TIER, "").split(",") if name)
    if unknown := [name for name in names if name not in TIERS]:
        raise InputError(f"unknown tier {unknown[0]!r}; choose from {', '.join(TIERS)}")
    return names


def seed() -> int | None:
    """Of the properties. None asks for a fresh one."""
    text = os.environ.get(_SEED) or "0"
    try:
        return None if text == "random" else int(text)
    except ValueError:
        raise InputError(f"the seed {text!r} is neither a whole number nor 'random'") from None


def shipped() -> list[str]:
    folder = Path(__file__).parents[1] / "suites"
    return [module.name for module in pkgutil.iter_modules([str(folder)])]


def main(file: str) -> NoReturn:
    """For a suite that is run as a module."""
    sys.exit(exits.status_of(lambda: run([Path(file).stem], sys.argv[1:])))


def run(names: Sequence[str], argv: Sequence[str]) -> int:
    """Returns the exit status."""
    rest = _export(argv)
    loader = absltest.TestLoader()
    # Suites read the tier and the database when they are imported, which is why that happens only now.
    module = _gathered(names)
    threads = concurrent.futures.ThreadPoolExecutor(lanes := checkers.use_every_lane())
    if lanes > 1:
        loader.suiteClass = ahead.suite_class(threads)
    try:
        checker = checkers.checker_for()
        passed = _absltest(module, rest, loader)
        threads.shutdown(cancel_futures=True)  # With --failfast some are still to come.
        summary = checker.summary()
    finally:
        for each in checkers.all_checkers():
            each.pool.cancel()
        threads.shutdown(cancel_futures=True)
        checkers.close()
    verdicts = terminal.verdicts(summary.verdicts) or "no verdicts"
    known = len(summary.findings) - len(summary.new)
    new = terminal.plural(len(summary.new), "new finding")
    print(f"{terminal.plural(summary.cases, 'case')}: {verdicts}; {new}, {known} known")
    problems = checker.engine.ledger.database.problems
    if isinstance(checker.stopped_by, InputError):
        summary = dataclasses.replace(summary, bad_input=(str(checker.stopped_by),))
    elif checker.stopped_by:
        summary = dataclasses.replace(summary, hindrances=(str(checker.stopped_by),))
    elif loader.errors:
        unknown = "a name matches no suite, class or test; -k matches a part of a name"
        summary = dataclasses.replace(summary, bad_input=(unknown,))
    elif problems and not passed:
        summary = dataclasses.replace(summary, bad_input=(f"could not read {', '.join(map(str, problems))}",))
    elif not passed and not summary.new:
        summary = dataclasses.replace(summary, hindrances=("a test could not run to its end; see above",))
    end = conclusion(summary, is_shard=int(os.environ.get("TEST_TOTAL_SHARDS", 1)) > 1)
    return exits.stop(end.status, end.reason)


def _export(argv: Sequence[str]) -> list[str]:
    """Moves opsuite's own flags into the environment, and returns the rest."""
    parser = options.Parser(prog="opsuite test", allow_abbrev=False)
    options.add_arguments(parser)
    parser.add_argument("--tier", action="append", help=", ".join(TIERS))
    parser.add_argument("--seed", help="of the properties: a number (default 0), or random")
    args, rest = parser.parse_known_args([word for word in argv if word != "--"])
    options.export(args)
    os.environ.update({name: text for name, text in ((_TIER, ",".join(args.tier or ())), (_SEED, args.seed)) if text})
    tiers()
    seed()
    shared = options.complete()
    check_outputs(shared, {"--json": shared.json})
    total = os.environ.get("TEST_TOTAL_SHARDS")
    index = os.environ.get("TEST_SHARD_INDEX", "")
    if total is not None and not (total.isdecimal() and index.isdecimal() and int(index) < int(total)):
        raise InputError(f"TEST_SHARD_INDEX={index!r} must be from 0 to below TEST_TOTAL_SHARDS={total!r}")
    return rest


def _gathered(names: Sequence[str]) -> types.ModuleType:
    """One module in which `conv_test`, `ConvTest` and `ConvTest.test_property` are all names."""
    gathered = types.ModuleType("suites")
    for name in names:
        suite = importlib.import_module(f"opsuite.suites.{name}")
        classes = {k: v for k, v in vars(suite).items() if isinstance(v, type) and issubclass(v, unittest.TestCase)}
        vars(gathered).update({name: suite, **classes})
    return gathered


def _absltest(module: types.ModuleType, rest: list[str], loader: unittest.TestLoader) -> bool:
    """Whether no test failed."""

    def parse(argv: list[str]) -> list[str]:
        # absl would refuse unittest's -k, and take the word after its -v for a level of logging.
        try:
            return list(flags.FLAGS(["--verbose" if word == "-v" else word for word in argv], known_only=True))
        except flags.Error as error:
            raise InputError(str(error)) from None

    def run_tests(argv: list[str]) -> None:
        absltest.run_tests(argv, (), {"module": module, "testLoader": loader})

    try:
        app.run(run_tests, ["opsuite test", *rest], flags_parser=parse)
    except SystemExit as stop:
        if stop.code == 2:
            raise InputError("bad arguments for absltest") from None
        return stop.code != 1
