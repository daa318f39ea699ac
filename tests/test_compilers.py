"""Compilers that take StableHLO, and the vectors that are exported for them."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import hypothesis
import jax
import numpy as np
import pytest
from core_tools import drawn, matmul, write_cases
from hypothesis import strategies as st
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from judging import Here

from opsuite import Case, Constant, Context, Conv, Placement, Sharding, Transform, Window
from opsuite.cli.main import main
from opsuite.compilers import iree
from opsuite.datasets import DATASETS
from opsuite.importer import writing
from opsuite.importer.module import imported
from opsuite.importer.parsing import parsed
from opsuite.importer.tracing import in_64_bit_mode
from opsuite.program.dtypes import DTYPES

needs_iree = pytest.mark.skipif(not importlib.util.find_spec("iree"), reason="IREE is not installed")
# StableHLO's interpreter, as a compiler that doubles a dot whose sums are long.
COMPILER = """\
import re
import numpy as np
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

def version():
    return "7.1"

def run_stablehlo(module, inputs):
    with mlir.make_ir_context(), ir.Location.unknown():
        results = stablehlo.eval_module(ir.Module.parse(module), list(map(ir.DenseElementsAttr.get, inputs)))
        results = [np.array(ir.DenseElementsAttr(result)) for result in results]
    return [2 * x for x in results] if "dot_general" in module and inputs[0].shape[-1] > 4 else results
"""


@hypothesis.given(st.sampled_from(list(DTYPES)), st.sampled_from([(), (0, 2), (2, 3), (70,)]), st.integers(0, 99))
def test_a_constant_reads_back_as_it_was_written(dtype, shape, seed):
    own, random = DTYPES[dtype], np.random.default_rng(seed)
    values = (
        random.normal(size=shape) * 10.0 ** random.integers(-9, 1, shape)
        if own.inexact
        else random.integers(0, 2, shape)
    )
    array = np.asarray(abs(values) + 1 if own.is_exponent else values).astype(own.numpy)
    with in_64_bit_mode(True):
        text = jax.jit(lambda x: x).lower(array).as_text()
    module = imported(writing.with_constants(text, [array]))
    value = next(iter(module.given.values())) if module.given else module.program.output.step.numbers
    assert module.program.output.type.dtype == dtype
    assert np.resize(value, shape).astype(own.numpy).tobytes() == array.tobytes()


def test_a_function_of_a_module_is_a_target_with_shrinking_and_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(COMPILER)
    baked, sharded = Context(constants=(Constant(1),)), Context(sharding=Sharding((2,), (Placement(0),)))
    cases = write_cases(
        tmp_path / "c.jsonl", matmul(2, 4, 40, context=baked), matmul(2, 2, 2, context=sharded), matmul(3, 9, 2)
    )
    assert main(["run", cases, "--target", "mine.py", "--json", "j", "--shrink-time", "8", "--workers", "1"]) == 1
    result = json.loads(Path("j").read_text())
    (finding,) = result["findings"]
    assert (
        result["verdicts"] == {"pass": 1, "unsupported": 1, "wrong": 1}
        and result["environment"]["versions"]["mine"] == "7.1"
    )
    assert Case.from_json(finding["case"]).features["k"] == 5
    report = Path(finding["reproducer"]).with_name("report.md").read_text()
    assert "mine: the StableHLO is right" in report and "stablehlo.dot_general" in report and "Unverified" not in report


def exported(tmp_path, form, cases):
    arguments = [write_cases(tmp_path / "c.jsonl", *cases), "--json", str(tmp_path / "j"), "--db", str(tmp_path / "db")]
    assert main(["export", *arguments, "--format", form, "--out", str(tmp_path / "out")]) == 0
    return sorted((tmp_path / "out").iterdir()), json.loads((tmp_path / "j").read_text())


def test_each_exported_module_holds_in_stablehlos_interpreter(tmp_path):
    # The interpreter aborts on a sum of no terms.
    small = {
        "dtypes": ["float32", "int32", "uint8"],
        "where": {"elements": {"min": 2, "max": 200}, "eager": False, "any_empty": False},
    }
    cases = drawn(150, contexts=["constants", "transforms", "neighbours"], **small)[:25]
    files, result = exported(tmp_path, "stablehlo", cases)
    assert len(files) >= 20 and len(files) + sum(map(len, result["not_exported"].values())) == len(cases)
    for path in files:
        # Its Python binding lacks the checks, so `main` returns both of their operands.
        text = path.read_text()
        pair, type = re.search(r"@check.expect_eq\((.*?)\).*: \((.*?), ", text).groups()
        text = re.sub(r".*@check.*\n.*return.*", f"return {pair} : {type}, {type}", text, count=1)
        with parsed(re.sub(r"@main\(\) -> .*", f"@main() -> ({type}, {type}) {{", text)) as module:
            got, want = (np.array(ir.DenseElementsAttr(each)) for each in stablehlo.eval_module(module, []))
        np.testing.assert_array_equal(got, want, path.name)


def test_dead_code_is_exported_and_a_loop_that_ends_on_a_tolerance_is_named(tmp_path):
    shipped = {case.label: case for name in ("conform-first-light", "conform-default") for case in DATASETS[name]}
    files, result = exported(tmp_path, "stablehlo", [shipped["first-light@2/17"], shipped["default@2/75"]])
    assert len(files) == 1 and ["cannot count" in reason for reason in result["not_exported"]] == [True]


def test_what_cannot_be_exported_is_named(tmp_path):
    attention, sharded = next(iter(DATASETS["attention-corners"])), Context(sharding=Sharding((2,), (Placement(0),)))
    files, result = exported(
        tmp_path, "iree", [matmul(2, 2, 2), attention, matmul(2, 2, 2, "int4"), matmul(2, 2, 2, context=sharded)]
    )
    assert len(files) == 1 and [len(names) for names in result["not_exported"].values()] == [1, 1, 1]
    assert all(word in " ".join(result["not_exported"]) for word in ("round", "int4", "sharding"))


def test_a_finding_is_not_exported_on_data_that_cannot_show_its_fault(tmp_path, capsys):
    arguments = ["--format", "stablehlo", "--out", str(tmp_path)]
    assert main(["export", "batch-groups-leak-nan", "gpu-int8-dot-doubled", *arguments]) == 0
    assert len(list(tmp_path.iterdir())) == 1 and "its fault shows on data" in capsys.readouterr().out


def _tools(folder, script):
    path = os.pathsep.join([*(str(Path(iree._tool(name)).parent) for name in iree._TOOLS), os.environ["PATH"]])
    return subprocess.run(
        ["sh", "-ec", script], cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )


@needs_iree
def test_irees_own_tools_accept_an_exported_folder_and_notice_one_wrong_bit(tmp_path):
    conv = Case(
        Conv(in_features=2, windows=(Window(size=5, kernel=2, low=1),)),
        context=Context(transforms=(Transform("grad"),)),
    )
    folders, _ = exported(tmp_path, "iree", [matmul(3, 5, 2, "bfloat16"), matmul(3, 5, 2, "int8", "int32"), conv])
    compile = (
        "iree-compile model.mlir --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu -o m"
    )
    run = "iree-run-module --module=m --device=local-sync --flagfile=run_module_io_flags.txt"
    for folder in folders:
        assert "[SUCCESS]" in _tools(folder, f"{compile}; {run}").stdout
        expected = (folder / "output_0.bin").read_bytes()
        (folder / "output_0.bin").write_bytes(bytes([expected[0] ^ 1]) + expected[1:])
        assert _tools(folder, run).returncode
    assert len(folders) == 3


@needs_iree
def test_irees_commands_pass_booleans_too(tmp_path):
    (tmp_path / "module.mlir").write_text(
        "func.func @main(%p: tensor<3xi1>, %x: tensor<3xf32>) -> tensor<3xf32> {"
        "\n%n = stablehlo.negate %x : tensor<3xf32>"
        "\n%y = stablehlo.select %p, %x, %n : tensor<3xi1>, tensor<3xf32>\nreturn %y : tensor<3xf32> }"
    )
    commands = iree.commands([np.array([True, False, True]), np.array([1, 2, 3], "float32")])
    assert "3xf32=1 -2 3" in _tools(tmp_path, commands).stdout


@needs_iree
@pytest.mark.older_jax
def test_iree_is_a_target_whose_findings_come_with_its_own_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IREE_FLAGS", "--iree-global-opt-demote-contraction-inputs-operations=all")
    arguments = ["run", write_cases(tmp_path / "c.jsonl", matmul(2, 3, 2)), "--target", "iree", "--workers", "1"]
    assert main([*arguments, "--assume", "precision=bfloat16"]) == 0
    assert main([*arguments, "--shrink-time", "0", "--json", "j"]) == 1
    result = json.loads(Path("j").read_text())
    folder = Path(result["findings"][0]["reproducer"]).parent
    assert result["environment"]["versions"]["iree"] == iree.version()
    assert "2x2xf32=" in _tools(folder, "sh repro.sh").stdout
    script = subprocess.run([sys.executable, folder / "repro.py"], capture_output=True, text=True)
    assert "WRONG RESULT" in script.stderr


@needs_iree
@pytest.mark.parametrize("flags", ["--no-such-flag", "--iree-opt-level='O2", "--compile-to=input"])
def test_flags_with_which_iree_runs_nothing_are_bad_input(monkeypatch, flags):
    monkeypatch.setenv("IREE_FLAGS", flags)
    with pytest.raises(ValueError, match=f"IREE runs no module with IREE_FLAGS=.{flags}.: ."):
        Here("iree")
