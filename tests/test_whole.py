"""Users' whole programs: checked, and reduced."""

import itertools
import json
import textwrap
import unittest

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from core_tools import ROOT, matmul
from jax import lax

import opsuite
from opsuite.cli.main import main
from opsuite.database.finding import Finding
from opsuite.database.store import Database
from opsuite.errors import InputError
from opsuite.importer.module import imported
from opsuite.ops.graph.windows import operations, windows
from opsuite.results.outcome import Outcome
from opsuite.sources.programs import programs_in
from opsuite.sources.reduction import Reduction
from opsuite.workers.worker import Cancelled

PROGRAMS = ROOT.parent / "shared/programs"
SQUARE = jax.ShapeDtypeStruct((8, 8), "float32")
IMPORTS = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nfrom jax import lax\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives a command's exit status, its output and its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPSUITE_WORKERS", "1")

    def run(*arguments):
        (result := tmp_path / "out.json").write_text("null")
        status = main([*map(str, arguments), "--json", "out.json"])
        return status, "".join(capsys.readouterr()), json.loads(result.read_text())

    return run


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(IMPORTS * (path.suffix == ".py") + textwrap.dedent(text))
    return path


def lowered(function, *args, dialect=None):
    return jax.jit(function).lower(*args).as_text(dialect)


def deep(x, w):
    for _ in range(12):
        x = jnp.sin(x @ w)
    return x


def expecting(value):
    return f"""func.func @main() -> tensor<2xi32> {{
      %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
      %y = stablehlo.add %x, %x : tensor<2xi32>
      %e = stablehlo.constant dense<[2, {value}]> : tensor<2xi32>
      stablehlo.custom_call @check.expect_eq(%y, %e) : (tensor<2xi32>, tensor<2xi32>) -> ()
      return %y : tensor<2xi32>
    }}"""


def test_a_folder_of_modules_passes_and_says_how_much_was_checked(run, tmp_path):
    folder = tmp_path / "modules"
    write(folder / "deep.mlir", lowered(deep, SQUARE, SQUARE))
    write(folder / "expecting.mlir", expecting(4))
    write(folder / "random.mlir", lowered(lambda x: lax.rng_uniform(x, x + 1, (8,)) * x, np.float32(1)))
    write(folder / "slice.hlo", lowered(lambda x, i: lax.dynamic_index_in_dim(x, i), SQUARE, 1, dialect="hlo"))
    write(folder / "script.py", "open('executed', 'w')")
    status, output, result = run("run", "--whole", folder, "--record", "record.jsonl")
    long, short, random, hlo = result["programs"]
    assert result["verdicts"] == {"pass": 4} and not (tmp_path / "executed").exists(), output
    assert (status, result["missed"]) == (3, [str(folder / "random.mlir")])
    assert (long["operations"], long["checked_whole"], long["checked_in_windows"]) == (24, 24, 0)
    assert short["checked_whole"] == short["operations"] == 1 and not hlo["unchecked"]
    assert result["unchecked"] == random["unchecked"] and "not checked: stablehlo.rng" in output

    recorded = (tmp_path / "record.jsonl").read_text().splitlines()
    assert len(recorded) == 4
    status, output, result = run("run", "--baseline", "record.jsonl")
    assert status == 0 and result["verdicts"] == {"pass": len(set(recorded))}, output


def test_a_file_that_expects_other_values_is_a_bug_of_our_own(run, tmp_path):
    status, output, result = run("run", "--whole", write(tmp_path / "m.mlir", expecting(5)))
    assert status == 3 and "the file expects 5 at [1], and the reference 4" in output and not result["findings"]


def test_filters_skip_programs_and_a_bad_file_stops_no_other(run, tmp_path):
    names = [
        write(tmp_path / "bad.mlir", "\nfunc.func @main("),
        write(tmp_path / "half.mlir", lowered(jnp.negative, np.ones(3, np.float16))),
        write(tmp_path / "single.mlir", lowered(jnp.negative, SQUARE)),
    ]
    status, output, result = run("run", "--whole", *names, "--dtype", "float32")
    assert status == 2 and "bad.mlir:2: " in output
    assert result["verdicts"] == {"skipped": 1, "pass": 1} and "the filters leave out dtype float16" in output


def test_a_fault_in_the_compiler_is_reduced_and_replays_with_its_file(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    program = """
        from benchmarks.models._planting import in_the_compiler
        in_the_compiler("reverse")
        def function(tree):
            return {"y": (jnp.abs(tree["x"]).T * 3)[::-1] - tree["b"]}
        args = ({"x": np.ones((4, 5), np.float32), "b": jax.ShapeDtypeStruct((4,), "float32")},)
        """
    status, output, result = run("run", "--whole", write(tmp_path / "model.py", program), "--shrink-time", 4)
    (finding,) = Database(tmp_path / ".opsuite").findings()
    assert status == 1 and result["verdicts"] == {"wrong": 1}, output
    assert [each.step.kind for each in finding.case.geometry.steps] == ["reverse"] and finding.target == "model"
    assert main(["replay", "--target", "model.py"]) == 1


TWO_FAULTS = """
    from benchmarks.models._planting import in_the_compiler
    in_the_compiler("reverse")
    in_the_compiler("abs")
    def function(x):
        return x[::-1], x + 1, abs(x)
    args = (np.arange(1, 9, dtype="float32"),)
    """


def test_each_wrong_result_is_a_fault_of_its_own(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = "run", "--whole", write(tmp_path / "model.py", TWO_FAULTS), "--shrink-time", 4
    status, output, result = run(*command)
    assert status == 1 and len(result["findings"]) == 2, output
    for finding, status in zip(result["findings"], (1, 0)):
        assert main(["accept", finding["id"], "--note", "filed", "--shrink-time", "0"]) == 0
        assert run(*command)[0] == status


def test_programs_take_a_baseline_and_an_xfail_file(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    right = write(tmp_path / "model.py", "function, args = lambda x: x[::-1], (np.ones(8, np.float32),)")
    assert run("run", "--whole", right, "--record", "right.jsonl")[0] == 0
    command = "run", "--whole", write(right, TWO_FAULTS), "--shrink-time", 0
    rule = '[[xfail]]\nwhere = {{ {} = true }}\nverdict = "wrong"\nreason = "filed"\n'
    (tmp_path / "both.toml").write_text(rule.format("has_reverse") + rule.format("has_abs"))
    (tmp_path / "one.toml").write_text(rule.format("has_reverse"))
    assert run(*command, "--xfail", "both.toml", "--record", "wrong.jsonl")[0] == 0
    assert run(*command, "--baseline", "wrong.jsonl")[0] == 0
    assert not Database(tmp_path / ".opsuite").findings()
    assert run(*command, "--xfail", "one.toml")[0] == 1
    status, _, result = run(*command, "--baseline", "right.jsonl")
    assert status == 1 and result["regressions"]


@pytest.mark.parametrize(
    ("planted", "status"), [(["reverse"], 0), (["abs"], 1), (["reverse", "abs"], 1)], ids=["its", "another", "both"]
)
def test_an_xfail_rule_excuses_only_the_step_that_it_names(run, tmp_path, monkeypatch, planted, status):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    program = f"""
        from benchmarks.models._planting import in_the_compiler
        list(map(in_the_compiler, {planted}))
        function, args = lambda x: abs(x[::-1]), (np.arange(1, 9, dtype="float32"),)
        """
    (tmp_path / "x.toml").write_text('[[xfail]]\nwhere = { has_reverse = true }\nverdict = "wrong"\nreason = "filed"')
    model = write(tmp_path / "model.py", program)
    assert run("run", "--whole", model, "--xfail", "x.toml", "--shrink-time", 0)[0] == status


def test_a_baseline_does_not_excuse_a_further_wrong_operation(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    program = """
        from benchmarks.models._planting import in_the_compiler
        list(map(in_the_compiler, {}))
        function, args = lambda x: abs(x[::-1]), (np.arange(1, 9, dtype="float32"),)
        """
    command = "run", "--whole", write(tmp_path / "model.py", program.format(["reverse"])), "--shrink-time", 0
    assert run(*command, "--record", "before.jsonl", "--db", "other")[0] == 1
    write(tmp_path / "model.py", program.format(["reverse", "abs"]))
    assert run(*command, "--baseline", "before.jsonl")[0] == 1


def test_a_program_whose_values_leave_every_operation_idle_is_not_judged(run, tmp_path):
    model = write(tmp_path / "model.py", "function, args = jnp.tanh, (np.full(8, np.nan, 'float32'),)")
    assert run("run", "--whole", model)[0] == 3


def test_an_error_is_a_finding_beside_an_operation_that_has_no_reference(run, tmp_path):
    program = """
        from jax._src import compiler
        def broken(*_, **__):
            raise RuntimeError("code generation failed")
        function, args = lambda x: lax.rng_uniform(x, x + 1, (3,)), (np.float32(1),)
        compiler.backend_compile_and_load = broken
        """
    status, output, result = run("run", "--whole", write(tmp_path / "model.py", program), "--shrink-time", 0)
    assert status == 1 and result["verdicts"] == {"error": 1}, output


def test_an_expected_failure_does_not_make_up_for_an_operation_that_was_not_checked(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    program = TWO_FAULTS.replace("x + 1, abs(x)", "lax.approx_max_k(x, 1)[0]")
    (tmp_path / "x.toml").write_text('[[xfail]]\nwhere = { has_reverse = true }\nverdict = "wrong"\nreason = "filed"')
    status, output, _ = run("run", "--whole", write(tmp_path / "model.py", program), "--xfail", "x.toml")
    assert status == 3 and "not judged in full" in output


def test_a_program_that_is_skipped_is_not_made_up_for_by_another(run, tmp_path):
    large = write(tmp_path / "large.mlir", lowered(jnp.negative, SQUARE))
    status, _, result = run("run", "--whole", large, write(tmp_path / "m.mlir", expecting(4)), "--max-elements", 9)
    assert (status, result["verdicts"], result["missed"]) == (3, {"skipped": 1, "pass": 1}, [str(large)])


def test_a_deep_row_in_a_large_result_is_not_judged_by_the_rows_that_are_copied(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    program = """
        from benchmarks.models._planting import in_the_compiler
        in_the_compiler("dot_general")
        def function(cache, x, w):
            for _ in range(12):
                x = jnp.sin(x @ w)
            return lax.dynamic_update_slice(cache, x, (3, 0))
        args = [np.random.default_rng(0).normal(size=(rows, 32)).astype("float32") for rows in (99, 1, 32)]
        """
    status, output, _ = run("run", "--whole", write(tmp_path / "model.py", program), "--shrink-time", 0)
    assert status == 1, output


def test_what_a_callback_says_of_the_values_is_private_and_tells_its_errors_apart(run, tmp_path):
    program = """
        def host(x):
            raise {}(f"bad row {{x}}")
        function, args = lambda x: jax.pure_callback(host, x, x), (np.float32([1234.5]),)
        """
    for error in ("KeyError", "ValueError"):
        status, output, result = run("run", "--whole", write(tmp_path / "model.py", program.format(error)))
        assert status == 1 and f"callback: {error}" in output and "1234.5" in output
        assert main(["accept", result["findings"][0]["id"], "--note", "filed", "--shrink-time", "0"]) == 0
    assert main(["report", "--out", ".opsuite/page.html"]) == 0
    committed = [path for path in (tmp_path / ".opsuite").rglob("*.*") if "private" not in path.parts]
    assert committed and not any("1234.5" in path.read_text() for path in committed)


def test_an_interrupt_keeps_a_program_s_failure(run, tmp_path, monkeypatch):
    def interrupted(self, *_):
        self.engine.interrupt()
        raise Cancelled

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(Reduction, "account", interrupted)
    status, _, result = run("run", "--whole", write(tmp_path / "model.py", TWO_FAULTS))
    assert (status, result["interrupted"], result["verdicts"]) == (1, True, {"wrong": 1})
    assert len(Database(tmp_path / ".opsuite").findings()) == 1


def test_a_function_that_jax_refuses_is_bad_input_with_its_line(run, tmp_path):
    program = "def function(x):\n    return x @ x\nargs = (np.ones((2, 3)),)\n"
    status, output, _ = run("run", "--whole", write(tmp_path / "shapes.py", program))
    assert status == 2 and "shapes.py:6: JAX cannot lower it" in output


@pytest.mark.skipif(not PROGRAMS.is_dir(), reason="the programs of public reports are absent")
def test_a_public_report_fails_with_the_right_expected_value(run):
    status, output, result = run("run", "--whole", PROGRAMS / "sharded_update.py", "--shrink-time", 0)
    if result["verdicts"] == {"pass": 1}:
        pytest.skip("this JAX does not have the fault")
    assert "2 at [1], not 7" in result["programs"][0]["summary"] and len(result["findings"]) == 1, output


def test_around_takes_a_program_and_the_start_of_an_id(run, tmp_path):
    finding = Finding.first_seen(matmul(2, 3, 4), Outcome("wrong"), "cpu", None)
    Database(tmp_path / ".opsuite").save(finding)
    module = write(tmp_path / "m.mlir", lowered(lambda x: x.T + x, SQUARE))
    around = "--around", finding.id[:5], "--around", module, "--no-context", "sharding"
    _, output, result = run("fuzz", "--whole", *around, "--cases", 8, "--seed", 1, "--record", "r", "--shrink-time", 0)
    assert result and result["cases"] == 8, output
    assert {json.loads(line)["case"]["op"] for line in (tmp_path / "r").read_text().splitlines()} == {"dot", "graph"}


@pytest.mark.parametrize("flags", [("--target", "k"), ("--lower-only",)])
def test_options_that_make_no_sense_are_refused(run, tmp_path, flags):
    status, output, _ = run("run", "--whole", write(tmp_path / "m.mlir", expecting(4)), *flags)
    assert status == 2 and f"takes no {flags[0]}" in output


def test_a_dump_stands_for_the_first_stage_of_each_module(tmp_path):
    first, *_ = (
        write(tmp_path / f"module_0001.jit_f.{stage}.txt", "HloModule f")
        for stage in ("before_optimizations", "cpu_after_optimizations")
    )
    assert programs_in([str(tmp_path)]) == [str(first)]
    with pytest.raises(InputError, match="is no file"):
        programs_in([str(tmp_path / "absent.mlir")])


def test_every_two_steps_that_meet_do_so_in_a_window():
    program = imported(lowered(deep, SQUARE, SQUARE)).program
    cut = [[step.step.kind for step in window.steps] for window in windows(program, (), 5)]
    assert len(operations(program)) == 24 and list(map(len, cut)) == [5, 6, 6, 6, 5]
    assert all(before[-1] == after[0] for before, after in itertools.pairwise(cut))


def test_check_function(tmp_path, capsys):
    jitted = jax.jit(lambda p, x, name: p[name] @ x, static_argnums=2)
    report = opsuite.check_function(jitted, {"w": jnp.eye(8)}, SQUARE, "w", db=str(tmp_path))
    assert "100% of 1 operation checked" in capsys.readouterr().err and report.judged == 1
    with pytest.raises(opsuite.CannotRun, match="not judged in full"):
        opsuite.check_function(lambda x: jax.lax.approx_max_k(x, 1), jnp.eye(3), db=str(tmp_path))
    with pytest.raises(unittest.SkipTest, match="dtype float32"):
        opsuite.check_function(jnp.negative, SQUARE, db=str(tmp_path), dtype=["float16"])
    with pytest.raises(InputError, match="takes no lower_only"):
        opsuite.check_function(jnp.negative, SQUARE, lower_only=True)
