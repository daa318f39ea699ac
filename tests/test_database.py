import concurrent.futures
import dataclasses
import errno
import json
import os

import pytest
from core_tools import environment, matmul, sighting

from opsuite.cases import case as case_module
from opsuite.cases.condition import Condition
from opsuite.cli.main import main
from opsuite.database import migration
from opsuite.database.finding import Finding, Known
from opsuite.database.store import Database, Report
from opsuite.errors import InputError
from opsuite.results.outcome import Outcome
from opsuite.triage.importing import merge, take_in
from opsuite.triage.ledger import Ledger


def finding(k, **fields):
    first = Finding.first_seen(matmul(2, k, 2), Outcome("wrong", "ünïcode", "wrong values"), "cpu", None)
    return dataclasses.replace(first, **fields)


def test_a_finding_round_trips_and_is_found_by_a_prefix(tmp_path):
    full = finding(3, original=matmul(9, 9, 9), rules=(Condition({"k": {"min": 3}}),), others=(matmul(1, 5, 1),))
    Database(tmp_path).save(full)
    assert Database(tmp_path).find(full.id[:4]) == full
    with pytest.raises(InputError, match="no finding 'zz'"):
        Database(tmp_path).find("zz")
    Database(tmp_path).save(finding(4, id=full.id[:4] + "x"))
    with pytest.raises(InputError, match="could be any of"):
        Database(tmp_path).find(full.id[:4])


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda text: text[:60], "line 5"),
        (lambda text: "<<<<<<< HEAD\n" + text, "line 1"),
        (lambda text: "[]", "no format number"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "upgrade opsuite"),
        (lambda text: text.replace('"data_version": ', '"data_version": 9'), "upgrade opsuite"),
        (lambda text: text.replace('"dot"', '"dit"'), "op='dit'"),
        (lambda text: text.replace('"backend"', '"back"'), "'back'"),
        (lambda text: text.replace('"cpu"', "7"), "backend must be a string"),
    ],
)
def test_a_damaged_or_newer_entry_is_named_and_left_intact(tmp_path, spoil, problem):
    database, bad, good = Database(tmp_path), finding(3), finding(4)
    database.save(bad), database.save(good)
    path = tmp_path / "findings" / f"{bad.id}.json"
    path.write_text(spoiled := spoil(path.read_text()))
    assert database.findings() == [good] and problem in database.problems[path]
    with pytest.raises(OSError, match="left as it is"):
        database.save(bad)
    assert path.read_text() == spoiled


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    Database(tmp_path).save(stored := finding(3))
    path = tmp_path / "findings" / f"{stored.id}.json"
    text = path.read_text().replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert Database(tmp_path).findings() == [stored]


def test_concurrent_updates_are_all_kept(tmp_path):
    def add(n):
        Database(tmp_path).save(finding(3), lambda stored: dataclasses.replace(stored, merged=(*stored.merged, str(n))))
        Database(tmp_path).add_sighting(finding(3), sighting())

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(add, range(40)))
    (stored,) = Database(tmp_path).findings()
    assert len(stored.merged) == len(Database(tmp_path).sightings(stored)) == 40


def test_a_full_disk_damages_nothing_and_is_said_once(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    database, said = Database(tmp_path), []
    database.save(old := finding(3))
    ledger = Ledger(database, environment(), said.append)
    monkeypatch.setattr(os, "fsync", full)
    ledger.store(dataclasses.replace(old, shrunk="fully")), ledger.store(finding(4))
    assert database.findings() == [old] and len(list(tmp_path.glob("findings/*"))) == 1
    assert len(said) == 1 and "No space left" in said[0] and finding(4) in ledger.on_record(None)


def test_outputs_take_the_writes_and_the_folder_is_still_read(tmp_path):
    Database(tmp_path / "tree").save(old := finding(3))
    database = Database(tmp_path / "tree", tmp_path / "outputs")
    database.save(finding(4)), database.update(old, known=Known("n"))
    assert len(database.findings()) == 2 and database.find(old.id).known
    assert Database(tmp_path / "tree").findings() == [old]


def test_merging_keeps_ids_sightings_and_acceptance(tmp_path):
    database, kept, duplicate = Database(tmp_path), finding(3), finding(4, known=Known("filed"))
    for each in (kept, duplicate):
        database.save(each), database.add_sighting(each, sighting(count=2))
    merge(database, kept, [duplicate])
    (merged,) = database.findings()
    assert database.find(duplicate.id) == merged and merged.id == kept.id and merged.known == Known("filed")
    assert sum(seen.count for seen in database.sightings(merged)) == 4


def test_shards_merge_into_one_finding_for_each_fault(tmp_path):
    long_sum = (Condition({"k": {"min": 3}}),)
    for name, each in (
        ("a", finding(3, rules=long_sum)),
        ("b", finding(5, rules=long_sum)),
        ("b", finding(1)),
    ):
        Database(tmp_path / name).save(each), Database(tmp_path / name).add_sighting(each, sighting())
    database = Database(tmp_path / "all")
    assert [take_in(database, Database(tmp_path / name)) for name in "abb"] == [(1, 0), (1, 1), (0, 2)]
    assert sorted(len(database.sightings(each)) for each in database.findings()) == [1, 2]


def test_known_holds_on_later_versions_until_one_fixes_it():
    known = finding(3, known=Known("n", fixed_in="0.10.0"))
    assert [known.is_known(v) for v in ("0.9.2", "0.10.0", "0.10.0.dev20260101", "0.12.1")] == [
        True,
        False,
        False,
        False,
    ]
    assert json.loads(json.dumps(known.to_json()))["known"]["fixed_in"] == "0.10.0"


def test_forget_stays_inside_the_database_and_removes_a_truncated_finding(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    database, whole, cut, newer = Database(tmp_path / "db"), finding(3), finding(4), finding(5)
    for each, text in ((whole, None), (cut, '{"format": 1, "da'), (newer, '{"format": 99}')):
        database.save(each)
        text and (tmp_path / f"db/findings/{each.id}.json").write_text(text)
    (precious := tmp_path / "outside" / whole.id).mkdir(parents=True)
    (tmp_path / "db/reports").symlink_to(tmp_path / "outside")
    with pytest.raises(OSError, match="leads out of the database"):
        database.save_report(whole, Report({"repro.py": ""}, "verified"))
    assert main(["forget", whole.id, cut.id[:6], "--db", str(database.folder)]) == 0
    assert main(["forget", newer.id, "--db", str(database.folder)]) == 2
    assert precious.is_dir() and database.save(cut) == cut and database.findings() == [cut]


@pytest.mark.parametrize("by_id", [False, True])
def test_merging_duplicates_reads_and_writes_in_proportion(tmp_path, monkeypatch, by_id):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    source, rules = Database(tmp_path / "source"), (Condition({"op": "dot"}),)
    ids = [source.save(finding(k, rules=rules)).id for k in range(1, 41)]
    reads, read, writes, write = [], migration.finding, [], Database.write
    monkeypatch.setattr(migration, "finding", lambda stored: reads.append(1) or read(stored))
    monkeypatch.setattr(Database, "write", lambda *args: writes.append(1) or write(*args))
    folder = source.folder if by_id else tmp_path / "all"
    assert main(["merge", *(ids if by_id else [str(source.folder)]), "--db", str(folder)]) == 0
    assert len(reads) <= 42 and len(writes) == 1
    assert [len(merged.merged) for merged in Database(folder).findings()] == [39]


def test_merging_takes_the_shrunk_case_with_its_own_script(tmp_path):
    first = Database(tmp_path / "tree").save(finding(9))
    Database(tmp_path / "tree").save_report(first, Report({"repro.py": "large", "module.hlo": "large"}, "verified"))
    both = Database(tmp_path / "tree", tmp_path / "outputs")
    shrunk = both.update(first, case=matmul(1, 1, 1), shrunk="fully")
    assert not shrunk.reproducer and not both.report(shrunk)
    shrunk = both.save_report(shrunk, Report({"repro.py": "small"}, "verified"))
    take_in(tree := Database(tmp_path / "tree"), Database(tmp_path / "outputs"))
    assert tree.findings() == [shrunk] and tree.report(shrunk) == both.report(shrunk) == {"repro.py": "small"}


def test_a_ledger_reads_only_what_has_changed(tmp_path, monkeypatch):
    first, second = (Database(tmp_path).save(finding(k)) for k in (3, 4))
    ledger = Ledger(Database(tmp_path), environment(), print)
    accepted = Database(tmp_path).update(first, known=Known("n"))
    reads, read = [], migration.finding
    monkeypatch.setattr(migration, "finding", lambda stored: reads.append(stored["id"]) or read(stored))
    ledger.refresh(), ledger.refresh()
    assert reads == [first.id] and ledger.on_record(None)[-2:] == [accepted, second]


@pytest.mark.parametrize("blank", ["", " "])
@pytest.mark.parametrize(
    "command",
    [
        "forget",
        "explain",
        "accept --note n",
        "replay",
        "bisect",
        "merge x",
        "export --format iree --out o",
        "fuzz --around",
    ],
)
def test_a_blank_id_names_no_finding(tmp_path, monkeypatch, capsys, command, blank):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    only = Database(".opsuite").save(finding(3))
    assert main([*command.split(), blank]) == 2 and "cannot be empty" in capsys.readouterr().err
    assert Database(".opsuite").findings() == [only]


def test_a_case_keeps_its_data_version_when_a_later_one_exists(tmp_path, monkeypatch):
    Database(tmp_path).save(old := finding(3, case=matmul(2, 3, 2, data_version=1)))
    later = case_module.DATA_VERSION + 1
    for module in ("cases.case", "database.migration"):
        monkeypatch.setattr(f"opsuite.{module}.DATA_VERSION", later)
    assert Database(tmp_path).update(old, shrunk="fully").to_json()["data_version"] == 1
    Database(tmp_path).update(old, others=(matmul(2, 2, 2, data_version=later),))
    (read,) = Database(tmp_path).findings()
    assert (read.case.data_version, read.others[0].data_version, read.to_json()["data_version"]) == (1, later, later)
