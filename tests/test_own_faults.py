"""Full disks, read-only folders, sessions side by side and opsuite's own bugs, as the command line shows them."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from core_tools import ROOT, matmul, opsuite, start, write_cases, write_target

from opsuite import exits
from opsuite.database.store import Database

needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
CHANGES = [["accept", "77d", "--note", "n", "--shrink-time", "0"], ["merge", "77d", "a05"]]
WITH_TINY_FILES = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
runpy.run_module("opsuite", run_name="__main__")
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def command(*arguments, cwd, stdout=subprocess.PIPE, run=("-m", "opsuite")):
    # Buffered, as for a user: Python then tries a failed write again as it exits.
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "", "PYTHONDONTWRITEBYTECODE": "1"}
    words = [sys.executable, *run, *arguments]
    done = subprocess.run(words, cwd=cwd, env=env, stdout=stdout, stderr=subprocess.PIPE, text=True)
    return done.returncode, done.stderr


@pytest.fixture
def database(tmp_path):
    return shutil.copytree(ROOT / "tests/samples/database-1", tmp_path / ".opsuite")


@pytest.fixture
def faulty_run(tmp_path):
    cases = write_cases(tmp_path / "c.jsonl", matmul(2, 2, 2), matmul(2, 3, 2))
    return ["run", cases, "--target", write_target(tmp_path, "if k == 3: return y + 1"), "--shrink-time", 0]


@pytest.fixture
def read_only(database):
    folders = [database, *(path for path in database.rglob("*") if path.is_dir())]
    for folder in folders:
        folder.chmod(0o555)
    if os.access(database, os.W_OK):
        pytest.skip("permissions do not bind this user")
    yield database
    for folder in folders:
        folder.chmod(0o755)


@pytest.mark.parametrize("arguments", CHANGES)
def test_a_write_that_stops_halfway_leaves_the_database_as_it_was(tmp_path, database, arguments):
    before = contents(database)
    result = command(*arguments, cwd=tmp_path, run=("-c", WITH_TINY_FILES))
    assert result == (3, "opsuite: cannot write to .opsuite/findings/77d5459aa5.json: File too large\n")
    assert contents(database) == before


@needs_full_device
def test_a_full_disk_under_the_record_does_not_end_the_session(tmp_path, faulty_run):
    status, output = opsuite(*faulty_run, "--record", "/dev/full", "--json", "out.json", cwd=tmp_path)
    assert status == 1 and "NEW" in output and output.endswith("cannot write to /dev/full: No space left on device\n")
    assert json.loads((tmp_path / "out.json").read_text())["verdicts"] == {"pass": 1, "wrong": 1}
    assert len(Database(tmp_path / ".opsuite").findings()) == 1


@needs_full_device
@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["findings"], "stdout"),
        (["list", "acl-image-filter"], "stdout"),
        (["findings", "--json", "/dev/full"], "/dev/full"),
        (["report", "--out", "/dev/full"], "/dev/full"),
    ],
)
def test_a_full_output_is_named(tmp_path, database, arguments, name):
    with open("/dev/full" if name == "stdout" else os.devnull, "w") as stdout:
        result = command(*arguments, cwd=tmp_path, stdout=stdout)
    assert result == (3, f"opsuite: cannot write to {name}: No space left on device\n")


def test_a_read_only_database_is_read_and_what_is_new_is_shown(tmp_path, read_only, faulty_run):
    before = contents(read_only)
    status, output = opsuite(*faulty_run, cwd=tmp_path)
    assert status == 1 and "Not all of this was saved" in output and '"contracting": [3]' in output
    for arguments in (*CHANGES, ["forget", "77d"]):
        message = "opsuite: cannot write to .opsuite/findings/77d5459aa5.json: Permission denied\n"
        assert opsuite(*arguments, cwd=tmp_path) == (3, message)
    status, output = opsuite("findings", "--json", ".opsuite/out.json", cwd=tmp_path)
    assert status == 2 and "its folder is read-only" in output and contents(read_only) == before


def test_with_outputs_elsewhere_nothing_is_half_deleted_and_hints_lead_there(tmp_path, database):
    for arguments in (["merge", "77d", "a05"], ["forget", "a05"]):
        status, output = opsuite(*arguments, "--outputs", "new", cwd=tmp_path)
        assert status == 2 and "only read" in output and not (tmp_path / "new").exists()
    assert "--outputs new" in opsuite("explain", "77d", "--outputs", "new", "--shrink-time", 0, cwd=tmp_path)[1]


def test_two_sessions_at_once_store_one_finding_and_both_sightings(tmp_path, faulty_run):
    for session in [start(*faulty_run, cwd=tmp_path) for _ in range(2)]:
        output = session.communicate(timeout=300)[0]
        assert session.returncode == 1 and "NEW" in output, output
    database = Database(tmp_path / ".opsuite")
    (finding,) = database.findings()
    assert len(database.sightings(finding)) == len(database.runs()) == 2 and not database.problems


def test_a_bug_of_our_own_does_not_exit_like_a_finding(capsys):
    assert exits.status_of(lambda: 1 // 0) == 3
    assert "a bug of its own" in (said := capsys.readouterr().err) and "ZeroDivisionError" in said
