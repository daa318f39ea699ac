"""How `check` behaves inside `@given`.

The first new failure is confirmed, stored and reduced at once, like any other. Hypothesis then shrinks its own
example for a bounded time, in which only that same fault counts as a failure and nothing more is stored.
"""

import contextlib
import dataclasses
import sys
import time
import unittest
import weakref
from collections.abc import Iterator
from typing import Any

import hypothesis
from hypothesis import control

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.internals import current_example
from opsuite.testing.checker import Checker
from opsuite.triage.identity import resembles

_SHARE_OF_SHRINK_TIME = 1 / 6
_TIMER = "generate:opsuite.check"


@dataclasses.dataclass
class _Run:
    """One run of one test. Hypothesis needs the same answer each time that it tries a case."""

    answers: dict[tuple[Checker, str], Exception | None] = dataclasses.field(default_factory=dict)
    shrinking: tuple[Checker, tuple[Finding, ...]] | None = None
    deadline: float = 0.0


_runs: weakref.WeakKeyDictionary[Any, _Run] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    """Keeps the time inside from counting toward the test's deadline.

    Hypothesis has no public way to do so. It subtracts the time spent drawing, so this books the time as a draw.
    It takes the entry out again once the deadline is checked, before the `too_slow` health check adds up the draws.
    """
    start = time.perf_counter()
    try:
        yield
    finally:
        times = current_example().draw_times
        control.cleanup(lambda: times.pop(_TIMER, None))
        times[_TIMER] = times.get(_TIMER, 0.0) + time.perf_counter() - start


def answer(checker: Checker, case: Case, domain: Domain | None) -> Exception | None:
    """What the test should raise, if anything. Rejects an example that is not checked."""
    example = current_example()
    run = _runs.setdefault(example.test, _Run()) if example.test else _Run()
    key = checker, case.id
    if example.test and example.is_final:
        control.cleanup(lambda: _runs.pop(example.test, None))
    if run.shrinking and key not in run.answers:
        run.answers[key] = _while_shrinking(run, checker, case, domain)
    elif not run.shrinking:
        checked = checker.check(case, domain)
        error = checked.error
        run.answers[key] = error

        def start_shrinking() -> None:
            if sys.exception() is not None:  # A test that catches the error goes on searching.
                run.shrinking = checker, checked.findings
                run.deadline = time.monotonic() + _SHARE_OF_SHRINK_TIME * checker.shared.shrink_time

        if error and not isinstance(error, unittest.SkipTest):
            control.cleanup(start_shrinking)
    if isinstance(error := run.answers[key], unittest.SkipTest):
        hypothesis.event(f"not checked: {error}")
        hypothesis.reject()
    return error and error.with_traceback(None)


def _while_shrinking(run: _Run, checker: Checker, case: Case, domain: Domain | None) -> Exception | None:
    assert run.shrinking
    owner, findings = run.shrinking
    # A case that lacks what the fault needs is not worth a compile.
    possible = [finding for finding in findings[:1] if resembles(finding, case, finding.outcome)]
    if time.monotonic() < run.deadline and (possible or checker is not owner):
        outcome = checker.run(case, domain)
        if outcome.passed:
            return None
        if checker is owner and resembles(possible[0], case, outcome):
            return checker.fault(case, findings)
    return unittest.SkipTest("tried while shrinking")
