"""What gathers and scatters promise: of windows that lie partly out of range, and of their indices."""

import functools

import jax
import numpy as np
import pytest
from jax import lax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from judging import Here

from opsuite import Context, Transform
from opsuite.cases.case import Case
from opsuite.importer.module import imported
from opsuite.importer.parsing import parsed
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.fills import Fills
from opsuite.program.block import Instruction, Parameter
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.promises import Device
from opsuite.protocol.settings import Settings
from opsuite.steps.sorting import Sort

X, STARTS, UPDATES = np.zeros(9, np.float32), np.int32([[0], [0]]), np.ones((2, 3), np.float32)
WINDOWS = lax.ScatterDimensionNumbers((1,), (), (0,))


def program_of(function, *args):
    return imported(jax.jit(function).lower(*args).as_text()).program


def scattering(function):
    return program_of(functools.partial(function, dimension_numbers=WINDOWS, mode="drop"), X, STARTS, UPDATES)


def result_of(program, device, *arrays):
    inputs = {name: Enclosure.of(array, array.dtype.name) for name, array in zip(program.inputs, arrays)}
    return Evaluation.of(program, inputs, device).results[0]


def run_stablehlo(text, inputs):
    with parsed(text) as module:
        results = stablehlo.eval_module(module, list(map(ir.DenseElementsAttr.get, inputs)))
        return [np.array(ir.DenseElementsAttr(result)) for result in results]


@pytest.mark.parametrize(("platform", "left_open"), [("cpu", []), ("gpu", []), ("tpu", []), ("plugin", [0, 1, 8])])
def test_only_a_compiler_that_is_not_xla_may_write_the_part_of_a_window_that_is_in_range(platform, left_open):
    starts = np.int32([[-1], [8]])
    result = result_of(scattering(lax.scatter_add), Device(platform), X, starts, UPDATES)
    assert not result.value.any()
    assert np.flatnonzero(result.radius).tolist() == left_open


@pytest.mark.parametrize("transforms", [(), (Transform("jvp"),), (Transform("grad"),)])
@pytest.mark.parametrize("function", [lax.scatter, lax.scatter_add, lax.scatter_max])
def test_stablehlos_interpreter_is_right_by_the_specification(function, transforms):
    case = Case(Graph.of(scattering(function)), context=Context(transforms=transforms))
    outcome = Here(run_stablehlo=run_stablehlo).judge(case)
    assert outcome.passed, outcome


@pytest.mark.parametrize(("assume", "verdict"), [((), "pass"), (("nan_order=last",), "wrong"), (("strict",), "wrong")])
def test_a_compiler_sorts_nan_last_only_where_it_says_so(assume, verdict):
    case = Case(Graph((Parameter("x0", (5, 9)),), (Instruction(Sort(1), ("x0",)),), ("t0",)))
    compiler = Here(settings=Settings(assume=assume), run_stablehlo=run_stablehlo)
    assert compiler.judge(case, seeds=8).verdict == verdict


def test_stablehlos_interpreter_is_wrong_by_xlas_promise():
    judge = Here(settings=Settings(assume=("scatter=window",)), run_stablehlo=run_stablehlo)
    assert judge.judge(Case(Graph.of(scattering(lax.scatter_add)))).verdict == "wrong"


@pytest.mark.parametrize(("unique", "ordered"), [(True, False), (False, True), (True, True)])
def test_a_scatter_that_is_read_gets_only_indices_that_keep_its_promises(unique, ordered):
    def function(x, indices, updates):
        return x.at[indices].add(updates, unique_indices=unique, indices_are_sorted=ordered)

    case = Case(Graph.of(program_of(function, X, np.zeros(6, np.int32), X[:6])))
    for fill in Fills.of(case, Device()):
        indices = fill.arrays["x1"].tolist()
        assert not unique or len(set(indices)) == 6
        assert not ordered or indices == sorted(indices)
    outcome = Here().judge(case)
    assert (outcome.verdict, outcome.weak) == ("pass", False)


@pytest.mark.parametrize(("rows", "judged"), [([[1, 5], [0, 2]], True), ([[1, 5], [2, 0]], False)])
def test_a_gather_is_judged_only_where_each_batch_is_as_sorted_as_it_says(rows, judged):
    arrays = np.ones((2, 9), np.float32), np.int32(rows)
    program = program_of(jax.vmap(lambda x, i: x.at[i].get(indices_are_sorted=True)), *arrays)
    assert result_of(program, Device(), *arrays).tight.all() == judged


def test_distinct_indices_may_be_padded_with_some_that_are_dropped():
    arrays = X, np.int32([4, 8, 9, 9]), np.ones(4, np.float32)
    program = program_of(lambda x, i, y: x.at[i].set(y, mode="drop", unique_indices=True), *arrays)
    result = result_of(program, Device(), *arrays)
    assert np.flatnonzero(result.value).tolist() == [4, 8] and not result.doubtful
