"""What one release promises the next: its databases open, and its catalogue and docs hold together."""

import hashlib
import json
import re
import shutil

from core_tools import ROOT, opsuite

from maintenance import page, tables
from opsuite.cases.case import Case
from opsuite.database import migration
from opsuite.database.catalogue import FOLDER, script_name
from opsuite.database.store import Database
from opsuite.oracle.fills import Fills
from opsuite.program.promises import Device
from opsuite.triage.identity import resembles

STORED = ROOT / "tests/samples/database-1"


def test_a_database_of_format_1_opens_whole():
    database = Database(STORED)
    findings = database.findings()
    assert {finding.outcome.verdict for finding in findings} == {"wrong", "error", "crash"}
    assert all(database.sightings(finding) for finding in findings) and database.runs() and not database.problems
    for finding in findings:
        stored = json.loads((STORED / f"findings/{finding.id}.json").read_text())
        # Its condition becomes its rule too, and is no longer called exact.
        assert [rule.needs for rule in finding.rules] == stored["conditions"] and not finding.variation.exact
        stored["variation"]["exact"] = False
        stored["outcome"]["evidence"].pop("fill_index", None)  # Every fill is run, and the failing one has a digest.
        assert contains(finding.to_json(), stored | {"format": 2})


def contains(whole, part):
    return all(contains(whole[key], part[key]) for key in part) if isinstance(part, dict) else whole == part


def test_its_cases_replay_on_the_same_data(tmp_path):
    shutil.copytree(STORED, tmp_path / "db")
    status, output = opsuite("replay", "--db", "db", "--target", STORED / "faulty.py", cwd=tmp_path)
    assert status == 1 and "3 still failing" in output and "(known)" in output
    # The summary of a wrong result quotes values, which only the same data gives again.
    assert all(finding.outcome.summary in output for finding in Database(STORED).findings())


def test_each_shipped_fault_is_whole_and_matches_its_own_case():
    database = Database(FOLDER)
    findings = {finding.id: finding for finding in database.findings()}
    assert findings
    further = [finding.on(other.backend) for finding in findings.values() for other in finding.elsewhere]
    for finding in (*findings.values(), *further):
        assert finding.catalogue == finding.id and finding.reproducer == "verified"
        assert any(rule.holds(finding.case.features) for rule in finding.rules), finding.id
        assert resembles(finding, finding.case, finding.outcome) and database.sightings(finding)
        assert not (finding.known.same_as and findings[finding.known.same_as].known.same_as)
        assert not (finding.known.arguable and finding.known.ordinary)
        assert finding.known.kind != "wrong result" or finding.known.promise
        if finding.target:
            assert "module.mlir" in database.report_path(finding, "repro.sh").read_text()
        else:
            compile(database.report_path(finding, script_name(finding)).read_text(), finding.id, "exec")
    assert not database.problems


def test_the_pages_that_follow_from_the_code_are_current():
    for path, text in {page.PAGE: page.page, **tables.PAGES}.items():
        assert path.read_text() == text(), "run: python -m maintenance page"


def test_a_released_case_keeps_its_id_and_its_data():
    for line in (ROOT / "tests/samples/data-1.jsonl").read_text().splitlines():
        stored, id, platform, digests = json.loads(line)
        case, found = Case.from_json(migration.case(stored)), []
        for fill in Fills.of(case, Device(platform)):
            data = b"".join(name.encode() + array.tobytes() for name, array in fill.arrays.items())
            found.append(f"{fill.name}:{hashlib.sha256(data).hexdigest()[:8]}")
        assert (case.to_json(), case.id, found) == ({"data_version": 1} | stored, id, digests)


def anchors_of(doc):
    headings = re.findall(r"^#+ (.*)", doc.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_in_the_docs_lead_somewhere():
    for doc in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", doc.read_text()):
            linked = doc.parent / link if link else doc
            assert linked.exists(), (doc.name, link)
            assert not anchor or anchor in anchors_of(linked), (doc.name, link, anchor)
