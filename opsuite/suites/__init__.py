"""The absltest suites that ship with opsuite, and the two kinds of test that an operator's suite is made of."""

import fnmatch
from collections.abc import Callable
from typing import Any

from opsuite.datasets import DATASETS
from opsuite.testing import base


def each_case_of(datasets: str) -> Any:
    """One test for each case of the datasets whose names match this pattern."""
    return base.named_cases(*fnmatch.filter(DATASETS, datasets))(lambda self, case: self.check(case))


def drawn_cases_of(op: str) -> Callable[[Any], None]:
    return lambda self: base.check_property(op)
