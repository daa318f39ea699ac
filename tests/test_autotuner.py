"""No GPU is needed: the CPU accepts the autotuner's options, and the tests write its log."""

import dataclasses
from pathlib import Path

import jax
import pytest
from core_tools import matmul
from judging import Here

from opsuite.cases.compiler_settings import COMPILER_SETTINGS, EVERY_CANDIDATE, NO_AUTOTUNING, CompilerSetting
from opsuite.cases.context import Context
from opsuite.device.autotuner import candidates_in, log_option
from opsuite.results.outcome import Outcome
from opsuite.subjects.executable import CaseExecutable
from opsuite.triage.trials import untuned

GEMM = '%gemm = f32[2,2] custom-call(%a, %b), custom_call_target="__cublas$lt$matmul"\n'
TRITON = 'backend_config={"fusion_backend_config":{"kind":"__triton_nested_gemm_fusion"}}\n'
CASE = matmul(2, 3, 2, context=Context(compiler_setting=EVERY_CANDIDATE))


def entry(algorithm, failure=None):
    return f"""  {"failed_configs" if failure else "config_profiles"} {{
    config {{
      backend: CUBLASLT
      backend_config {{
        gemm {{
          algorithm: {algorithm}
        }}
      }}
    }}
    {f"kind: {failure}" if failure else "scratch_bytes: 8"}
  }}
"""


def log(*entries):
    return 'device: "a GPU"\ninstruction_profiles {\n' + "".join(entries) + "}\n"


def forced(algorithm):
    return f"backend: CUBLASLT backend_config {{ gemm {{ algorithm: {algorithm} }} }}"


def test_candidates_are_those_that_ran_even_if_the_autotuner_distrusts_them():
    text = log(entry(1), entry(2), entry(3, "COMPILATION_FAILED"), entry(4, "WRONG_RESULTS"))
    assert candidates_in(text, GEMM) == [forced(1), forced(2), forced(4)]


def test_no_candidate_is_forced_on_an_operation_that_it_was_not_meant_for():
    assert candidates_in(log(entry(1)) + log(entry(2)), GEMM) == []
    assert candidates_in(log(entry(1)), GEMM + TRITON) == []


@pytest.fixture
def judged(monkeypatch):
    """Judges `CASE` with three candidates, of which the given one doubles its result."""
    setting = CompilerSetting({"cpu": 0}, COMPILER_SETTINGS[EVERY_CANDIDATE].options, lists_candidates=True)
    monkeypatch.setitem(COMPILER_SETTINGS, EVERY_CANDIDATE, setting)
    compile_with, results = CaseExecutable.compile_with, CaseExecutable.results

    def logging(self, options):
        Path(options[log_option()]).write_text(log(*map(entry, (1, 2, 3))))
        return compile_with(self, options)

    def judge(faulty):
        def doubling(self, arrays):
            return [[x * (1 + (forced(faulty) in self._source)) for x in each] for each in results(self, arrays)]

        monkeypatch.setattr(CaseExecutable, "results", doubling)
        return Here().judge(CASE)

    monkeypatch.setattr(CaseExecutable, "compile_with", logging)
    return judge


def test_a_pass_says_how_many_candidates_it_covers(judged):
    outcome = judged(faulty=None)
    assert (outcome.verdict, outcome.candidate, outcome.candidates) == ("pass", None, 3)


def test_a_wrong_candidate_is_stored_and_its_script_forces_it(judged):
    outcome = Outcome.from_json(judged(faulty=2).to_json())
    assert (outcome.verdict, outcome.candidate) == ("wrong", forced(2))
    assert f"'xla_force_config': '{forced(2)}'" in Here().script(CASE, outcome)


def test_a_fault_that_every_kernel_has_can_be_examined_without_the_candidates():
    assert untuned(CASE) == dataclasses.replace(CASE, context=Context(compiler_setting=NO_AUTOTUNING))


@pytest.mark.parametrize("name", [name for name, each in COMPILER_SETTINGS.items() if "gpu" in each.shares])
def test_the_installed_jax_has_the_options_of_each_gpu_setting(name):
    assert jax.jit(lambda: 1, compiler_options=dict(COMPILER_SETTINGS[name].options))() == 1
