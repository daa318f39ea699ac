"""Variations of cases, drawing processes and compiler settings."""

import dataclasses
import itertools
import json
import platform

import pytest
from core_tools import drawn, environment, matmul, opsuite
from judging import Here

from opsuite.cases import compiler_settings
from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import COMPILER_SETTINGS, CompilerSetting
from opsuite.cases.context import Context, Neighbour, Placement
from opsuite.cases.domain import Domain
from opsuite.errors import CaseError, InputError
from opsuite.expected import baseline
from opsuite.ops.attention.geometry import Attention
from opsuite.ops.scaled_dot.geometry import ScaledDot
from opsuite.protocol.settings import Settings
from opsuite.results.environment import Info, Traits
from opsuite.results.outcome import OVER_BUDGET, Outcome
from opsuite.search.candidates import Drawing
from opsuite.search.reshaping import with_geometry
from opsuite.search.search import setting_shares
from opsuite.search.shrinking import simpler
from opsuite.search.stream import stream, with_settings
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.contexts import is_wasteful
from opsuite.workers.pool import WorkerPool


@pytest.fixture(scope="module")
def worker():
    with WorkerPool(Settings(workers=1)) as worker:
        yield worker


def under(setting, case=None):
    return dataclasses.replace(case or matmul(3, 5, 2), context=Context(compiler_setting=setting))


def test_no_variation_computes_on_a_type_that_is_only_stored():
    geometry = ScaledDot(lhs_free=(2,), contracting=(2,), rhs_free=(2,), rhs_scale="float32")
    scaled = Case(geometry, context=Context(neighbours=(Neighbour("relu", 2),)))
    varied = list(filter(None, map(Drawing(Domain(), 0, origins=[scaled]).candidate, range(200))))
    assert len(varied) > 100 and not any(is_wasteful(Case.from_json(each.case)) for each in varied)


def test_a_graph_that_one_change_made_too_large_is_not_grown_by_the_next(monkeypatch):
    bounds, sizes, origins = Bounds(max_elements=300), [], drawn(20, Bounds(max_elements=300), ops=["graph"])
    monkeypatch.setattr(
        "opsuite.search.mutation.grown", lambda _, graph, **how: sizes.append(graph.program.elements) or graph
    )
    for index in range(400):
        Drawing(Domain(), 0, bounds, origins).candidate(index)
    assert len(sizes) > 100 and max(sizes) <= bounds.max_elements


def test_a_context_does_not_follow_an_operand_that_the_new_geometry_lacks():
    case = Case(Attention(bias="BNTS", mask="BNTS"), context=Context(layouts=(Placement(4),)))
    assert not list(with_geometry(case, Attention()))


def test_fuzz_reports_its_settings(tmp_path):
    options = "--op", "dot", "--dtype", "f32", "--context", "none", "--compiler-setting", "unoptimised"
    status, output = opsuite("fuzz", "--time", 1, "--json", "out.json", *options, cwd=tmp_path)
    summary = json.loads((tmp_path / "out.json").read_text())
    assert status == 0 and summary["compiler_settings"] == {"unoptimised": summary["cases"]}
    assert f"compiler settings: {summary['cases']} unoptimised" in output


def test_drawing_processes_give_the_same_stream(monkeypatch):
    alone = list(itertools.islice(stream(Drawing(Domain(), 5)), 25))
    monkeypatch.setattr(Drawing, "candidate", lambda *_: pytest.fail("this process drew a case"))
    assert alone == list(itertools.islice(stream(Drawing(Domain(), 5), processes=2), 25))


def test_settings_follow_the_seed_and_those_with_flags_come_in_stretches():
    cases, shares = drawn(20) * 100, {"default": 1, "unoptimised": 1, "avx": 1}
    names = [case.context.compiler_setting for case in with_settings(cases, shares, 1, 200)]
    assert names == [case.context.compiler_setting for case in with_settings(cases, shares, 1, 200)]
    assert set(names) == set(shares) and sum((a == "avx") != (b == "avx") for a, b in itertools.pairwise(names)) < 10


def test_which_settings_apply():
    cpu, gpu = (Info(environment(platform=name)) for name in ("cpu", "gpu"))
    assert sum(setting_shares(cpu).values()) == sum(setting_shares(gpu).values()) == 100
    tuned = [name for name in setting_shares(gpu) if "xla_gpu_autotune_level" not in COMPILER_SETTINGS[name].options]
    assert tuned == ["default"]
    for plain in (Info(environment(platform="tpu")), dataclasses.replace(cpu, traits=Traits(varies_settings=False))):
        assert list(setting_shares(plain)) == ["default"]
    with pytest.raises(InputError, match="'no_triton' does not apply here; choose from default, unoptimised"):
        setting_shares(cpu, ["no_triton"])
    with pytest.raises(CaseError, match="must be one of"):
        Context(compiler_setting="fast")


def test_a_setting_is_part_of_the_case_its_script_and_its_shrinking():
    for name, spelt in ("unoptimised", "'xla_backend_optimization_level': 0"), ("avx", "--xla_cpu_max_isa=AVX"):
        case = under(name)
        assert Case.from_json(case.to_json()) == case and case.features[f"setting_{name}"]
        assert spelt in Here().script(case, Outcome("error", stage="compiling"))
        assert matmul(3, 5, 2) in simpler(case, Domain())
    assert under("no_triton").features["setting_no_autotuning"] and "setting_avx" not in under("avx2").features
    assert under("no_autotuning") in simpler(under("no_triton"), Domain())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instruction sets are those of x86")
def test_each_setting_reaches_xla(worker, tmp_path):
    def code(name):
        case = under(name, matmul(64, 1, 64, "int32"))
        assert worker.run(case, options={"xla_dump_to": str(tmp_path / name)}).passed
        return sorted(file.read_bytes() for file in (tmp_path / name).glob("*.o"))

    default = code("default")
    assert default != code("sse4_2") and default != code("unoptimised")
    assert all(
        worker.run(under(name)).passed
        for name, each in COMPILER_SETTINGS.items()
        if "cpu" in each.shares and each.options
    )


def test_a_setting_that_is_not_available_is_skipped_and_is_no_regression(monkeypatch, tmp_path):
    monkeypatch.setitem(
        compiler_settings.COMPILER_SETTINGS, "gone", CompilerSetting({"cpu": 1}, {"xla_no_such_option": 1})
    )
    for case in under("gone"), under("avx"), under("no_triton"):
        outcome = Here().judge(case)
        (tmp_path / "record").write_text(baseline.line(case, Outcome("pass")))
        (recorded := baseline.Baseline(tmp_path / "record")).add(case, outcome)
        assert outcome.verdict == "skipped" and not recorded.changes().regressions


def test_a_flag_that_xla_refuses_skips_its_cases(worker, monkeypatch):
    monkeypatch.setitem(COMPILER_SETTINGS, "gone", CompilerSetting({"cpu": 1}, flags="--xla_no_such_flag=1"))
    monkeypatch.setattr("opsuite.workers.local._RETRY_SECONDS", ())
    assert worker.run(under("gone")) == Outcome.without_setting("gone") and worker.run(under("default")).passed


def test_a_case_over_the_memory_budget_is_skipped(worker):
    assert worker.run(matmul(5000, 2, 5000, "float64"), memory=4.5e8) == OVER_BUDGET
    assert worker.run(matmul(2, 3, 2), memory=4.5e8).passed
