"""A finding's fill is made again from its recipes, and a recipe that does not fit is refused."""

import dataclasses
import json

import numpy as np
import pytest
from core_tools import drawn, matmul
from judging import Here

from opsuite.cases.context import Constant, Context
from opsuite.errors import CaseError
from opsuite.ops import BUILT_IN
from opsuite.oracle.fills import Fills
from opsuite.oracle.stored import StoredFill
from opsuite.program import records
from opsuite.program.promises import Device, Liberties


def through_json(stored):
    return records.decode(StoredFill, json.loads(json.dumps(records.encode(stored), allow_nan=False)), "data")


def assert_each_comes_back(make):
    for fill in make():
        stored = through_json(fill.stored)
        assert stored == fill.stored and hash(stored) == hash(fill.stored)
        again = make().restored(stored)
        assert again.name == fill.name
        assert {k: x.tobytes() for k, x in again.arrays.items()} == {k: x.tobytes() for k, x in fill.arrays.items()}
        for ours, theirs in zip(again.evaluation.results, fill.evaluation.results):
            np.testing.assert_array_equal(ours.radius, theirs.radius)


@pytest.mark.parametrize("op", BUILT_IN)
def test_every_fill_comes_back_through_strict_json(op):
    cases = drawn(6, ops=(op,))
    assert cases
    for case in cases:
        assert_each_comes_back(lambda case=case: Fills.of(case, Device()))


def test_the_fills_of_a_kernel_come_back():
    program = matmul(4, 16, 4).plan.reference
    device = Device(liberties=Liberties.of(program.data_types))
    assert_each_comes_back(lambda: Fills(program, 0, device))


def test_given_values_are_not_stored():
    case = matmul(2, 3, 2)
    given = {name: np.full(spec.type.shape, 0.3, np.float32) for name, spec in case.plan.reference.inputs.items()}
    stored = Fills.of(case, Device(), given).on_given().stored
    assert records.encode(stored) == {"name": "given", "inputs": [{"name": name} for name in sorted(given)]}
    assert_each_comes_back(lambda: Fills.of(case, Device(), given))
    with pytest.raises(CaseError, match="needs the given values"):
        Fills.of(case, Device()).restored(stored)


@pytest.mark.parametrize(
    "changes",
    [
        {"kind": "shuffled", "span": 10**12},
        {"kind": "partition"},
        {"kind": "every value"},
        {"kind": "picks", "values": "__import__('os')"},
        {"kind": "mask"},
        {"kind": "eval"},
        {"span": 0},
        {"low": 10**30},
        {"period": 0},
        {"scale": 0.3},
        {"poisoned": True},
    ],
)
def test_a_recipe_that_does_not_fit_is_refused(changes):
    fills = Fills.of(matmul(2, 3, 2), Device())
    stored = records.encode(next(iter(fills)).stored)
    stored["inputs"][0]["recipe"] |= changes
    with pytest.raises(CaseError):
        fills.restored(records.decode(StoredFill, stored, "data"))


def test_the_data_of_other_inputs_is_refused():
    fills = Fills.of(matmul(2, 3, 2), Device())
    stored = next(iter(fills)).stored
    with pytest.raises(CaseError, match="is for the inputs"):
        fills.restored(dataclasses.replace(stored, inputs=stored.inputs[:1]))


def test_a_right_case_with_a_constant_passes_on_its_stored_fill():
    case = matmul(10, 2, 6, context=Context(constants=(Constant(operand=1, values="splat"),)))
    stored = next(iter(Fills.of(case, Device()))).stored
    assert Here().judge(case, data=stored).passed
