"""What `check` raises."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.errors import printable
from opsuite.options import SharedOptions
from opsuite.oracle.evidence import Mismatch
from opsuite.protocol.target import Target
from opsuite.report.findings import advice, command
from opsuite.report.terminal import labelled
from opsuite.results.difference import Difference
from opsuite.results.outcome import WRONG_VALUES, Outcome
from opsuite.triage.bug_report import facts
from opsuite.triage.ledger import Ledger


class Fault(AssertionError):
    """A case fails, and no known fault accounts for it. `case` is the smallest that shows the same fault."""

    __module__ = "opsuite"
    case: Case


class WrongResult(Fault):
    """Values, a shape or a dtype differ."""

    __module__ = "opsuite"


class Error(Fault):
    """Valid input raises an exception, or invalid input is accepted."""

    __module__ = "opsuite"


class Crash(Fault):
    """The worker died."""

    __module__ = "opsuite"


class Hang(Fault):
    """The worker passed its deadline."""

    __module__ = "opsuite"


class Unstable(Fault):
    """The compiler is right, but on the given values the program makes a NaN, overflows or loses its digits."""

    __module__ = "opsuite"


class Differs(Fault):
    """Two runs differ by more than rounding, though neither is wrong. `difference` says how."""

    __module__ = "opsuite"

    def __init__(self, text: str, difference: Difference | None = None):
        super().__init__(text)
        self.difference = difference


_BY_VERDICT = {"unstable": Unstable, "wrong": WrongResult, "error": Error, "crash": Crash, "hang": Hang}


class InternalError(RuntimeError):
    """A bug in opsuite, which says nothing about the code under test."""


@functools.cache
def _type_for(verdict: str, symptom: str) -> type[Fault]:
    """Hypothesis tells failures apart by their type and line, and never by their message."""
    base = _BY_VERDICT[verdict]
    return base if symptom == WRONG_VALUES else type(base.__name__, (base,), {"__module__": "opsuite"})


def wrong_result(mismatch: Mismatch, results: int) -> WrongResult:
    """For a comparison that a user's own property makes."""
    where = f"{mismatch.where} ({mismatch.fill} fill)"
    if results > 1:
        where = f"in result {mismatch.result}, {where}"
    return WrongResult(f"{mismatch.summary}\n{labelled([('Wrong', where), *_elements(mismatch)], '  ')}")


def _elements(mismatch: Mismatch) -> list[tuple[str, str]]:
    """The first wrong ones, and a picture of those around the first."""
    rows = [
        ("" if index else "Elements", f"{list(e.index)}: got {e.actual}, expected {e.expected}" + _within(e.bound))
        for index, e in enumerate(mismatch.elements)
    ]
    if (grid := mismatch.grid) and mismatch.wrong < mismatch.total:
        rows.append(("Picture", f"x is wrong, from {list(grid.origin)} along axes {list(grid.axes)}"))
        rows += [("", row) for row in grid.wrong]
    return rows


def _within(bound: float) -> str:
    return f" within {bound:.2g}" if bound else ""


def internal_error(case: Case, outcome: Outcome) -> InternalError:
    log = outcome.trace.log
    return InternalError(printable(f"a bug in opsuite itself; please report it: {outcome.summary}\non {case!r}\n{log}"))


def call_of_check(finding: Finding) -> str:
    return f"opsuite.check(opsuite.{finding.case!r}{', target=...' if finding.target else ''})"


def fault(
    case: Case,
    findings: Sequence[Finding],
    ledger: Ledger,
    shared: SharedOptions,
    target: Target | None,
    again: Callable[[Finding], str] = call_of_check,
) -> Fault:
    """For `case`, which shows each of `findings`. `again` gives the line that makes a test of one."""
    first = findings[0]
    heading = labelled([("Given", case.name)], "  ") + "\n" if case != first.case else ""
    described = (_describe(finding, ledger, shared, target, again(finding)) for finding in findings)
    text = f"{first.outcome.summary}\n{heading}" + "\n\n".join(described)
    error = _type_for(first.outcome.verdict, first.outcome.symptom)(printable(text))
    error.case = first.case
    return error


def _describe(finding: Finding, ledger: Ledger, shared: SharedOptions, target: Target | None, again: str) -> str:
    rows = [row for row in facts(finding) if row[0] != "Symptom" or finding.outcome.verdict != "wrong"]
    rows += _elements(finding.outcome.mismatch) if finding.outcome.mismatch else []
    rows += advice(finding, shared)
    if ledger.environment.target and not finding.target:
        rows.append(("Note", "jax.lax fails alike, so the fault is not the target's"))
    # These are for copying, and so are never wrapped.
    commands = [("Again", again)]
    if ledger.unsaved:
        commands.append(("Not saved", f"{ledger.unsaved}; OPSUITE_OUTPUTS names another place"))
    else:
        commands += _stored(finding, ledger, shared, target)
    return "\n".join([labelled(rows, "  "), *(f"  {label:<11}{text}" for label, text in commands)])


def _stored(finding: Finding, ledger: Ledger, shared: SharedOptions, target: Target | None) -> list[tuple[str, str]]:
    database = ledger.database
    script = database.report_path(finding, "repro.py")
    home = database.outputs if (database.outputs / "findings" / f"{finding.id}.json").exists() else database.folder
    rows = [("Finding", f"{finding.id} in {home}")]
    if not (finding.target and target and target.is_object):
        rows.append(("Replay", command("replay", finding, database, dataclasses.replace(shared, db=str(home)))))
    return rows + ([("Script", str(script))] if script.exists() else [])
