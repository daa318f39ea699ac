"""No command says more than it checked, and none loses what it found."""

import json
import signal

import jax
import numpy as np
import pytest
from core_tools import eventually, matmul, opsuite, start, write_cases, write_target
from judging import Here

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Neighbour
from opsuite.cases.domain import Domain
from opsuite.cli.main import build_parser
from opsuite.cli.selection import Filter
from opsuite.database.store import Database
from opsuite.engine.filters import domain_from
from opsuite.ops.conv.geometry import Conv
from opsuite.options import complete
from opsuite.search.candidates import Drawing
from opsuite.search.stream import stream
from opsuite.steps.window import Window
from opsuite.subjects.executable import CaseExecutable

INVALID = matmul(2, 3, 2, context=Context(mistake="unpaired_axis"))


def judged(case, tmp_path, body, top=""):
    return Here(write_target(tmp_path, body, top=top)).judge(case)


@pytest.mark.parametrize(
    ("body", "verdict"),
    [("pass", "pass"), ("raise NotImplementedError", "unsupported"), ("raise KeyError", "skipped")],
)
def test_an_invalid_call_counts_only_where_its_valid_twin_runs(tmp_path, body, verdict):
    assert judged(INVALID, tmp_path, body, "DOMAIN = {'contexts': ['invalid']}").verdict == verdict


def test_a_function_that_jax_has_moved_is_no_refusal(tmp_path, monkeypatch):
    assert judged(matmul(2, 3, 2), tmp_path, "lax.moved_away(y)").verdict == "error"
    monkeypatch.delattr(jax.lax, "rev")
    case = matmul(2, 3, 2, context=Context(neighbours=(Neighbour("reverse"),)))
    monkeypatch.setattr(jax, "__version_info__", (0, 99, 0))
    outcome = Here().judge(case)
    assert outcome.verdict == "internal" and "no longer has what opsuite calls" in outcome.summary
    monkeypatch.setattr(jax, "__version_info__", (0, 4, 30))
    assert Here().judge(case).verdict == "unsupported"


@pytest.mark.parametrize("context", [Context(threads=2), Context(every_device=True), Context(eager=True)])
def test_compiler_options_reach_every_kind_of_call(context):
    executable = CaseExecutable(matmul(1, 1, 1, context=context), None, {"xla_no_such_option": True})
    arrays = dict.fromkeys("ab", np.ones((1, 1), np.float32))
    with executable.defined(arrays), pytest.raises(Exception, match="xla_no_such_option"):
        executable.results(arrays)


def test_the_stream_tells_apart_cases_whose_hashes_agree(monkeypatch):
    cases = [Case(Conv(windows=(Window(size=5, low=low),))) for low in (-1, -2)]
    assert hash(cases[0]) == hash(cases[1])
    drawn = iter(cases)
    monkeypatch.setattr("opsuite.search.candidates.draw_case", lambda *_: next(drawn, None))
    assert list(stream(Drawing(Domain(), 0), rivals=1)) == cases


@pytest.mark.parametrize(
    ("dtype", "types", "selected"),
    [
        ("s8", ("s8", "s32"), True),
        ("s32", ("s8", "s32"), False),
        ("f32", ("f32", "f64"), False),
        ("f32", ("f32",), True),
    ],
)
def test_dtype_selects_alike_in_run_and_fuzz(dtype, types, selected):
    args, case = build_parser().parse_args(["run", "--dtype", dtype]), matmul(2, 3, 2, *types)
    shared = complete(args)
    assert bool(list(Filter(args, shared)([case]))) == (not domain_from(shared).excludes(case)) == selected


def test_a_finding_is_fixed_only_under_the_settings_that_it_was_seen_with(tmp_path):
    body = "if os.environ.get('MIOPEN_FIND_MODE') and not os.path.exists('fixed'): return y + 1"
    target, seen_with = ["--target", write_target(tmp_path, body)], {"MIOPEN_FIND_MODE": "2"}
    cases = write_cases(tmp_path / "c.jsonl", matmul(1, 1, 1))
    assert opsuite("run", cases, "--shrink-time", 0, "--fast-compile", *target, cwd=tmp_path, env=seen_with)[0] == 1
    status, output = opsuite("replay", *target, cwd=tmp_path)
    assert status == 3 and "not checked" in output and "--fast-compile" in output and "MIOPEN_FIND_MODE=2" in output
    (tmp_path / "fixed").touch()
    status, output = opsuite("replay", "--fast-compile", *target, cwd=tmp_path, env=seen_with)
    assert status == 0 and "1 fixed" in output


def test_interrupted_work_reports_what_it_did_and_what_it_never_reached(tmp_path):
    body = "if k == 3 and os.path.exists('slow'): open('stuck', 'w'); time.sleep(99)\n"
    body += "raise [KeyError, OSError][k - 2]('\\x1b[2J')"
    target = ["--target", write_target(tmp_path, body)]
    cases = write_cases(tmp_path / "c.jsonl", matmul(2, 2, 2), matmul(2, 3, 2), matmul(3, 2, 2))
    status, output = opsuite("run", cases, "--shrink-time", 0, *target, cwd=tmp_path)
    reports = [path.read_text() for path in tmp_path.glob(".opsuite/reports/*/*")]
    assert status == 1 and reports and "\x1b" not in "".join([output, *reports])
    (tmp_path / "slow").touch()
    ids = [finding.id for finding in sorted(Database(tmp_path / ".opsuite").findings(), key=lambda f: f.case.name)]
    for command, field, expected in (
        (["replay", *ids], "replayed", dict(zip(ids, ["still failing", "not checked"]))),
        (["run", cases], "not_reached", 2),
    ):
        process = start(*command, "--json", "out.json", *target, cwd=tmp_path)
        eventually((tmp_path / "stuck").exists)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
        result = json.loads((tmp_path / "out.json").read_text())
        assert result["interrupted"] and result[field] == expected
        (tmp_path / "stuck").unlink()


def test_a_failure_that_the_baseline_expects_is_not_examined(tmp_path):
    target = ["--target", write_target(tmp_path, "if k == 3: time.sleep(99)")]
    records = [("hang", matmul(2, 3, 2)), ("wrong", matmul(2, 2, 2))]
    (tmp_path / "b").write_text("".join(json.dumps({"verdict": v, "case": c.to_json()}) + "\n" for v, c in records))
    status, output = opsuite("run", "--baseline", "b", *target, cwd=tmp_path)
    assert status == 0 and "NEW" not in output and "1 fail as before" in output and "now passes: dot f32 2x2" in output


def test_a_shard_without_tests_passes(tmp_path):
    shard = {"TEST_TOTAL_SHARDS": "2", "TEST_SHARD_INDEX": "1"}
    assert opsuite("test", "GemmTest.test_property", cwd=tmp_path, env=shard)[0] == 0


def test_a_file_name_cannot_steer_the_terminal(tmp_path):
    status, output = opsuite("list", "\x1b[2Jabsent", cwd=tmp_path)
    assert status == 2 and "absent" in output and "\x1b" not in output
