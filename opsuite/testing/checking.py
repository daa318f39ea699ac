"""The one call that a test needs."""

import contextlib
from typing import Any

import hypothesis

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import InputError
from opsuite.testing import given
from opsuite.testing.checkers import checker_for


def check(
    case: Case, *, target: Any = None, domain: Domain | None = None, in_process: bool = False, **options: Any
) -> None:
    """Runs `case` in a worker, and raises `Fault` unless it passes or shows only a known fault.

    `target` stands in for `jax.lax`: a path, a module or its name, an object with functions of `jax.lax`, or a
    plain `matmul(a, b)`. `domain` narrows what the target declares, for checking and for shrinking. `in_process`
    runs the case here, where a crash or a hang takes the test with it. Any other keyword is a shared option, such
    as `backend` or `db`, and overrides its `OPSUITE_*` variable.

    A case that cannot be checked rejects the example under `@given`, and else raises `unittest.SkipTest`.
    """
    __tracebackhide__ = True
    if not isinstance(case, Case):
        raise InputError(f"check takes a Case, such as Case(Dot(...)), and not {case!r:.100}")
    if not isinstance(domain, Domain | None):
        domain = Domain.from_json(domain)
    drawn = hypothesis.currently_in_test_context()
    with given.off_the_clock() if drawn else contextlib.nullcontext():
        checker = checker_for(target, in_process, **options)
        error = given.answer(checker, case, domain) if drawn else checker.check(case, domain).error
    if error:
        raise error
