"""What holds of each of the four vendor operators."""

import itertools
import runpy
from pathlib import Path

import pytest
from judging import Here
from vendor_tools import drawn

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.datasets import DATASETS
from opsuite.ops import OPERATORS
from opsuite.program.choices import Choices

OPS = ("gemm", "depthwise", "image_filter", "tiled_expand")
PLANTED = [path for op in OPS for path in sorted((Path(__file__).parents[1] / "benchmarks/planted").glob(f"{op}_*.py"))]


@pytest.mark.parametrize("op", OPS)
def test_strategy_reaches_every_corner_and_json_keeps_each_case(op):
    cases = drawn(op)
    assert len(cases) > 270
    assert set(OPERATORS[op].corners) - {name for case in cases for name in case.features} <= {"long_axis"}
    assert all(Case.from_json(case.to_json()) == case for case in cases)


@pytest.mark.parametrize("op", OPS)
def test_every_chain_of_simpler_geometries_ends_at_the_plainest(op):
    choices = Choices.seeded(op)
    for case in drawn(op)[:20]:
        chain = [case.geometry]
        while options := list(chain[-1].simpler()):
            chain.append(choices.pick(options))
            assert chain[-1] not in chain[:-1]
        assert chain[-1] == OPERATORS[op].geometry()


@pytest.mark.parametrize("op", OPS)
def test_corners_pass_on_jax(op):
    judge = Here()
    for case in DATASETS[f"{op.replace('_', '-')}-corners"]:
        assert (outcome := judge.judge(case)).passed, (case.label, outcome.summary)


@pytest.mark.parametrize("name", ["rocblas-gemm-bad-sizes", "rocblas-gemm-threads"])
def test_bad_sizes_are_refused_and_threads_agree(name):
    assert {Here().judge(case).verdict for case in DATASETS[name]} == {"pass"}


@pytest.mark.parametrize("path", PLANTED, ids=lambda path: path.stem)
def test_a_whole_target_fails_only_where_its_planted_fault_lies(path):
    judge = Here(path)
    needs = runpy.run_path(str(path))["NEEDS"]
    condition = Condition(needs)
    cases = [case for case in drawn(needs["op"]) if not judge.subject.domain.excludes(case)]
    inside = [case for case in cases if condition.holds(case.features)]
    assert any(judge.judge(case).verdict == "wrong" for case in inside[:8])
    for case in itertools.islice((case for case in cases if case not in inside), 3):
        assert judge.judge(case).passed, case
