import json
import pickle

import pytest
from core_tools import drawn, matmul
from hypothesis import given
from hypothesis import strategies as st
from judging import Here

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.context import Constant, Context, Neighbour
from opsuite.cases.domain import Domain
from opsuite.cases.script import render
from opsuite.datasets import DATASETS
from opsuite.errors import CaseError, InputError
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.ops.dot.geometry import Dot
from opsuite.oracle.fills import Fills
from opsuite.program.promises import Device
from opsuite.search.shrinking import simpler
from opsuite.strategies.bounds import Bounds

CASES = drawn(300, ops=list(BUILT_IN))


def test_json_and_pickle_round_trip():
    for case in CASES:
        copy = Case.from_json(json.loads(json.dumps(case.to_json())))
        assert (copy, copy.id, copy.name, copy.features) == (case, case.id, case.name, case.features)
        assert pickle.loads(pickle.dumps(case)) == case


def test_the_id_is_stable_and_ignores_spelling_and_label():
    assert matmul(2, 3, 4, "f32", "float32", label="mine").id == matmul(2, 3, 4).id
    assert matmul(2, 3, 4, data_version=1).id == "7440a22a9fac"
    assert matmul(2, 3, 4, seed=1).id != matmul(2, 3, 4).id


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "must be a JSON object"),
        ({"op": "wavelet"}, "op='wavelet' must be one of conv"),
        ({"op": "dot", "colour": 1}, "no field 'colour'"),
        ({"op": "dot", "dtype": "float31"}, "unknown dtype 'float31'"),
        ({"op": "dot", "geometry": {"batch": [2, "3"]}}, r"geometry.batch\[1\] must be an integer"),
        ({"op": "conv", "geometry": {"windows": [{"stride": 0}]}}, "stride=0 must be at least 1"),
        ({"op": "conv", "geometry": {"windows": [{"low": -2}]}}, "cuts more than all 1 inputs"),
        ({"op": "expand", "geometry": {"shape": [2], "dimensions": [1]}}, "distinct axes"),
        ({"op": "dot", "dtype": "int8", "context": {"transforms": [{"kind": "grad"}]}}, "cannot differentiate"),
        ({"op": "expand", "context": {"constants": [{"operand": 1}]}}, "has no operand 1"),
        ({"op": "dot", "context": {"door": "__import__('os')"}}, "must be one of"),
    ],
)
def test_bad_json_names_its_cause(data, message):
    with pytest.raises(CaseError, match=message):
        Case.from_json(data)


JUNK = st.none() | st.booleans() | st.integers(-3, 9) | st.text(max_size=2) | st.lists(st.integers(-2, 4), max_size=3)


@given(st.integers(0, len(CASES) - 1), st.data())
def test_a_mangled_case_is_read_or_refused_with_our_own_error(index, data):
    encoded = place = CASES[index].to_json()
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not place[key] or not isinstance(place[key], dict | list) or data.draw(st.integers(0, 5)) == 0:
            break
        place = place[key]
    place[key] = data.draw(JUNK)
    try:
        mangled = Case.from_json(encoded)
    except CaseError as error:
        assert str(error)
    else:
        assert mangled.name and mangled.features["op"] == mangled.op


def test_dot_of_recovers_shapes_and_dimension_numbers():
    for dot in (case.geometry for case in CASES if case.op == "dot"):
        again = Dot.of(dot.lhs_shape, dot.rhs_shape, dot.dimension_numbers)
        for name in ("lhs_shape", "rhs_shape", "out_shape", "dimension_numbers"):
            assert getattr(again, name) == getattr(dot, name)


def test_neighbouring_cases_stay_in_the_domain():
    domain = Domain(ops=["dot"], dtypes=["bf16"], multiple=128, where={"matmul": True}, contexts=())
    near = simpler(matmul(256, 512, 384, "bf16"), domain)
    assert matmul(128, 128, 128, "bf16") in near and matmul(256, 256, 384, "bf16") in near
    assert all(size % 128 == 0 for case in near for size in case.geometry.lhs_shape + case.geometry.rhs_shape)


def test_conditions():
    condition = Condition({"strided": True, "eager": False, "k": {"min": 9}, "dtype": ["bfloat16", "float16"]})
    features = {"strided": True, "k": 9, "dtype": "float16"}
    assert condition.holds(features)
    for change in ({"strided": False}, {"eager": True}, {"k": 8}, {"dtype": "float32"}):
        assert not condition.holds(features | change)
    assert str(condition) == "strided and not eager and k >= 9 and dtype in (bfloat16, float16)"
    with pytest.raises(InputError, match="range"):
        Condition({"k": {"above": 3}})


def test_a_program_that_vanishes_gives_zeros_and_few_others_do():
    def is_zero(case):
        return not any(fill.evaluation.results[0].value.any() for fill in Fills(case.plan.reference, 0, Device()))

    cases = drawn(400, Bounds(max_elements=2000, max_work=20000), dtypes=["f32"])
    vanishing = [case for case in cases if case.plan.reference.is_trivially_zero]
    assert len(vanishing) > 10 and all(map(is_zero, vanishing))
    assert sum(map(is_zero, cases)) < 1.5 * len(vanishing)


def test_foldable_work_is_that_on_constants_alone():
    summed = Context(neighbours=(Neighbour("sum", 0, amount=7),), constants=(Constant(0),))
    assert matmul(2, 3, 4, context=summed).plan.forward.foldable_work == 2 * 3 * 7
    assert matmul(2, 3, 4, context=Context(constants=(Constant(0), Constant(1)))).plan.forward.foldable_work == 24


def test_cases_that_differ_in_a_neighbour_s_numbers_have_different_names():
    names = [matmul(4, 4, 4, context=Context(neighbours=(Neighbour("pad", low=low),))).name for low in (0, 2)]
    assert [name.split()[-1] for name in names] == ["pad@out", "pad(low=2)@out"]


@pytest.mark.parametrize(
    ("where", "words"),
    [({"K": 3}, "did you mean 'k'"), ({"strided": {"min": 2}}, "true or false"), ({"k": "four"}, "a number")],
)
def test_a_misspelt_feature_is_an_error(where, words):
    with pytest.raises(InputError, match=words):
        Domain(where=where)


@pytest.mark.parametrize(
    ("geometry", "words"),
    [
        ({"inputs": [{"name": "import os"}]}, "must be named x and a number"),
        ({"steps": [{"kind": "determinant"}]}, "no kind of step"),
        ({"steps": [{"kind": "add", "of": ["x0", "t0"]}]}, "no result of an earlier step"),
        ({"steps": [{"kind": "transpose", "of": ["x0"], "order": [1, 0]}]}, "transpose.f32"),
        ({"steps": [{"kind": "constant", "values": "os.system"}]}, "must be numbers"),
        ({"steps": [{"kind": "convert", "of": ["x0"], "dtype": "f(31)"}]}, "unknown dtype"),
        ({"steps": [{"kind": "all_reduce", "of": ["x0"], "ways": 2}]}, "only in a shard_map"),
        ({"inputs": [{"name": "x0", "shape": [2], "sharding": ["j"]}], "mesh": [2]}, "an axis that"),
    ],
)
def test_a_bad_graph_names_its_cause(geometry, words):
    with pytest.raises(CaseError, match=words):
        Case.from_json({"op": "graph", "geometry": geometry})


@pytest.mark.parametrize("op", [op for op in BUILT_IN if op != "accuracy"])  # test_accuracy.py tries its functions.
def test_a_target_is_called_for_each_function_that_its_operator_names(op):
    functions = OPERATORS[op].functions
    cases = DATASETS[f"{op.replace('_', '-')}-corners"]
    source = "".join(render(case.plan, functions).definitions for case in cases)
    assert [name for name in functions if f"target.{name}(" not in source] == []


def test_a_shortcut_under_explicit_sharding_has_a_gradient():
    sharding = {"splits": [{}], "explicit": True}
    context = {"sharding": sharding, "transforms": [{"kind": "grad"}], "neighbours": [{"kind": "shortcut"}]}
    geometry = {"lhs_free": [2], "contracting": [1], "rhs_free": [1]}
    assert Here().judge(Case.from_json({"op": "dot", "geometry": geometry, "context": context})).verdict == "pass"
