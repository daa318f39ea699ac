"""Naming the stage at fault by evaluating the module after each pass."""

import re

import numpy as np
import pytest
from core_tools import matmul

from opsuite.cases.context import Constant, Context
from opsuite.database.catalogue import catalogue
from opsuite.device.judge import Judge
from opsuite.device.pinpoint import Counterexample, authors
from opsuite.program.promises import Device
from opsuite.protocol.requests import Locate
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.subjects.base import Subject
from opsuite.workers.pool import WorkerPool


@pytest.fixture
def dumped(tmp_path):
    """A right compile of a product, and a function that pinpoints a result that is one too large."""
    judge = Judge(Settings(), Subject(), Device(), lambda _: None)
    case = matmul(2, 3, 2)
    executable = Subject().executable(case, {"xla_dump_to": str(tmp_path), "xla_dump_hlo_pass_re": ".*"})
    fill = next(iter(Subject().fills(case, judge.device)))
    with executable.defined(fill.arrays):
        executable.lower(fill.arrays)
        text = executable.stablehlo()
        executable.compile()
        counterexample = Counterexample(
            executable, fill, 0, np.float32(fill.evaluation.results[0].value + 1), judge.device
        )
        yield lambda stablehlo=text: counterexample.pinpoint(stablehlo, tmp_path)


def add_pass(folder, number, name, root="ROOT r = f32[2,2] copy(d)"):
    (first,) = folder.glob("*.before_optimizations.txt")
    text = f"""HloModule {name}
ENTRY main {{
  a = f32[2,3] parameter(0)
  b = f32[3,2] parameter(1)
  d = f32[2,2] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  {root}
}}
"""
    stem = first.name.removesuffix("before_optimizations.txt")
    (folder / f"{stem}{9000 + number}.late.after_{name}.before_next.txt").write_text(text)


DOUBLED, UNREADABLE = "ROOT r = f32[2,2] add(d, d)", 'ROOT r = f32[2,2] custom-call(d), custom_call_target="mine"'


def test_where_every_module_is_right_code_generation_is_at_fault(dumped):
    found = dumped()
    assert found.stage == "code generation" and len(found.kernels) == 1 and found.kernels[0] in found.after


def test_the_first_wrong_pass_is_named_with_the_instructions_on_either_side(dumped, tmp_path):
    for number, (name, *root) in enumerate([["harmless"], ["guilty", DOUBLED], ["later", DOUBLED]]):
        add_pass(tmp_path, number, name, *root)
    found = dumped()
    assert (found.stage, found.name, found.unread, found.certain) == ("pass", "guilty", (), True)
    assert "copy(d)" in found.before and "add(d, d)" in found.after


def test_a_pass_that_only_allows_the_wrong_result_is_not_named_for_certain(dumped, tmp_path):
    coarse = "c = f32[] constant(1e9)\n k = f32[2,2] broadcast(c), dimensions={}\n s = f32[2,2] add(d, k)"
    add_pass(tmp_path, 0, "coarsening", f"{coarse}\n ROOT r = f32[2,2] subtract(s, k)")
    found = dumped()
    assert (found.stage, found.name, found.certain) == ("pass", "coarsening", False)


def test_a_pass_whose_output_cannot_be_evaluated_stays_a_suspect(dumped, tmp_path):
    add_pass(tmp_path, 0, "opaque", UNREADABLE)
    add_pass(tmp_path, 1, "guilty", DOUBLED)
    found = dumped()
    assert (found.name, found.unread) == ("guilty", ("opaque",))


def test_an_unreadable_last_module_blames_nothing(dumped, tmp_path):
    (last,) = tmp_path.glob("*after_optimizations.txt")
    last.write_text("HloModule cut short")
    assert dumped().stage == "unknown"


def test_wrong_stablehlo_is_the_fault_of_tracing(dumped):
    zeros = """func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x2xf32>) -> tensor<2x2xf32> {
      %y = stablehlo.constant dense<0.0> : tensor<2x2xf32>
      return %y : tensor<2x2xf32>
    }"""
    assert dumped(zeros).stage == "tracing"


def test_the_start_of_an_inner_pipeline_shows_the_work_of_the_pass_that_runs_it():
    dumps = [("spmd", "shardy"), ("cleanup", "pipeline-start"), ("cleanup", "cse"), ("spmd", "spmd-partitioning")]
    assert [author.name for author in authors(dumps)] == ["shardy", "spmd-partitioning", "cse", "spmd-partitioning"]


@pytest.fixture(scope="module")
def worker():
    with WorkerPool(Settings(workers=1)) as worker:
        yield worker


@pytest.mark.parametrize(
    ("name", "stage", "culprit"),
    [
        ("sharded-update-not-clamped", "pass", "spmd-partitioning"),
        ("sharded-dilated-halo", "pass", "spmd-partitioning"),
        ("expand-drops-transposition", "tracing", ""),
    ],
)
def test_catalogued_faults(worker, name, stage, culprit):
    (case,) = (entry.case for entry in catalogue() if entry.id == name)
    if not worker.run(case).mismatch:
        pytest.skip("this JAX does not have the fault")
    found = worker.ask(Locate(case))
    assert (found.stage, found.name, found.unread) == (stage, culprit, ())


def test_a_large_constant_is_not_taken_for_a_wrong_one(tmp_path):
    target = tmp_path / "late.py"
    target.write_text(
        "from opsuite.subjects import executable\n"
        "fetched = executable.fetched\n"
        "executable.fetched = lambda result: fetched(tuple(x + 1 for x in result))\n"
        "function, args = abs, ()\n"
    )
    with WorkerPool(Settings(workers=1)) as worker:
        found = worker.ask(
            Locate(matmul(2, 20, 3, context=Context(constants=(Constant(1),))), target=Target.named(str(target)))
        )
    assert found.stage == "code generation" and not re.search(r"\{\.\.\.\}", found.after)
