"""The upkeep of the catalogue, on a catalogue of its own and a stand-in backend."""

import dataclasses

import pytest
from core_tools import matmul, sighting
from test_triage import LONG_SUM, WRONG, StandIn, stored

from maintenance import entries, page, tables
from maintenance.__main__ import main
from opsuite.database.store import Database, Report
from opsuite.results.outcome import Outcome


@pytest.fixture
def add(tmp_path, monkeypatch):
    for module in (entries, page):
        monkeypatch.setattr(module, "FOLDER", tmp_path / "known")
    monkeypatch.setattr(page, "PAGE", tmp_path / "page.md")
    monkeypatch.setattr(tables, "PAGES", {})
    source = Database(tmp_path / "db")
    finding = source.save(stored(matmul(1, 9, 1), LONG_SUM.needs, reproducer="verified"))
    source.save_report(finding, Report({"repro.py": "pass\n"}, "verified"))
    source.add_sighting(finding, sighting("1.0"))
    usual = ["--db", str(source.folder), "--kind", "wrong result", "--note", "drops a term"]
    return lambda name, *more: main(["add", finding.id, name, *usual, *more])


def check(worker, *reword):
    with worker.pool() as pool:
        return list(entries.check(pool, list(reword)))


def test_an_entry_is_seen_where_its_own_case_fails(add):
    assert add("long-sum", "--promise", "a dot sums") == 0
    assert check(StandIn([(LONG_SUM, WRONG)], jax="1.1")) == check(StandIn([], jax="0.9")) == []
    assert check(StandIn([(LONG_SUM, Outcome("skipped"))])) == []
    assert check(StandIn([], jax="1.2")) == ["long-sum: pass "]
    reworded = StandIn([(LONG_SUM, Outcome("wrong", symptom="other words"))], jax="0.8")
    assert check(reworded) and not check(reworded, "long-sum")
    assert "Seen on CPU, jax 0.8, 1.0, 1.1." in page.page()


def test_only_a_current_fault_that_nobody_defends_is_counted_as_ordinary(add):
    ordinary = ["--promise", "p", "--ordinary"]
    assert add("first", *ordinary) == add("alike", *ordinary, "--same-as", "first") == 0
    assert add("fixed", *ordinary, "--fixed-in", "2.0") == add("exotic", "--promise", "p") == 0
    assert add("meant", *ordinary, "--arguable", "upstream says so") == 0
    counted, _, apart = page.page().partition("## Deliberate or arguable")
    assert "could meet 1 of the 2 current silent faults" in counted and "[meant]" not in counted
    assert "But upstream says so." in apart


def test_a_fault_on_two_backends_becomes_one_entry(add):
    assert add("one", "--promise", "p") == add("twin", "--promise", "p") == 0
    assert main(["merge", "one", "twin"]) == 2
    shipped = Database(page.FOLDER)
    twin = shipped.update(shipped.find("twin"), backend="gpu")
    assert add("alike", "--promise", "p", "--same-as", "twin") == main(["merge", "one", "twin"]) == 0
    assert [entry.id for entry in shipped.findings()] == ["alike", "one"]
    assert shipped.find("alike").known.same_as == shipped.find("twin").id == "one"
    reworded = StandIn([(LONG_SUM, dataclasses.replace(WRONG, symptom="other words"))], backend="gpu")
    check(reworded, "one")
    entry = shipped.find("one")
    assert (entry.symptoms, entry.on("gpu").symptoms, entry.on("gpu").case) == ((), ("other words",), twin.case)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new"], "needs the --promise"),
        (["a.b", "--promise", "p"], "small letters"),
        (["old", "--promise", "p"], "--replace overwrites"),
        (["new", "--promise", "p", "--where", "{"], "--where"),
        (["new", "--promise", "p", "--where", '{"op": "conv"}'], "no condition holds"),
    ],
)
def test_a_bad_entry_is_refused(add, capsys, arguments, message):
    assert (add("old", "--promise", "p"), add(*arguments)) == (0, 2) and message in capsys.readouterr().err
    assert [entry.id for entry in Database(page.FOLDER).findings()] == ["old"]
