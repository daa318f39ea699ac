"""What a suite is made of: a base class, named cases, a property and a `main`."""

import dataclasses
import functools
import inspect
import os
import re
import secrets
import unittest
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import hypothesis
from absl.testing import parameterized

from opsuite import strategies
from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.datasets import DATASETS, Dataset
from opsuite.errors import InputError
from opsuite.formats.base import USERS_CASES, ReadOptions
from opsuite.formats.sources import Sources
from opsuite.strategies.bounds import Bounds
from opsuite.testing.checker import say
from opsuite.testing.checkers import checker_for
from opsuite.testing.checking import check
from opsuite.testing.running import main, seed, tiers

__all__ = ["TestCase", "check_property", "main", "named_cases"]

Source = str | os.PathLike[str] | Dataset | Iterable[Case]
_EXAMPLES = {"quick": 80, "pre-checkin": 500, "nightly": 5000}
_NAME_LENGTH = 100


class TestCase(parameterized.TestCase):
    """An absltest case whose `check` takes the class's `target` and `domain`."""

    target: Any = None
    domain: Domain | None = None

    def check(self, case: Case, **options: Any) -> None:
        """See `opsuite.check`."""
        __tracebackhide__ = True
        # A plain function in a class's body must not become a method.
        static = inspect.getattr_static(self, "target")
        options.setdefault("target", static if inspect.isfunction(static) else self.target)
        options.setdefault("domain", self.domain)
        check(case, **options)


def named_cases(*sources: Source, tier: str | Sequence[str] = ()) -> Callable[[Callable[[Any, Case], None]], Any]:
    """Turns a method `test_x(self, case)` into one test for each distinct case, named after the case's label.

    A source is a file, a dataset or its name, or any iterable of cases. `tier` defaults to `OPSUITE_TIER`, and
    without that to the quick tier of a dataset and the whole of a file.
    """
    wanted = tuple([tier] if isinstance(tier, str) else tier) or tiers()
    cases = {case.id: case for source in sources for case in _read(source, wanted)}
    return functools.partial(_Tests, cases=list(cases.values()))


def _read(source: Source, wanted: tuple[str, ...]) -> Iterable[Case]:
    source = DATASETS.get(source, source) if isinstance(source, str) else source
    if isinstance(source, Dataset):
        cases = source.cases(wanted or ["quick"])
        return [dataclasses.replace(case, label=case.label.removeprefix(f"{source.name}/")) for case in cases]
    if isinstance(source, str | os.PathLike):
        read = Sources([os.fspath(source)], ReadOptions(tiers=wanted), say)
        found = list(read)
        if read.is_reading_a_file:
            USERS_CASES.update(found)
        for line in read.summary()[1:]:
            say(f"{source}: {line}")
        return found
    found = list(source) if isinstance(source, Iterable) else [source]
    for item in found:
        if not isinstance(item, Case):
            raise InputError(f"a source is a file, a dataset or an iterable of cases; {item!r:.100} is no case")
    return found


class _Tests:
    """Replaces itself with plain methods when its class is made, so that every runner finds them."""

    def __init__(self, method: Callable[[Any, Case], None], cases: Sequence[Case]):
        self._method = method
        self._cases = cases

    def __set_name__(self, owner: type, name: str) -> None:
        if not self._cases:
            setattr(owner, name, unittest.skip("its sources have no case in this tier")(lambda self: None))
            return
        delattr(owner, name)
        for case in self._cases:
            # Labels come from files. Only letters and digits get into a name, so it is plain text everywhere.
            words = re.sub(r"[^A-Za-z0-9]+", "_", case.label or case.name).strip("_")[:_NAME_LENGTH]
            full = f"{name}_{words}"
            full = full if words and not hasattr(owner, full) else f"{full}_{case.id}"
            setattr(owner, full, self._test(full, case))

    def _test(self, name: str, case: Case) -> Callable[[Any], None]:
        def test(instance: Any) -> None:
            self._method(instance, case)

        vars(test).update(vars(self._method))  # Where unittest and pytest keep their marks.
        test.__name__ = name
        return test


def check_property(op: str, **limits: Any) -> None:
    """Checks drawn cases of `op`, as many as the tier asks for, inside the filters and the target's domain."""
    checker = checker_for()
    examples = max(_EXAMPLES.get(tier, 0) for tier in tiers() or ["quick"])
    domain = checker.filters & checker.pool.domain & Domain(ops=[op])
    settings = checker.pool.settings
    if not (examples and domain.ops and domain.dtypes):
        raise unittest.SkipTest(f"the tier, the filters or the target leave no case of {op} to draw")
    limits = {
        name: min(getattr(settings, name), getattr(Bounds, name)) for name in ("max_elements", "max_work")
    } | limits
    number = seed() if seed() is not None else secrets.randbelow(10**9)
    passed: set[Case] = set()

    @hypothesis.seed(number)
    @hypothesis.settings(
        max_examples=examples, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(strategies.cases(domain, **limits))
    def holds(case: Case) -> None:
        hypothesis.note(f"OPSUITE_SEED={number}")
        if case not in passed:  # Different draws often come to the same case.
            check(case)
            passed.add(case)

    try:
        holds()
    except hypothesis.errors.Unsatisfiable:
        raise unittest.SkipTest(f"no drawn case of {op} could be checked") from None
