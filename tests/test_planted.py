"""The planted faults show where they say they do, and nowhere else."""

import functools
import itertools
import sys

import pytest

from benchmarks import catalogue, shrinking
from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.domain import Domain
from opsuite.runner import target
from opsuite.runner.judge import Judge
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.choices import Choices
from opsuite.strategies.drawing import draw_case

# One of each mechanism. A fault that aborts would take this process with it.
SAMPLE = (
    *("conv_group_offset", "conv_input_gradient", "conv_mapped_groups", "dot_corner_tile", "dot_batched_tangent"),
    *("dot_raises", "expand_unsorted_dimensions", "expand_gradient_axes", "gemm_ldc_for_ldd"),
)
TRIES = 6


@pytest.fixture(autouse=True)
def _restore_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@functools.cache
def drawn(op: str) -> list[Case]:
    domain = Domain(ops=[op], devices=1)
    cases = (draw_case(Choices.seeded("planted", index), domain, Bounds()) for index in range(2000))
    return [case for case in cases if case and not case.context.mistake]


def small_cases(loaded: target.Target, op: str):
    for case in drawn(op):
        plain = not (case.features.get("any_empty") or case.context.eager or case.context.neighbours)
        if plain and case.plan.reference.work < 100_000 and not loaded.domain.excludes(case):
            yield case


@pytest.mark.parametrize("name", catalogue.names())
def test_loads_and_needs_real_features(name):
    loaded, needs = target.load(catalogue.path(name)), catalogue.needs(name).needs
    assert loaded.module.__doc__ and needs == loaded.module.NEEDS
    assert needs["op"] in loaded.domain.ops
    for feature in needs:
        assert any(feature in case.features for case in drawn(needs["op"])), feature


@pytest.mark.parametrize("name", SAMPLE)
def test_fails_only_where_its_needs_are_met(name):
    loaded, condition = target.load(catalogue.path(name)), catalogue.needs(name)
    judge, cases = Judge(target=loaded), list(small_cases(loaded, condition.needs["op"]))
    inside = [case for case in cases if condition.holds(case.features)][:TRIES]
    assert any(judge.judge(case).failed and Judge().judge(case).passed for case in inside)

    def needs_met(case: Case) -> int:
        return sum(Condition({feature: need}).holds(case.features) for feature, need in condition.needs.items())

    nearest = sorted((case for case in cases if not condition.holds(case.features)), key=needs_met, reverse=True)
    outcomes = [judge.judge(case) for case in nearest[:2]]
    assert any(outcome.passed for outcome in outcomes) and not any(outcome.failed for outcome in outcomes)


@pytest.mark.parametrize("op", ["conv", "dot", "expand"])
def test_the_correct_target_passes(op):
    loaded = target.load("benchmarks.correct_target")
    outcomes = [Judge(target=loaded).judge(case) for case in itertools.islice(small_cases(loaded, op), 3)]
    assert any(outcome.passed for outcome in outcomes) and not any(outcome.failed for outcome in outcomes)


def test_five_faults_loads():
    assert len(target.load("benchmarks.five_faults").provided) == 3


def test_a_condition_agrees_with_itself_and_not_with_a_wider_one():
    narrow, case = catalogue.needs("conv_group_offset"), drawn("conv")[0]
    assert shrinking.agreement(narrow, narrow, case, 200) == 1
    assert shrinking.agreement(Condition({"op": "conv"}), narrow, case, 200) < 0.5
