"""The cases of `fuzz --around`."""

import statistics

import pytest
from core_tools import drawn, matmul

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.limits import over_limit
from opsuite.ops import BUILT_IN
from opsuite.ops.graph.geometry import Graph
from opsuite.program.block import Instruction, Parameter
from opsuite.search.candidates import Drawing
from opsuite.search.shrinking import distance
from opsuite.steps.arithmetic import Add
from opsuite.strategies.bounds import Bounds


def around(origin, count, bounds=None):
    candidates = map(Drawing(Domain(), 0, bounds or Bounds(), [origin]).candidate, range(count))
    return [Case.from_json(candidate.case) for candidate in candidates if candidate]


@pytest.mark.parametrize("op", BUILT_IN)
def test_they_vary_and_lie_nearer_than_drawn_cases(op):
    origin, *others = drawn(12, ops=[op])
    near = around(origin, 12)
    assert len({case.id_without("seed") for case in near}) > 6

    def spread(cases):
        return statistics.median(distance(case.geometry.features(), origin.geometry.features()) for case in cases)

    assert spread(near) < spread(others)


def test_a_large_origin_is_cut_down_to_the_bounds():
    cases = around(matmul(4096, 4096, 4096), 20, Bounds(max_elements=5000, max_work=50_000))
    assert len(cases) > 10 and not any(over_limit(case, 5000, 50_000) for case in cases)


def test_a_graph_with_empty_values_can_be_varied():
    inputs, step = (Parameter("x0", (0, 0, 0)), Parameter("x1", (0, 0, 0))), Instruction(Add(), ("x0", "x1"))
    assert len(around(Case(Graph(inputs, (step,), ("t0",))), 300, Bounds(max_elements=300))) > 150
