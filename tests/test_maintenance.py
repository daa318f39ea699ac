"""The upkeep of the catalogue, on a catalogue of its own and a stand-in backend."""

import pytest
from core_tools import matmul, sighting
from test_triage import LONG_SUM, WRONG, StandIn, stored

from maintenance import entries, page
from maintenance.__main__ import main
from opsuite.database.store import Database, Report
from opsuite.results.outcome import Outcome


@pytest.fixture
def add(tmp_path, monkeypatch):
    for module in (entries, page):
        monkeypatch.setattr(module, "FOLDER", tmp_path / "known")
    monkeypatch.setattr(page, "PAGE", tmp_path / "page.md")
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
    assert "Seen on: CPU, jax 0.8, 1.0, 1.1\n" in page.page()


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
