"""`kernel_test`. It uses nothing of Hypothesis but its public interface."""

import contextlib
import functools
import inspect
import types
import unittest
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase

from opsuite import strategies
from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.engine.counts import Counts
from opsuite.engine.filters import domain_from
from opsuite.engine.status import conclusion
from opsuite.errors import CannotRun
from opsuite.report import summary as text
from opsuite.subjects.kernel import KernelFile
from opsuite.testing.checkers import checker_for, parsed

_MOST_REFUSED = 100


def kernel_test(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    args: Mapping[str, Any] | None = None,
    *,
    options: Mapping[str, Sequence[Any]] | None = None,
    gradients: Sequence[str] = (),
    domain: Mapping[str, Any] | None = None,
    operand_bits: int | None = None,
    max_examples: int | None = None,
    in_process: bool = False,
    **shared: Any,
) -> Callable[..., None]:
    """A Hypothesis test of `kernel` against `reference`. Give it a test's name, in a module or in a class.

    The next five arguments are what a kernel file calls `ARGS`, `OPTIONS`, `GRADIENTS`, `DOMAIN` and `OPERAND_BITS`.
    Without `args`, the shapes come from annotations. `in_process` and any other keyword are those of `check`.
    """
    declared = {
        "ARGS": args,
        "OPTIONS": options,
        "GRADIENTS": gradients,
        "DOMAIN": domain,
        "OPERAND_BITS": operand_bits,
    }
    target = types.SimpleNamespace(kernel=kernel, reference=reference, **declared)
    named = getattr(kernel, "func", kernel)
    vars(target).update(__name__=getattr(named, "__name__", "kernel"), __module__=getattr(named, "__module__", ""))
    caller = inspect.stack(0)[1]
    file = KernelFile(target, f"{caller.filename}:{caller.lineno}")
    target._signature = file.signature
    drawn = file.domain & domain_from(parsed(shared)) & Domain(signature=file.signature)
    failures: dict[Case, Exception] = {}
    counts = Counts()

    @hypothesis.given(case=strategies.cases(drawn))
    def test(*_: Any, case: Case) -> None:
        __tracebackhide__ = True
        if case not in failures:  # Hypothesis runs a failing example again, and needs the same answer.
            answer = checker_for(target, in_process, **shared).check(case, None)
            counts.add(case, answer.outcome)
            if not answer.error:
                hypothesis.target(counts.bound_used or 0.0, label="share of the bound used")
                return
            if not isinstance(answer.error, unittest.SkipTest):
                failures[case] = answer.error
            elif counts.verdicts["unsupported"] + counts.verdicts["skipped"] == counts.cases >= _MOST_REFUSED:
                failures[case] = CannotRun(f"none of {counts.cases} cases was checked; the last was {answer.error}")
            else:
                hypothesis.event(f"not checked: {answer.error}")
                hypothesis.reject()
        raise failures[case].with_traceback(None)

    # A failure comes shrunk, with fewer compiles than Hypothesis would need.
    search = hypothesis.settings(
        max_examples=max_examples or hypothesis.settings().max_examples,
        deadline=None,
        phases=[phase for phase in hypothesis.settings().phases if phase in (Phase.explicit, Phase.generate)],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )(test)

    @functools.wraps(search)
    def judged(*instance: Any) -> None:
        __tracebackhide__ = True
        nonlocal counts
        counts = Counts()
        with contextlib.suppress(hypothesis.errors.Unsatisfiable):
            search(*instance)
        summary = counts.summary(checker_for(target, in_process, **shared).pool.info, 0)
        conclusion(summary).raise_unless_judged(text.counts(summary))

    # With one set of attributes, a decorator such as `hypothesis.seed` reaches the search.
    judged.__dict__ = search.__dict__
    return judged
