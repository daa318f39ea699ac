"""`kernel_test`. It uses nothing of Hypothesis but its public interface."""

import contextlib
import dataclasses
import functools
import inspect
import types
import unittest
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase

from opsuite import internals, strategies
from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.engine.counts import Counts
from opsuite.engine.filters import domain_from
from opsuite.engine.status import conclusion
from opsuite.errors import CannotRun, CaseError, InputError
from opsuite.ops.kernel.geometry import Kernel
from opsuite.ops.kernel.signature import Named
from opsuite.protocol.target import label_of
from opsuite.report import summary as text
from opsuite.results.outcome import NOT_BORNE_OUT, ONLY_SCALED_DOWN
from opsuite.search.openers import openers
from opsuite.sources.examples import ExampleAccount
from opsuite.subjects.kernel import KernelFile
from opsuite.subjects.kernel_examples import declared
from opsuite.subjects.kernel_supplement import supplement_of, supplemented
from opsuite.testing.checker import Answer, Checker
from opsuite.testing.checkers import checker_for, parsed
from opsuite.testing.failures import call_of_check

_MOST_REFUSED = 100


def kernel_test(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    args: Mapping[str, Any] | Sequence[Any] | None = None,
    *,
    prepare: Callable[..., Any] | None = None,
    options: Mapping[str, Sequence[Any]] | None = None,
    gradients: Sequence[str] = (),
    domain: Mapping[str, Any] | None = None,
    operand_bits: int | None = None,
    max_examples: int | None = None,
    in_process: bool = False,
    **shared: Any,
) -> Callable[..., None]:
    """A Hypothesis test of `kernel` against `reference`. Give it a test's name, in a module or in a class.

    The next six arguments are what a kernel file calls `ARGS`, `prepare`, `OPTIONS`, `GRADIENTS`, `DOMAIN` and
    `OPERAND_BITS`. `args` may also be a tuple of example arguments, and without it the shapes come from annotations.
    `in_process` and any other keyword are those of `check`.
    """
    caller = inspect.stack(0)[1]
    place = f"{caller.filename}:{caller.lineno}"
    declarations = {"OPTIONS": options, "GRADIENTS": gradients, "DOMAIN": domain, "OPERAND_BITS": operand_bits}
    target = types.SimpleNamespace(kernel=kernel, reference=reference, prepare=prepare, ARGS=args, **declarations)
    if isinstance(args, tuple | list):
        target.args = args
        target = declared(target, target, place, None)
    named = getattr(kernel, "func", kernel)
    vars(target).update(__name__=getattr(named, "__name__", "kernel"), __module__=getattr(named, "__module__", ""))
    file = KernelFile(target, place)
    # It needs no bindings, since a reproducer gets the source of `target.kernel` itself.
    supplement = dataclasses.replace(supplement_of(target), signature=file.signature, binding="", prepare_binding=())
    drawn = file.domain & domain_from(parsed(shared)) & Domain(signature=file.signature)
    failures: dict[Case, Exception] = {}
    counts = Counts()
    example = ExampleAccount()
    checker: Checker

    def checked(case: Case) -> Answer:
        answer = checker.check(case, None)
        counts.add(case, answer.outcome)
        example.add(case, answer.outcome)
        return answer

    @hypothesis.given(case=strategies.cases(drawn))
    def test(*_: Any, case: Case) -> None:
        __tracebackhide__ = True
        if case not in failures:  # Hypothesis runs a failing example again, and needs the same answer.
            answer = checked(case)
            if not answer.error:
                hypothesis.target(counts.bound_used or 0.0, label="share of the bound used")
                return
            if answer.outcome.symptom in (ONLY_SCALED_DOWN, NOT_BORNE_OUT):  # Another draw would fare no better.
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
        nonlocal counts, example, checker
        # A fixture may have set an interpret mode since the test was made.
        in_force = dataclasses.replace(supplement, interpret_mode=internals.interpret_mode())
        checker = checker_for(supplemented(target, in_force), in_process, **shared)
        checker.again = _example_of
        counts = Counts()
        example = ExampleAccount()
        for keywords in internals.explicit_examples(judged):
            if "case" not in keywords:
                case = _pinned(keywords, drawn, options or {}, place)
                keywords.clear()
                keywords["case"] = case
        if Phase.reuse in hypothesis.settings().phases:
            _replay(checker, drawn)
        if Phase.generate in hypothesis.settings().phases:
            for case in openers(drawn, 0):
                _raise_any_failure(checked(case))
        with contextlib.suppress(hypothesis.errors.Unsatisfiable):
            search(*instance)
        summary = example.completed(counts.summary(checker.pool.info, 0))
        conclusion(summary).raise_unless_judged(text.counts(summary))

    # With one set of attributes, a decorator such as `hypothesis.seed` reaches the search.
    judged.__dict__ = search.__dict__
    return judged


def _replay(checker: Checker, domain: Domain) -> None:
    """Raises for a stored failure that is still there, if this test could have drawn its case."""
    __tracebackhide__ = True
    assert (signature := domain.signature)
    checker.engine.ledger.refresh()
    for finding in checker.engine.ledger.on_record(label_of(checker.pool.settings.target)):
        for stored in dict.fromkeys(filter(None, [finding.case, finding.original])):
            if not isinstance(stored.geometry, Kernel):
                continue
            try:
                case = dataclasses.replace(stored, geometry=stored.geometry.under(signature))
            except CaseError:
                continue
            is_listed = all(value in signature.options[name] for name, value in stored.geometry.options.items())
            if is_listed and stored.geometry.gradient in (None, *signature.gradients) and not domain.excludes(case):
                _raise_any_failure(checker.check(case, None))


def _raise_any_failure(answer: Answer) -> None:
    __tracebackhide__ = True
    if answer.error and not isinstance(answer.error, unittest.SkipTest):
        raise answer.error


def _example_of(finding: Finding) -> str:
    """The call that pins its case to a test."""
    case = finding.case
    if not isinstance(kernel := case.geometry, Kernel) or not kernel.signature:
        return call_of_check(finding)
    keywords = {**kernel.sizes_, **kernel.options}
    if kernel.signature.objects or {"dtype", "gradient"} & set(keywords) or case != Case(kernel, case.dtype):
        return f"hypothesis.example(case=opsuite.{case!r})(test)"
    keywords["dtype"] = case.dtype
    if kernel.gradient:
        keywords["gradient"] = kernel.gradient
    return f"hypothesis.example({', '.join(f'{name}={value!r}' for name, value in keywords.items())})(test)"


def _pinned(keywords: Mapping[str, Any], domain: Domain, listed: Mapping[str, Sequence[Any]], place: str) -> Case:
    """The case of an `@example` that names sizes and options. Those that it leaves out are the simplest."""
    assert (signature := domain.signature)
    known = [*signature.sizes, *signature.options, "dtype", "gradient"]
    try:
        for name in keywords:
            if name not in known:
                raise CaseError(f"{name} is none of {', '.join(known)}")
        given = {name: keywords[name] for name in signature.options if name in keywords}
        for name in set(signature.objects) & set(given):
            if given[name] not in listed[name]:
                raise CaseError(f"{name} must be one of the option's values")
            given[name] = signature.options[name][listed[name].index(given[name])]
        options = signature.simplest_options | given
        own = {name: keywords[name] for name in signature.sizes if name in keywords}
        sizes = Named({**signature.least(options), **own})
        rest = {name: value for name, value in keywords.items() if name not in own and name not in given}
        geometry = Kernel(sizes_=sizes, options=options, gradient=rest.get("gradient"), signature=signature)
        dtype = rest.get("dtype", domain.dtypes[0])
        return Case(geometry, getattr(dtype, "__name__", str(dtype)))
    except CaseError as error:
        raise InputError(f"{place}: its @example is not valid: {error}") from None
