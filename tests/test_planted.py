"""The planted faults show where they say they do, and nowhere else."""

import argparse
import functools
import runpy
import sys

import pytest
from judging import Here

from benchmarks import catalogue, coverage, five_faults, shrinking
from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.context import Context, Transform
from opsuite.cases.domain import Domain
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.expand.geometry import Expand
from opsuite.program.choices import Choices
from opsuite.steps.window import Window
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case


def under(geometry, kind: str, operand: int = 0) -> Case:
    transform = Transform(kind, (operand,), size=2 if kind == "vmap" else 1)
    return Case(geometry, context=Context(transforms=(transform,)))


def matmul(m: int, k: int, n: int) -> Case:
    return Case(Dot(lhs_free=(m,), contracting=(k,), rhs_free=(n,)))


GROUPED = Conv(in_features=2, feature_groups=3, windows=(Window(size=4, kernel=2, low=1),))
BATCHED = Dot(batch=(2,), lhs_free=(2,), contracting=(3, 2), rhs_free=(2,), rhs_order=(0, 3, 1, 2))
STRETCHED = Expand(shape=(2, 3, 2, 2), dimensions=(1, 0, 2, 3), stretched=(2, 3))
FIRST_TWO = Expand(shape=(2, 3), dimensions=(1, 0))

# A case that shows the fault, and one close to it that does not.
SAMPLE = {
    "conv_group_offset": (Case(GROUPED), Case(Conv(in_features=2, feature_groups=2, windows=GROUPED.windows))),
    "conv_input_gradient": (under(GROUPED, "grad"), under(GROUPED, "jvp")),
    "conv_mapped_groups": (under(GROUPED, "vmap", 1), under(GROUPED, "vmap", 0)),
    "dot_batched_tangent": (under(BATCHED, "jvp"), under(BATCHED, "grad")),
    "dot_corner_tile": (matmul(9, 2, 9), matmul(9, 2, 16)),
    "dot_k_tail": (matmul(2, 129, 2), matmul(2, 256, 2)),
    "dot_raises": (Case(BATCHED, "int32"), Case(BATCHED)),
    "expand_gradient_axes": (under(STRETCHED, "grad"), under(STRETCHED, "vmap")),
    "expand_unsorted_dimensions": (Case(STRETCHED), Case(FIRST_TWO)),
}


@pytest.fixture(autouse=True)
def _restore_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@functools.cache
def drawn_features(op):
    cases = (draw_case(Choices.seeded("planted", index), Domain(ops=[op]), Bounds()) for index in range(300))
    return {name for case in cases if case for name in case.features}


@pytest.mark.parametrize("name", catalogue.names())
def test_loads_and_needs_real_features(name):
    module, needs = runpy.run_path(catalogue.path(name)), catalogue.needs(name).needs
    assert module["__doc__"] and needs == module["NEEDS"]
    assert needs["op"] in Here(catalogue.path(name)).subject.domain.ops
    assert set(needs) <= drawn_features(needs["op"])


@pytest.mark.parametrize("name", SAMPLE)
def test_fails_only_where_its_needs_are_met(name):
    (inside, outside), condition = SAMPLE[name], catalogue.needs(name)
    judge = Here(catalogue.path(name))
    assert condition.holds(inside.features) and judge.judge(inside).failed
    assert not condition.holds(outside.features) and judge.judge(outside).passed


@pytest.mark.parametrize("geometry", [GROUPED, BATCHED, STRETCHED], ids=lambda geometry: geometry.op)
def test_the_correct_target_passes(geometry):
    judge = Here("benchmarks.correct_target")
    assert judge.judge(Case(geometry)).passed and judge.judge(under(geometry, "grad")).passed


def test_five_faults_has_all_five():
    failing = {name: inside for name, (inside, _) in SAMPLE.items()} | {"conv_channel_tail": Case(Conv(in_features=9))}
    assert [Here("benchmarks.five_faults").judge(failing[name]).failed for name in five_faults.FAULTS] == [True] * 5


def test_a_condition_agrees_with_itself_and_not_with_a_wider_one():
    narrow = catalogue.needs("conv_group_offset")
    assert shrinking.agreement(narrow, narrow, Case(GROUPED), 200) == 1
    assert shrinking.agreement(Condition({"op": "conv"}), narrow, Case(GROUPED), 200) < 0.5


def test_choosing_among_candidates_covers_more_than_plain_draws():
    reached = coverage.run(argparse.Namespace(cases=150))
    assert reached["opsuite"]["pairs"]["checked"] > reached["unguided"]["pairs"]["checked"]
