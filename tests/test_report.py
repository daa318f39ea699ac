"""The HTML report, as text and in a real browser."""

import html.parser
import json
import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from core_tools import ROOT, environment

from opsuite.cases.case import Case
from opsuite.cli.main import main
from opsuite.database.finding import Finding, Known, Releases
from opsuite.database.history import Checked, Run
from opsuite.database.store import Database, Report
from opsuite.ops import BUILT_IN
from opsuite.program.records import decode
from opsuite.report import pictures, window_picture
from opsuite.report.page import page
from opsuite.results.outcome import Outcome, Trace
from opsuite.steps.window import Window

EVIL = '</pre></title><script>alert(1)</script><img src="x" onerror="alert(2)">\ud800'
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
WINDOW = {"size": 3, "kernel": 2, "stride": 2, "low": 2, "high": -1, "input_dilation": 2, "kernel_dilation": 2}
HUGE = {"size": 10**9, "kernel": 10**4, "stride": 999, "low": 10**6, "high": -(10**5), "input_dilation": 77}
CASES = [
    {"op": "conv", "geometry": {"in_features": 3, "out_features": 4, "windows": [WINDOW, {"size": 2, "kernel": 3}]}},
    {"op": "conv", "geometry": {"batch": 10**6, "windows": [HUGE] * 4}},
    {"op": "dot", "geometry": {"batch": [5], "lhs_free": [3], "contracting": [2, 10**7], "rhs_free": [6]}},
    {"op": "expand", "geometry": {"shape": [4, 1000, 3], "dimensions": [2, 0], "stretched": [0]}},
    {"op": "expand", "geometry": {"shape": [10**6] * 16}},
    {"op": "gemm"},
]


class Parsed(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def having(self, tag, kind):
        return [given for name, given in self.tags if name == tag and kind in given.get("class", "").split()]


def add_run(database, coverage, environment):
    database.add_run(Run(environment=environment, coverage=decode(Checked, coverage, "coverage")))


def wrong(rows, columns):
    expected = np.arange(rows * columns).reshape(rows, columns) % 19 - 9
    actual = expected.astype(str)
    actual[0, -1] = "nan"
    grid = {
        "axes": [0, 2],
        "origin": [0, 5, 7],
        "expected": [" ".join(row) for row in expected.astype(str)],
        "actual": [" ".join(row) for row in actual],
        "wrong": ["".join("x" if value == "nan" else "." for value in row) for row in actual],
    }
    elements = [{"index": [0, 5, 6 + columns], "expected": str(expected[0, -1]), "actual": "nan"}]
    evidence = {"grid": grid, "shape": [30, 9, 40], "elements": elements, "wrong": 1, "total": rows * columns}
    return Outcome.from_json(
        {"verdict": "wrong", "summary": "1 wrong", "symptom": "wrong values", "evidence": evidence}
    )


def stored(database, name, case=CASES[0], outcome=None, **fields):
    fields = {"backend": "cpu"} | fields
    return database.save(Finding(id=name, case=Case.from_json(case), outcome=outcome or wrong(2, 3), **fields))


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "db")


def filled(database):
    for index, case in enumerate(CASES):
        stored(database, f"f{index}", case, wrong(24, 24) if index % 2 else wrong(2, 3))
    evil = EVIL + "x" * 500
    finding = stored(database, "evil", outcome=Outcome("crash", evil, trace=Trace(evil)), known=Known(evil))
    database.save_report(finding, Report({"repro.py": evil}, evil))
    for jax, row in (("0.9.0", {"pass": 3, "wrong": 2}), ("0.12.1", {"pass": 4, "inexact": 1})):
        verdicts = {op: {"float32": row, "int4": {"unsupported": 2}, "bool": {"pass": 7}} for op in BUILT_IN}
        add_run(database, {"verdicts": verdicts, "corners": {"total": 9, "checked": 8}}, environment(jax))
    return database


def test_the_axis_shows_what_padding_and_dilation_make_of_the_input():
    draw = random.Random(0).randint
    for _ in range(200):
        w = Window(size=draw(5, 7), low=draw(-2, 4), high=draw(-2, 4), input_dilation=draw(1, 3))
        dilated = (["data"] + ["hole"] * (w.input_dilation - 1)) * (w.size - 1) + ["data"]
        kept = dilated[max(0, -w.low) : len(dilated) + min(0, w.high)]
        expected = ["pad"] * w.low + ["cut"] * -w.low + kept + ["cut"] * -w.high + ["pad"] * w.high
        assert [window_picture.kind_at(w, place) for place in window_picture.places(w)] == expected


def test_windows_lie_under_the_places_that_they_read():
    drawn = Parsed(window_picture.picture(Window(**WINDOW)))
    columns = [cell["x"] for name, cell in drawn.tags if name == "rect" and cell["y"] == "1"]
    assert [columns.index(tap["x"]) for tap in drawn.having("rect", "tap")] == [0, 2, 2, 4]


@pytest.mark.parametrize(
    "case",
    [
        *CASES,
        *({"op": op, "dtype": {"image_filter": "uint8", "fft": "complex64"}.get(op, "float32")} for op in BUILT_IN),
    ],
)
def test_any_geometry_gets_a_small_picture(case):
    drawn = Parsed(pictures.geometry(Case.from_json(case)))
    sizes = [int(given[side]) for name, given in drawn.tags if name == "svg" for side in ("width", "height")]
    assert sizes and max(sizes) < 1200 and len(drawn.tags) < 700


def test_elements_are_shown_with_their_place(database):
    stored(database, "a")
    shown = Parsed(page(database))
    assert "actual-9-8nan-6-5-4" in shown.text and "result[0:2, 5, 7:10] of shape [30, 9, 40]" in shown.text
    assert len(shown.having("rect", "bad")) == len(shown.having("rect", "differs")) == 1


def test_the_table_compares_versions_in_their_order(database):
    shown = Parsed(page(filled(database)))
    assert "cpu0.9.0cpu0.12.1" in shown.text and "float32✗ 2/5✓ 5" in shown.text and "int4⊘ 2⊘ 2" in shown.text
    assert len(shown.having("td", "changed")) == 2 * len(BUILT_IN)
    assert "8 of 9" in shown.text and not database.problems


def test_text_from_files_stays_text_and_nothing_is_fetched(database, tmp_path):
    stored(filled(database), "b", backend=EVIL, target=EVIL, reproducer=EVIL, releases=Releases(EVIL))
    coverage = {"verdicts": {EVIL: {EVIL: {EVIL: 1}}}, "corners": {"total": 1, "checked": 0, "never_reached": [EVIL]}}
    add_run(database, coverage, environment(target=EVIL))
    assert main(["report", f"--db={database.folder}", f"--out={tmp_path}/out.html"]) == 0
    source = (tmp_path / "out.html").read_text(encoding="utf-8")
    shown = Parsed(source)
    assert shown.text.count(EVIL[:-1]) >= 10
    assert [name for name, _ in shown.tags if name in ("script", "img", "link", "iframe")] == ["script"]
    assert f"<script>{(ROOT / 'opsuite/report/filter.js').read_text()}</script>" in source
    assert all(given.get("href", "#")[0] == "#" and "src" not in given for _, given in shown.tags)
    assert not re.search(r"url\(|@import|https?:", source)


def test_damaged_entries_are_named_and_the_rest_is_shown(database, tmp_path):
    good = stored(database, "good")
    for name, old, new in (("deep", '"-9 -8 -7"', '"no number"'), ("blame", '"shrunk"', '"blame": {}, "variation"')):
        stored(database, name)
        (path := database.folder / f"findings/{name}.json").write_text(path.read_text().replace(old, new))
    database.write("findings/cut.json", '{"format": 1,')
    database.write("runs/odd.json", '{"format": 1, "coverage": {"verdicts": {"conv": []}}}')
    (tmp_path / "private").write_text("not for the page")
    database.save_report(good, Report({"module.mlir": "module @main"}, "none"))
    database.report_path(good, "repro.py").symlink_to(tmp_path / "private")
    text = Parsed(page(database)).text
    for words in ("findings/deep.json", "findings/blame.json", "findings/cut.json", "runs/odd.json", "repro.py"):
        assert words in text
    assert "1 new finding" in text and "module @main" in text and "not for the page" not in text


def test_an_empty_database_and_a_bad_destination(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["report"]) == 0
    assert "holds no finding" in (tmp_path / "opsuite-report.html").read_text(encoding="utf-8")
    assert [main(["report", f"--out={out}"]) for out in ("", ".", "absent/out.html")] == [2, 2, 2]
    assert os.listdir() == ["opsuite-report.html"]


# The report allows no script but its own, so a page around it measures it.
MEASURE = """<iframe src="report.html" width=1200></iframe><iframe src="report.html" width=400></iframe><script>
onload = () => document.body.textContent = JSON.stringify([0, 1].map(i => {
  const page = frames[i].document, style = frames[i].getComputedStyle(page.body);
  const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
  const shown = (control, value) => {
    const element = page.querySelector(control);
    element.value = value, element.dispatchEvent(new Event("input", {bubbles: true}));
    return [...page.querySelectorAll("article")].filter(e => e.offsetHeight).map(e => e.id).join();
  };
  return {
    filtered: [["input", "DOT 1 wrong"], ["input", ""], ["[name=state]", "known"], ["[name=state]", ""]]
      .map(([control, value]) => shown(control, value)).filter((_, i) => i % 2 == 0),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    clipped: [...page.querySelectorAll("svg :is(rect, text)")]
      .filter(e => outside(e.getBoundingClientRect(), e.ownerSVGElement.getBoundingClientRect())).map(e => e.outerHTML),
    pictures: [...page.querySelectorAll("article figure svg")].filter(e => e.getBoundingClientRect().height > 5).length,
    requests: frames[i].performance.getEntriesByType("resource").length,
    dark: parseInt(style.backgroundColor.slice(4)) < parseInt(style.color.slice(4)),
  };
}))</script>"""


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
@pytest.mark.parametrize("dark", [False, True])
def test_a_browser_lays_it_out_within_the_window(database, tmp_path, dark):
    (tmp_path / "report.html").write_text(page(filled(database)), encoding="utf-8")
    (tmp_path / "measure.html").write_text(MEASURE)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path}/profile", "--allow-file-access-from-files", "--dump-dom"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--blink-settings=preferredColorScheme={int(not dark)}"]
    done = subprocess.run(
        [BROWSER, *flags, (tmp_path / "measure.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    for measured in json.loads(Parsed(done.stdout).text):
        assert measured.pop("pictures") >= 4 * len(CASES)
        assert measured.pop("filtered") == ["finding-f2,finding-f5", "finding-evil"]
        assert measured == {"overflow": 0, "clipped": [], "requests": 0, "dark": dark}
