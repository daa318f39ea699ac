"""What the releases 4d402d6 and b0499ce stored. Each sample was written by the release itself."""

import dataclasses
import json
import shutil

import pytest
from core_tools import ROOT, matmul

from opsuite.cases.case import DATA_VERSION, Case
from opsuite.cli.main import main
from opsuite.database.store import Database
from opsuite.datasets.conformance import profile
from opsuite.expected.baseline import Baseline
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.triage.identity import reproduces
from opsuite.workers.pool import WorkerPool

FIRST, SECOND = (ROOT / "tests/samples" / name for name in ("database-1", "database-b0499ce"))
# Of each finding's case, as b0499ce gives it.
CASE_IDS = {
    "00cf06a42f": "1f4ec7101bcc",
    "099adb8dd2": "b1b939e9f32f",
    "77d5459aa5": "4ab741c7d38d",
    "a05058290e": "0c892a2030d6",
    "b61f70fd88": "c0b3664daf40",
    "c067c96241": "e13c905848d4",
    "cbb020ca12": "473796d5a58e",
}


def test_a_case_written_by_hand_has_the_newest_data_and_says_so():
    case = Case.from_json({"op": "dot", "geometry": {"contracting": [9]}})
    assert case.data_version == case.to_json()["data_version"] == matmul(1, 1, 1).data_version == DATA_VERSION
    assert {case.data_version for case in profile("first-light@1")[1] if case.op == "graph"} == {1}


@pytest.mark.parametrize("folder", [FIRST, SECOND])
def test_a_database_opens_whole_and_keeps_its_ids(folder, tmp_path):
    database = Database(shutil.copytree(folder, tmp_path / "db"))
    findings = database.findings()
    assert len(findings) == len(list(folder.glob("findings/*"))) and any(finding.known for finding in findings)
    assert all(map(database.sightings, findings)) and database.runs() and not database.problems
    assert main(["merge", str(folder), "--db", str(database.folder)]) == 0
    for path in folder.glob("*/**/*.json"):
        assert (database.folder / path.relative_to(folder)).read_bytes() == path.read_bytes()
    for finding in findings:
        path = f"findings/{finding.id}.json"
        assert finding.case.id == CASE_IDS[finding.id]
        database.save(finding)
        assert (database.folder / path).read_bytes() == (folder / path).read_bytes()
        assert finding.case.data_version == json.loads((folder / path).read_text())["case"].get("data_version", 1)
        database.update(finding, merged=("x",))
        assert Database(database.folder).find(finding.id) == dataclasses.replace(finding, merged=("x",))


@pytest.mark.parametrize("folder", [FIRST, SECOND])
def test_a_baseline_keeps_its_data(folder):
    verdicts = Baseline(folder / "baseline.jsonl").verdicts
    assert len(verdicts) == 5 and {case.data_version for case in verdicts} == {1}


@pytest.mark.parametrize("target", [FIRST / "faulty.py", SECOND / "doubling.py", SECOND / "opens.py"])
def test_findings_replay_on_the_same_data(target):
    findings = [finding for finding in Database(SECOND).findings() if finding.target == target.stem]
    assert findings
    with WorkerPool(Settings(target=Target.named(str(target)), workers=1)) as worker:
        for finding in findings:
            # The symptom of `opens` was stored with a part of its folder's name.
            assert reproduces(finding, outcome := worker.run(finding.case))
            assert not outcome.mismatch or outcome.mismatch.digest == finding.outcome.mismatch.digest


def test_an_accepted_whole_program_stays_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SECOND, tmp_path / "db"))
    assert main(["run", "--whole", "spoiling.py", "--db", ".", "--workers", "1", "--json", "out.json"]) == 0
    (found,) = json.loads((tmp_path / "db/out.json").read_text())["findings"]
    assert (found["id"], found["known"]) == ("cbb020ca12", True)
