"""Each finding in the database, run again."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from opsuite import options
from opsuite.database.finding import Finding
from opsuite.engine.setup import database_from
from opsuite.errors import InputError, printable
from opsuite.testing import base, failures
from opsuite.testing.checkers import checker_for
from opsuite.triage.replay import NOT_CHECKED


class RegressionsTest(base.TestCase):
    def replay(self, finding: Finding) -> None:
        checker = checker_for()
        if reason := checker.filters.excludes(finding.case):
            self.skipTest(f"the filters leave out {reason}")
        result = checker.replay(finding)
        if result.outcome and result.outcome.verdict == "internal":
            raise failures.internal_error(finding.case, result.outcome)
        if result.status == NOT_CHECKED:
            self.skipTest(printable(result.detail))
        if result.is_new:
            error = checker.fault(result.as_it_is_now.case, (result.as_it_is_now,))
            error.add_note(printable(f"{finding.id} is {result.status}: {result.detail}"))
            raise error

    def refuse(self, path: Path, problem: str) -> None:
        raise InputError(f"{path}: {problem}")


def _add(name: str, body: Callable[[RegressionsTest], None]) -> None:
    setattr(RegressionsTest, "test_" + re.sub(r"[^A-Za-z0-9]+", "_", name), lambda self: body(self))


def _add_all() -> None:
    database = database_from(options.complete())
    for finding in database.findings():
        _add(f"{finding.case.op}_{finding.id}", functools.partial(RegressionsTest.replay, finding=finding))
    for path, problem in database.problems.items():
        _add(f"unreadable_{path.stem}", functools.partial(RegressionsTest.refuse, path=path, problem=problem))


if __name__ == "__main__":
    base.main(__file__)
else:
    _add_all()
