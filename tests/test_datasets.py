import subprocess
import sys
from pathlib import Path

import pytest

from opsuite.cases.case import Case
from opsuite.cases.limits import MAX_ELEMENTS, MAX_WORK, over_limit
from opsuite.datasets import DATASETS, Dataset, table, values
from opsuite.errors import InputError
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.gemm.types import EX_TYPES, PLAIN_TYPES
from opsuite.options import TIERS


def matmul(k, dtype="f32"):
    return Case(Dot(lhs_free=(2,), contracting=(k,), rhs_free=(2,)), dtype)


def test_product_concatenation_and_zip():
    a, b = values(a=[1, 2]), table("b c", [("x", 0), ("y", 0), ("z", 0)])
    assert [(row["a"], row["b"]) for row in a * b][:4] == [(1, "x"), (1, "y"), (1, "z"), (2, "x")]
    assert list(a.zip(b)) == [{"a": 1, "b": "x", "c": 0}, {"a": 2, "b": "y", "c": 0}]
    assert [row["a"] for row in a + a] == [1, 2, 1, 2]
    for rows in (a * b, a + b, a.zip(b), (a + a) * b.where(lambda b, c: b != "y"), values()):
        assert len(rows) == len(list(rows))


def test_filtered_rows_are_counted():
    odd = values(a=range(5)).where(lambda a: a % 2)
    assert (len(odd), odd.filtered, (odd * values(b=[0, 1]) + odd).filtered) == (2, 3, 9)
    types = DATASETS["rocblas-gemm-types"]
    assert len(types) == len(PLAIN_TYPES) + len(EX_TYPES) == 2 * 8**3 - types.filtered()


def test_a_huge_dataset_is_counted_and_started_without_being_built():
    rows = values(k=range(1, 1001), b=range(1000), c=range(1000))
    dataset = Dataset("huge", lambda k, b, c: matmul(k), rows)
    assert len(dataset) == 10**9
    assert next(iter(dataset)).label == "huge/k=1:b=0:c=0"


def test_tiers_select_and_known_bugs_stay_apart():
    dataset = Dataset("mine", matmul, values(k=[1]), nightly=values(k=[2, 3]), known_bug=values(k=[4]))

    def ks(cases):
        return [case.geometry.contracting[0] for case in cases]

    assert ks(dataset) == ks(dataset.cases(())) == [1, 2, 3] and len(dataset) == 3
    assert ks(dataset.cases(["nightly", "known-bug"])) == [2, 3, 4]
    assert [dataset.size([tier]) for tier in TIERS] == [1, 0, 2, 1]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: values(dtype="f32"), "must be a list"),
        (lambda: table("m n", [(1,)]), "one value for each"),
        (lambda: list(values(k=[1]) * values(k=[2])), "both sides"),
        (lambda: DATASETS["dot-corners"].cases(["weekly"]), "unknown tier"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


@pytest.mark.parametrize("op", BUILT_IN)
def test_each_corner_has_a_quick_case_that_is_in_it(op):
    cases = list(DATASETS[f"{op.replace('_', '-')}-corners"].cases(["quick"]))
    assert [case.label.split("/")[1] for case in cases] == list(OPERATORS[op].corners)
    for corner, case in zip(OPERATORS[op].corners, cases):
        assert case.features.get(corner) is True, corner


@pytest.mark.parametrize("name", DATASETS)
def test_cases_are_distinct_named_and_within_the_limits(name):
    dataset = DATASETS[name]
    cases = list(dataset)
    assert dataset.origin and len(dataset) == len({case.id for case in cases}) == len({case.label for case in cases})
    if name == "large-operations":
        assert all(case.plan.reference.elements > 2**31 for case in cases)
        assert not [case.label for case in cases if over_limit(case, MAX_ELEMENTS, MAX_WORK)]
    else:
        assert not [case.label for case in cases if over_limit(case)]


def test_listing_imports_neither_jax_nor_hypothesis():
    code = "import sys, opsuite.datasets; sys.exit(bool({'jax', 'hypothesis'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1]).returncode == 0
