"""`check_function` and `diff`."""

import dataclasses
import tempfile
import unittest
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from opsuite.engine.engine import Source
from opsuite.engine.filters import domain_from
from opsuite.engine.setup import settings_from
from opsuite.engine.status import conclusion, conclusion_of_two
from opsuite.engine.summary import ProgramReport, Summary
from opsuite.errors import InputError, printable
from opsuite.options import SharedOptions
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.report import differences
from opsuite.report.programs import lines_of
from opsuite.results.difference import Difference
from opsuite.sources.programs import Programs
from opsuite.sources.side_plans import planned
from opsuite.sources.sides import Sides
from opsuite.subjects.shipped_function import ShippedFunction, reduced
from opsuite.testing import failures, targets
from opsuite.testing.checker import engine_for, say
from opsuite.testing.checkers import parsed
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import WorkerPool
from opsuite.workers.programs import limits_for


def check_function(function: Callable[..., Any], /, *args: Any, **overrides: Any) -> ProgramReport:
    """Checks `function(*args)` whole, and says on stderr and in what it returns how much was checked.

    It raises `Fault`, with the program reduced, for a fault that the user has not accepted, and `CannotRun` where the
    program could not be judged in full. `args` are arrays or `jax.ShapeDtypeStruct`s, in pytrees. Their shardings are
    kept, and given values are the first data. Keywords are the shared options, such as `backend`, and none is passed on
    to `function`.
    """
    __tracebackhide__ = True
    shared = _options("check_function", function, overrides)
    with tempfile.TemporaryDirectory(prefix="opsuite-") as folder:
        program = _shipped(function, args, folder)
        settings = limits_for(settings_from(shared), shared.max_elements, shared.max_work)
        runner = _Runner()
        summary = runner(Programs([program], domain_from(shared)), shared, settings)
    lines = lines_of(summary.programs or (), summary.unchecked or {})
    for line in lines:
        say(line)
    runner.raise_for_failures(program)
    if summary.skipped and not summary.missed:  # The filters leave it out.
        raise unittest.SkipTest(printable(f"skipped: {next(iter(summary.skipped))}"))
    conclusion(summary).raise_unless_judged(lines)
    assert summary.programs
    return summary.programs[0]


def diff(
    function: Callable[..., Any],
    /,
    *args: Any,
    against: str | Callable[..., Any] | Sequence[str | Callable[..., Any]] = (),
    batch: int | Mapping[int, int] | None = None,
    **overrides: Any,
) -> Difference:
    """Runs `function(*args)` in two ways, and returns why they differ where that is rounding at most.

    `against` is another function of the same arguments, or what `opsuite diff --against` takes, or several of those.
    `batch` is the position of the argument whose first axis has the examples, or has the axis for each such position.
    It raises `Differs` where the difference is more than rounding, or `Fault` where a side is wrong.
    """
    __tracebackhide__ = True
    shared = _options("diff", function, overrides)
    ways = [against] if isinstance(against, str) or callable(against) else list(against)
    functions = [function, *filter(callable, ways)]
    if len(functions) > 2:
        raise InputError("diff compares with one other function")
    axes = {batch: 0} if isinstance(batch, int) else batch or {}
    if not isinstance(axes, Mapping) or (axes and functions[1:]):
        raise InputError("batch is an argument's position, or has an axis for each, and excludes another function")
    words = [str(way) for way in ways if not callable(way)]
    runner = _Runner()
    with tempfile.TemporaryDirectory(prefix="opsuite-") as folder:
        programs = [_shipped(each, args, f"{folder}/{index}") for index, each in enumerate(functions)]
        sides = planned(programs, words, [f"{position}:{axis}" for position, axis in axes.items()], shared)
        compared = Sides(sides, runner).compared()
    difference = compared.difference
    lines = differences.lines_of(difference) if difference else []
    for line in lines:
        say(line)
    runner.raise_for_failures(programs[0])
    if difference and difference.verdict == "differs":
        raise failures.Differs(printable("\n".join(lines)), difference)
    conclusion_of_two(difference, [ran.summary for ran in compared.runs]).raise_unless_judged(lines)
    assert difference
    return difference


def _options(name: str, function: object, overrides: dict[str, Any]) -> SharedOptions:
    if not callable(function):
        raise InputError(f"{name} takes a function and its arguments, and not {function!r:.100}")
    shared = dataclasses.replace(parsed(overrides), target=None)
    if shared.lower_only:
        raise InputError(f"{name} runs the function, and takes no lower_only")
    return shared


def _shipped(function: Callable[..., Any], args: tuple[Any, ...], folder: str) -> Target:
    path = Path(folder, f"{targets.label(function)}.pickle")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(targets.dumps(ShippedFunction.here(function, args), function, reduced))
    return Target(str(path), "pickle", whole=True)


class _Runner:
    """Runs each source on workers of its own."""

    def __init__(self) -> None:
        self._runs: list[tuple[Summary, Ledger, SharedOptions]] = []

    def __call__(self, source: Source[Any], shared: SharedOptions, settings: Settings) -> Summary:
        with WorkerPool(settings) as pool:
            engine = engine_for(shared, pool)
            summary = engine.run(source)
        self._runs.append((summary, engine.ledger, shared))
        return summary

    def raise_for_failures(self, program: Target) -> None:
        __tracebackhide__ = True
        for summary, ledger, shared in self._runs:
            if new := [seen.finding for seen in summary.new if seen.finding.outcome.verdict != "differs"]:
                raise failures.fault(new[0].case, new, ledger, shared, program)
            for bug in summary.internal:
                words = f"a bug in opsuite itself; please report it: {bug.summary}\n{bug.log}"
                raise failures.InternalError(printable(words))
