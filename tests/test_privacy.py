"""The folder that users commit holds only what opsuite generated."""

import dataclasses
import errno
import os
import shutil
import subprocess

import pytest
from core_tools import ROOT, environment, matmul, sighting, write_cases, write_target

from opsuite.cases.case import Case
from opsuite.cli.main import main
from opsuite.database.finding import Blame, Finding, Flaky, Known, Variation
from opsuite.database.store import Database, Report
from opsuite.device import variables
from opsuite.importer.module import imported
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.evidence import Element, Grid, Mismatch
from opsuite.report.page import page
from opsuite.results.outcome import Outcome, Trace
from opsuite.results.symptoms import without_paths
from opsuite.triage.bug_report import facts
from opsuite.triage.importing import take_in
from opsuite.triage.ledger import Ledger

SECRET = "4321.5"
MODULE = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %no = stablehlo.constant dense<false> : tensor<i1>
  %y = stablehlo.while(%a = %x) : tensor<f32> cond { stablehlo.return %no : tensor<i1> } do {
    %w = stablehlo.constant dense<NUMBER> : tensor<f32>
    %b = stablehlo.multiply %a, %w : tensor<f32>
    stablehlo.return %b : tensor<f32>
  }
  return %y : tensor<f32>
}"""


def closing_over(number):
    return Case(Graph.of(imported(MODULE.replace("NUMBER", number)).program))


def private_cases():
    plain = closing_over("1.0").geometry
    given = dataclasses.replace(plain, inputs=(dataclasses.replace(plain.inputs[0], values=SECRET),))
    return [closing_over(SECRET), Case(given), Case(dataclasses.replace(plain, module=SECRET))]


def private_finding(case):
    grid = Grid((), (), (SECRET,), (SECRET,), ("x",))
    wrong = Mismatch(
        wrong=1, total=1, elements=(Element((), SECRET, SECRET),), pattern=f"scaled by {SECRET}", grid=grid
    )
    outcome = Outcome("wrong", SECRET, "wrong values", trace=Trace(SECRET), mismatch=wrong)
    return dataclasses.replace(
        Finding.first_seen(case, outcome, "cpu", None),
        original=case,
        others=(matmul(2, 2, 2), *private_cases()),
        signatures=(wrong.pattern,),
        flaky=Flaky((case,), (case,)),
        variation=Variation(nearest_pass=case),
        blame=Blame("pass", "algsimp", before=SECRET, after=SECRET),
    )


def cloned(folder, to):
    """Copies what git would add. Returns the names and the text of all that."""
    subprocess.run(["git", "init", "-q", str(to)], check=True)
    listing = ["git", f"--git-dir={to}/.git", f"--work-tree={folder}", "ls-files", "-z", "-o", "--exclude-standard"]
    names = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split("\0")[:-1]
    for name in names:
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / name, to / name)
    return "\n".join(name + (to / name).read_text() for name in names)


def test_a_users_values_stay_marked_through_records_and_variation():
    assert not closing_over("1.0").geometry.is_private
    for case in private_cases():
        assert Case.from_json(case.to_json()).geometry.is_private
        assert not next(case.geometry.simpler()).is_private
        for variant in (*case.geometry.simpler(), *case.geometry.further()):
            assert variant.is_private or SECRET not in str(Case(variant).to_json())


@pytest.mark.parametrize("kind", range(3))
def test_a_users_values_are_kept_where_git_ignores_them(tmp_path, kind):
    case, database = private_cases()[kind], Database(tmp_path / "db")
    finding = database.save_report(database.save(private_finding(case)), Report({"repro.py": SECRET}, "verified"))
    database.add_sighting(finding, dataclasses.replace(sighting(), cases=(case, matmul(1, 1, 1))))
    Database(tmp_path / "db", tmp_path / "outputs").update(finding, known=Known("n"))
    take_in(Database(tmp_path / "merged"), Database(tmp_path / "db", foreign=True))
    for name in ("db", "outputs", "merged"):
        assert SECRET not in cloned(tmp_path / name, tmp_path / f"clone of {name}")
        (home,) = Database(tmp_path / name).findings()
        assert dataclasses.replace(home, known=None) == finding and "git ignores" in dict(facts(home))["Private"]
    merged = Database(tmp_path / "merged")
    assert merged.report(finding) == {"repro.py": SECRET} and merged.sightings(finding) == database.sightings(finding)

    clone = Database(tmp_path / "clone of db")
    (withheld,) = clone.findings()
    assert withheld.stands_for(case, finding.outcome) and not withheld.stands_for(withheld.case, finding.outcome)
    assert "cannot be replayed" in dict(facts(withheld))["Private"] and not withheld.reproducer
    assert finding.id in page(clone) and not clone.problems

    # What is accepted in the clone comes home, and the values are still there.
    clone.update(withheld, known=Known("n"))
    shutil.copytree(clone.folder / "findings", database.folder / "findings", dirs_exist_ok=True)
    assert database.findings() == [dataclasses.replace(finding, known=Known("n"))]
    database.delete(finding.id)
    assert [path.name for path in database.folder.rglob("*") if path.is_file()] == [".gitignore"]


def test_a_program_is_accepted_in_a_clone_and_never_called_fixed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPSUITE_WORKERS", "1")
    shutil.copy(ROOT / "tests/samples/database-b0499ce/spoiling.py", tmp_path)
    quickly = ["--shrink-time", "0"]
    assert main(["run", "--whole", "spoiling.py", "--db", "db", *quickly]) == 1
    (finding,) = Database("db").findings()
    assert main(["accept", finding.id, "--note", "n", "--db", "db", *quickly]) == 0
    committed = cloned(tmp_path / "db", tmp_path / "clone")
    assert "1234.5" in str(finding.case.to_json()) and "1234" not in committed and "91001" not in committed
    assert main(["run", "--whole", "spoiling.py", "--db", "clone", *quickly]) == 0
    capsys.readouterr()
    main(["replay", "--db", "clone", "--target", "spoiling.py"])
    assert "1 not checked" in capsys.readouterr().out
    # Shrinking finds that the fault needs none of the values.
    assert main(["explain", finding.id, "--db", "db", "--target", "spoiling.py", "--shrink-time", "1"]) == 0
    assert "1234" not in cloned(tmp_path / "db", tmp_path / "later")
    (public,) = Database(tmp_path / "later").findings()
    assert not public.withheld and public.reproducer == "verified"


def test_the_numbers_that_a_target_closes_over_do_not_show_in_its_wrong_elements(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = write_target(tmp_path, "return 0 * y + 0.731234")
    cases = write_cases(tmp_path / "cases.jsonl", matmul(2, 2, 2))
    assert main(["run", cases, "--target", target, "--shrink-time", "0", "--workers", "1"]) == 1
    assert "0.7312" in Database(".opsuite").findings()[0].outcome.summary
    assert "0.7312" not in cloned(tmp_path / ".opsuite", tmp_path / "clone")
    assert main(["explain", Database("clone").findings()[0].id, "--db", "clone", "--shrink-time", "0"]) == 0


def test_neither_a_targets_sources_nor_its_path_nor_a_token_is_committed(tmp_path, monkeypatch):
    (far := tmp_path / "zebra's (new) földer" / "two okapi").mkdir(parents=True)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for name, value in {"OPSUITE_WORKERS": "1", "JAX_TOKEN": "hunter2", "JAX_NUMPY_RANK_PROMOTION": "warn"}.items():
        monkeypatch.setenv(name, value)
    (far / "helper.py").write_text("# gazelle\n")
    target = write_target(
        far, "raise ValueError(f'no {__file__} in {os.path.dirname(__file__)}.')", top="import helper"
    )
    cases = write_cases(far / "cases.jsonl", dataclasses.replace(matmul(1, 2, 1), label=f"{far}/cases.jsonl:1"))
    assert main(["run", cases, "--target", target, "--shrink-time", "0"]) == 1
    committed = cloned(tmp_path / "project/.opsuite", tmp_path / "clone")
    assert not [word for word in ("zebra", "lder", "okapi", "gazelle", "hunter2", tmp_path.name) if word in committed]
    database = Database(".opsuite")
    (finding,) = database.findings()
    assert finding.reproducer == "verified" and "gazelle" in database.report(finding)["helper.py"]
    assert "JAX_NUMPY_RANK_PROMOTION" in committed and "Private" in dict(facts(finding))


@pytest.mark.parametrize("folder", ["plain", "two words", "it's (1), [2] & ü", 'a "b"', "back\\slash"])
def test_no_part_of_a_path_is_left(tmp_path, folder):
    (tmp_path / folder).mkdir()
    for path in (f"{tmp_path}/{folder}/x.json", f"{tmp_path}/{folder}/absent/x.json"):
        assert without_paths(f"cannot open {path}: 1/2 done") == "cannot open x.json: 1/2 done"
        assert without_paths(f"file://{path} and a:{path}") == "file://x.json and a:x.json"
    assert without_paths(repr(f"/absent/{folder}/x.json")) in ("'x.json'", '"x.json"')
    assert without_paths(f"{tmp_path}/{folder} is empty") == " is empty"
    kept = "https://example.org/a/b, jit(f)/while/body, (a + b)/c/d, x / y"
    assert without_paths(kept) == kept


def test_only_known_switches_are_stored(monkeypatch):
    kept = {"MIOPEN_DEBUG_CONV_GEMM": "0", "ONEDNN_MAX_CPU_ISA": "AVX2", "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    secrets = {"MIOPEN_LICENCE": "abc123", "CUDNN_PIN": "123456", "JAX_AUTH": "abc", "JAX_DUMP_IR_TO": "zebra"}
    flags = "--xla_a=1 --xla_dump_to=zebra --xla_b='/my zebra/x' --api_key=abc /my zebra --xla_c"
    monkeypatch.setattr(os, "environ", kept | secrets | {"JAX_ENABLE_X64": "1", "LIBTPU_INIT_ARGS": flags})
    assert variables.of_vendors() == kept | {"LIBTPU_INIT_ARGS": "--xla_a=1 --xla_c"}
    assert variables.of_jax(["jax_enable_x64", "jax_dump_ir_to"]) == {"JAX_ENABLE_X64": "1"}


@pytest.mark.parametrize("linked", ["findings", "sightings", "reports", "runs", "reports/ID", "reports/ID/repro.py"])
def test_no_link_is_followed_out_of_a_database(tmp_path, linked):
    source = Database(tmp_path / "source")
    finding = source.save(Finding.first_seen(matmul(1, 2, 1), Outcome("wrong"), "cpu", None))
    finding = source.save_report(finding, Report({"repro.py": ""}, "verified"))
    source.add_sighting(finding, sighting())
    source.write("runs/a.json", "{}")
    link = source.folder / linked.replace("ID", finding.id)
    outside = link.rename(tmp_path / "outside")
    link.symlink_to(outside)
    for path in filter(os.path.isfile, [outside, *outside.rglob("*")]):
        path.write_text(path.read_text().replace('"cpu"', '"zebra"') or "zebra")
    assert main(["merge", str(source.folder), "--db", str(tmp_path / "db")]) == 2
    assert not any("zebra" in path.read_text() for path in (tmp_path / "db").rglob("*") if path.is_file())
    assert "zebra" not in page(source)
    assert not any(each.reproducer for each in Database(tmp_path / "db").findings()) or "reports" not in linked


def test_a_tree_of_links_as_bazel_makes_it_is_read(tmp_path):
    finding = Database(tmp_path / "db").save(Finding.first_seen(matmul(1, 2, 1), Outcome("wrong"), "cpu", None))
    shutil.copytree(tmp_path / "db", tmp_path / "runfiles", copy_function=os.symlink)
    assert Database(tmp_path / "runfiles").findings() == [finding]
    assert not Database(tmp_path / "runfiles", foreign=True).findings()


@pytest.mark.parametrize("writes", range(8))
def test_a_script_belongs_to_the_stored_case_wherever_the_disk_fills(tmp_path, monkeypatch, writes):
    database, left = Database(tmp_path), [None] * writes
    first = database.save(private_finding(closing_over(SECRET)))
    database.save_report(first, Report({"repro.py": first.case.id, "module.hlo": first.case.id}, "verified"))

    def sync(_):
        if not left:
            raise OSError(errno.ENOSPC, "No space left")
        left.pop()

    monkeypatch.setattr(os, "fsync", sync)
    ledger = Ledger(database, environment(), lambda _: None)
    shrunk = ledger.store(dataclasses.replace(first, case=matmul(1, 1, 1), shrunk="fully"))
    ledger.store_report(shrunk, Report({"repro.py": shrunk.case.id}, "verified"))
    (stored,) = Database(tmp_path).findings()
    assert stored.case in (first.case, shrunk.case) and set(database.report(stored).values()) <= {stored.case.id}
    assert stored.reproducer != "verified" or "repro.py" in database.report(stored)
    assert (stored.case, stored.reproducer) == (shrunk.case, "verified") or ledger.unsaved
