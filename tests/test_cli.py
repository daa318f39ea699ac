"""The command line, end to end, on planted faults."""

import json
import re
import signal
import subprocess
import sys

import pytest
from core_tools import ROOT, eventually, matmul, opsuite, start, write_cases, write_target

from opsuite.cli.main import main
from opsuite.database.store import Database
from opsuite.ops.base import CONTEXTS
from opsuite.options import OPTIONS

DOMAIN = "DOMAIN = {'ops': ['dot'], 'dtypes': ['float32'], 'contexts': [], 'where': {'matmul': True}}"
LOSES_THE_TAIL = "if k > 4 and not os.path.exists('fixed'): return lax.dot_general(a[:, :4], b[:4], dimension_numbers)"


def test_find_shrink_explain_accept_and_replay(tmp_path):
    target = ["--target", write_target(tmp_path, LOSES_THE_TAIL, top=DOMAIN)]
    status, output = opsuite("fuzz", "--cases", 12, "--seed", 1, "--json", "out.json", *target, cwd=tmp_path)
    result = json.loads((tmp_path / "out.json").read_text())
    (finding,) = result["findings"]
    assert status == 1 and result["cases"] == sum(result["verdicts"].values()) == 12, output
    assert finding["case"] == matmul(1, 5, 1).to_json() and finding["count"] == result["verdicts"]["wrong"]
    assert (finding["op"], finding["verdict"], finding["known"]) == ("dot", "wrong", False)
    assert 0 < finding["first_seen_seconds"] <= result["seconds"]

    status, output = opsuite("explain", finding["id"][:5], *target, cwd=tmp_path)
    assert status == 0 and "k >= 5" in output and "(verified)" in output and "At fault   the target" in output
    script = [sys.executable, finding["reproducer"]]
    assert len((tmp_path / finding["reproducer"]).read_text().splitlines()) <= 30
    assert subprocess.run(script, cwd=tmp_path, capture_output=True).returncode == 1

    assert opsuite("replay", *target, cwd=tmp_path)[0] == 1
    assert opsuite("accept", finding["id"], "--note", "ticket 7", cwd=tmp_path)[0] == 0
    status, output = opsuite("run", write_cases(tmp_path / "c.jsonl", matmul(3, 9, 2)), *target, cwd=tmp_path)
    assert status == 0 and "ticket 7" in output

    (tmp_path / "fixed").touch()
    (tmp_path / ".opsuite/findings/broken.json").write_text("{")
    assert subprocess.run(script, cwd=tmp_path, capture_output=True).returncode == 0
    status, output = opsuite("replay", *target, cwd=tmp_path)
    assert status == 2 and f"{finding['id']} fixed" in output and "broken.json is skipped: line 1" in output
    assert opsuite("forget", finding["id"], cwd=tmp_path)[0] == 0 and not Database(tmp_path / ".opsuite").findings()


def test_crashes_and_errors_get_verified_reproducers(tmp_path):
    body = "if k == 2: os.abort()\nif k == 3: raise ValueError(f'tile {k}')\nif k == 200: return y.at[7, 9].add(1)"
    cases = write_cases(tmp_path / "c.jsonl", matmul(2, 2, 2), matmul(2, 3, 2), matmul(30, 200, 30, "bf16"))
    assert opsuite("run", cases, "--target", write_target(tmp_path, body), "--shrink-time", 0, cwd=tmp_path)[0] == 1
    found = {finding.outcome.verdict: finding.reproducer for finding in Database(tmp_path / ".opsuite").findings()}
    assert found == dict.fromkeys(("crash", "error", "wrong"), "verified")


def test_a_seed_gives_the_same_cases_on_any_number_of_workers_and_shards_split_them(tmp_path):
    def cases(*more):
        opsuite(
            "fuzz",
            "--op",
            "expand",
            "--context",
            "none",
            "--cases",
            8,
            "--seed",
            2,
            "--shrink-time",
            0,
            "--record",
            "r",
            *more,
            cwd=tmp_path,
        )
        return sorted(json.dumps(json.loads(line)["case"]) for line in (tmp_path / "r").read_text().splitlines())

    whole = cases("--workers", 2)
    assert len(whole) == 8 and whole == sorted(cases("--shard", "0/2") + cases("--shard", "1/2"))


def test_a_baseline_fails_where_a_pass_became_anything_else(tmp_path):
    target = ["--target", write_target(tmp_path, "if k == 3 and os.path.exists('upgraded'): raise NotImplementedError")]
    cases = write_cases(tmp_path / "c.jsonl", matmul(2, 2, 2), matmul(2, 3, 2))
    assert opsuite("run", cases, "--record", "before", *target, cwd=tmp_path)[0] == 0
    (tmp_path / "upgraded").touch()
    status, output = opsuite("run", "--baseline", "before", *target, cwd=tmp_path)
    assert status == 1 and "1 got worse" in output and "unsupported: dot f32 2x3" in output


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_session_keeps_what_it_found(tmp_path, how):
    session = start(
        "fuzz",
        "--time",
        600,
        "--json",
        "out.json",
        "--target",
        write_target(tmp_path, "return y + 1", top=DOMAIN),
        cwd=tmp_path,
    )
    database = Database(tmp_path / ".opsuite")
    eventually(database.findings)
    session.send_signal(how)
    output = session.communicate(timeout=120)[0]
    assert len(database.findings()) == 1 and not database.problems
    if how != signal.SIGKILL:
        assert session.returncode == 1 and "Traceback" not in output
        assert json.loads((tmp_path / "out.json").read_text())["interrupted"]


def test_a_run_that_checks_nothing_does_not_exit_0(tmp_path):
    status, output = opsuite(
        "fuzz",
        "--cases",
        3,
        "--target",
        write_target(tmp_path, "raise NotImplementedError"),
        "--op",
        "dot",
        cwd=tmp_path,
    )
    assert status == 3 and "3 unsupported" in output and "no case was checked" in output


def test_a_script_lowers_for_the_vendor_that_was_named(tmp_path):
    cases, target = write_cases(tmp_path / "c.jsonl", matmul(1, 1, 1)), write_target(tmp_path, "    raise KeyError(k)")
    opsuite("run", cases, "--backend=rocm", "--lower-only", "--target", target, "--shrink-time=0", cwd=tmp_path)
    (script,) = tmp_path.rglob("repro.py")
    assert "platforms=['rocm']" in script.read_text()


def test_lower_only_needs_no_device_and_says_so(tmp_path):
    cases = write_cases(tmp_path / "c.jsonl", matmul(2, 3, 2, "bf16"))
    status, output = opsuite("run", cases, "--backend", "tpu", "--lower-only", cwd=tmp_path)
    assert status == 0 and "1 pass" in output and "Nothing was executed" in output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fuzz", "--time", "soon"], "'soon' is not a number"),
        (["fuzz", "--op", "wavelet"], "choose from conv"),
        (["fuzz", "--dtype", "f31"], "unknown dtype"),
        (["fuzz", "--no-context", "magic"], "choose from constants"),
        (["fuzz", "--shard", "2/2"], "I from 0"),
        (["fuzz", "--target", "absent.py"], "not a file"),
        (["fuzz", "--target", str(ROOT / "README.md")], "does not end in .py"),
        (["fuzz", "--json", "absent/out.json"], "folder does not exist"),
        (["fuzz", "--record", "."], "--record .: it is a folder"),
        (["explain", "abc", "--json", "absent/out.json"], "folder does not exist"),
        (["findings", "--json", "."], "--json .: it is a folder"),
        (["report", "--out", ""], "--out names no file"),
        (["run"], "give either a SOURCE"),
        (["run", "bad.jsonl"], "bad.jsonl:2"),
        (["run", "--baseline", "bad.record"], "bad.record:1: verdict must be one of"),
        (["explain", "abc"], "no finding 'abc'"),
    ],
)
def test_bad_usage_exits_2_and_says_why(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    (tmp_path / "bad.jsonl").write_text('{"op": "dot"}\n{"op": "dot", "seed": -1}\n')
    (tmp_path / "bad.record").write_text('{"verdict": "Pass", "case": {"op": "dot"}}')
    assert main(arguments) == 2 and words in capsys.readouterr().err


def test_options_come_from_the_environment_too(tmp_path):
    status, output = opsuite("fuzz", cwd=tmp_path, env={"OPSUITE_TIMEOUT": "never"})
    assert status == 2 and "OPSUITE_TIMEOUT" in output


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "jax"}),
        (["fuzz", "--help"], {"numpy", "jax"}),
        (["list", "rocblas-gemm"], {"jax", "yaml", "opsuite.formats.xla.hlo", "opsuite.runner"}),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, unwanted):
    command = [sys.executable, "-v", "-m", "opsuite", *arguments]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))
    assert "opsuite.options" in imported and not imported & unwanted


def test_the_help_names_every_context():
    assert OPTIONS["context"]["help"].endswith(f": {', '.join(CONTEXTS)}")
