"""Release bisection. uv is played by a script, so that nothing here reaches a package index."""

import concurrent.futures
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from core_tools import sighting
from hypothesis import given, settings
from hypothesis import strategies as st

from opsuite.cases.case import Case
from opsuite.cli.main import main
from opsuite.database.finding import Finding, Known
from opsuite.database.store import Database
from opsuite.errors import CannotRun, InputError
from opsuite.releases import bisection, environments, index
from opsuite.releases.environments import python_for
from opsuite.releases.search import Bounds, search
from opsuite.results.outcome import Outcome

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def searched(states, start):
    """Releases are named by their places in `states`."""
    probed = []

    def probe(release):
        probed.append(int(release))
        return states[int(release)]

    bounds = search([str(i) for i in range(len(states))], [str(start)], probe)
    assert len(probed) == len(set(probed))
    return [None if release is None else int(release) for release in vars(bounds).values()], probed


@seeded
@given(st.data(), st.lists(st.integers(0, 12), min_size=4, max_size=4), st.sets(st.integers(0, 48), max_size=8))
def test_search_finds_the_true_bounds_around_whatever_is_skipped(data, lengths, skipped):
    lacking, before, during, after = lengths
    states = ["unsupported"] * lacking + ["good"] * before + ["bad"] * (during + 1) + ["good"] * after
    start = lacking + before + data.draw(st.integers(0, during))
    states = ["skipped" if i in skipped - {start} else state for i, state in enumerate(states)]
    good, bad = ([i for i, state in enumerate(states) if state == wanted] for wanted in ("good", "bad"))
    bounds, probed = searched(states, start)
    older, newer = [i for i in good if i < start], [i for i in good if i > start]
    assert bounds == [max(older, default=None), bad[0], bad[-1], min(newer, default=None)]
    if not skipped and not lacking:
        assert len(probed) <= 3 + 2 * len(states).bit_length()


@seeded
@given(st.lists(st.sampled_from(["good", "bad", "skipped", "unsupported"]), min_size=1, max_size=30), st.data())
def test_search_claims_only_what_it_ran_whatever_the_history(states, data):
    (last_good, first_bad, last_bad, fixed_in), probed = searched(states, data.draw(st.integers(0, len(states) - 1)))
    if first_bad is None:
        assert all(states[i] != "bad" for i in probed)
        return
    for release, state in ((last_good, "good"), (first_bad, "bad"), (last_bad, "bad"), (fixed_in, "good")):
        assert release is None or (release in probed and states[release] == state)
    assert all(states[i] != "good" for i in probed if first_bad < i < last_bad)
    for older, newer in ((last_good, first_bad), (last_bad, fixed_in)):
        if None not in (older, newer):
            assert older < newer and all(states[i] not in ("good", "bad") for i in probed if older < i < newer)


def test_search_does_not_install_every_release_that_lacks_a_feature():
    bounds, probed = searched(["unsupported"] * 30 + ["bad"] * 5, 34)
    assert bounds == [None, 30, 34, None] and len(probed) <= 8


UV = """
import json, os, pathlib, re, signal, sys
from packaging.specifiers import SpecifierSet
words, given = [w for w in sys.argv[1:] if not w.startswith("-")], sys.stdin.read()
options = dict(w.split("=", 1) for w in sys.argv[1:] if w.startswith("--") and "=" in w)
with open(os.environ["UV_LOG"], "a") as log:
    print(json.dumps([*words[:2], options.get("--exclude-newer"), given]), file=log)
trouble = os.environ.get("UV_TROUBLE")
if trouble == "offline":
    sys.exit("error: Failed to fetch")
if words[0] == "python":
    print("[]")
elif words[0] == "venv":
    (pathlib.Path(words[1]) / "bin").mkdir(parents=True)
    (pathlib.Path(words[1]) / "bin" / "python").touch()
elif words[1] == "install" and trouble == "killed":
    os.kill(os.getppid(), signal.SIGKILL)
elif words[1] == "compile":
    extra, wanted = re.match(r"jax(?:\\[(\\w+)\\])?(.*)", given).groups()
    found = list(SpecifierSet(wanted).filter(["0.4.30", "0.6.2", "7.0.0", "7.1.0"]))
    python = options.get("--python-version", "3.%d" % sys.version_info.minor)
    if not found or (found[-1] == "7.1.0" and int(python[2:]) < sys.version_info.minor + 2):
        sys.exit("error: No solution found when resolving dependencies")
    if "--format" not in options:
        print(f"jax=={found[-1]}", *[f"jax-{extra}-plugin==1"] * (extra == ("cuda13" if found[-1] > "7" else "cuda12")))
    elif trouble != "undated":
        print("[[packages]]\\nwheels = [{ upload-time = 2025-06-17T10:00:00Z }]")
"""


@pytest.fixture
def uv_calls(tmp_path, monkeypatch):
    (tmp_path / "uv.py").write_text(UV)
    (tmp_path / "uv").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{tmp_path}/uv.py" "$@"\n')
    (tmp_path / "uv").chmod(0o755)
    for name, value in {"PATH": tmp_path, "UV_LOG": tmp_path / "log", "OPSUITE_CACHE": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))
    return lambda *command: [
        call[2:] for call in map(json.loads, (tmp_path / "log").read_text().splitlines()) if call[:2] == [*command]
    ]


def test_an_environment_is_built_once_with_packages_of_its_time(uv_calls, monkeypatch):
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        (python,) = set(threads.map(python_for, ["0.6.2", "v0.6.2"], ["cpu", "cpu"]))
    assert Path(python).exists() and len(uv_calls("pip", "install")) == 1
    # The other thread asks for the release's date at any time, so this need not be the last call.
    assert ["2025-07-01", "jax==0.6.2\nml_dtypes>=0.5\nscipy"] in uv_calls("pip", "compile")
    monkeypatch.setenv("PATH", "")
    assert python_for("0.6.2", "cpu") == python


def test_an_index_without_dates_gets_bounds_and_a_gpu_gets_its_plugin(uv_calls, monkeypatch):
    monkeypatch.setenv("UV_TROUBLE", "undated")
    assert "cuda" in python_for("0.4.30", "gpu")
    assert "numpy<" in uv_calls("pip", "compile")[-1][1]
    python_for("7.0", "gpu")
    assert [pins.split()[1] for _, pins in uv_calls("pip", "install")] == [
        "jax-cuda12-plugin==1",
        "jax-cuda13-plugin==1",
    ]


def test_a_build_that_is_killed_is_not_taken_for_an_environment(uv_calls):
    code = "from opsuite.releases.environments import python_for; python_for('0.6.2', 'cpu')"
    env = os.environ | {"UV_TROUBLE": "killed"}
    assert subprocess.run([sys.executable, "-c", code], env=env, cwd=Path(__file__).parents[1]).returncode == -9
    home = Path(python_for("0.6.2", "cpu")).parents[2]
    assert len(uv_calls("pip", "install")) == 2 and [path.name for path in home.iterdir()] == ["env-2"]


@pytest.mark.parametrize(
    ("release", "error", "words"),
    [
        ("../x", InputError, "not a version"),
        ("0.4.29", InputError, "too old"),
        ("0.6.9", InputError, "has no jax 0.6.9"),
        ("7.1.0", CannotRun, f"another Python.*uv python install 3.{sys.version_info.minor + 2}"),
    ],
)
def test_a_release_that_cannot_be_had(uv_calls, release, error, words):
    with pytest.raises(error, match=words):
        python_for(release, "cpu")


def test_the_list_of_releases_with_an_index_without_one_and_without_uv(uv_calls, monkeypatch):
    assert index.releases() == [*index.SHIPPED, "7.0.0", "7.1.0"]
    monkeypatch.setenv("UV_TROUBLE", "offline")
    assert index.releases() == [*index.SHIPPED]
    with pytest.raises(CannotRun, match="Failed to fetch"):
        python_for("0.6.2", "cpu")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "uv", None)
    with pytest.raises(CannotRun, match="pip install uv"):
        python_for("0.6.2", "cpu")


# Each "release" is this interpreter, under another version number, with a target that depends on it.
TARGET = """
import os, jax
jax.__version__ = release = os.environ["RELEASE"]

def broadcast_in_dim(x, shape, broadcast_dimensions):
    if release == "0.6.0":
        raise NotImplementedError("not yet")
    if release == "0.7.1":
        raise KeyError("another fault")
    return jax.lax.broadcast_in_dim(x, shape, broadcast_dimensions) + int(release == "0.7.0")
"""
CASE = Case.from_json({"op": "expand", "geometry": {"shape": [2]}})
WRONG = Outcome("wrong", "2 of 2 elements wrong", "wrong values")


def test_bisect_names_stores_and_skips(tmp_path, monkeypatch, capsys):
    def fake_python(release, backend):
        if release == "0.6.2":
            raise CannotRun("no wheel")
        (tmp_path / release).write_text(f'#!/bin/sh\nRELEASE={release} exec "{sys.executable}" "$@"\n')
        (tmp_path / release).chmod(0o755)
        return str(tmp_path / release)

    monkeypatch.setattr(environments, "python_for", fake_python)
    monkeypatch.chdir(tmp_path)
    Path("kernel.py").write_text(TARGET)
    database = Database(".opsuite")
    finding = database.save(
        Finding(id="abc", backend="cpu", target="kernel", case=CASE, outcome=WRONG, known=Known("n"))
    )
    database.add_sighting(finding, sighting("0.7.0"))
    assert main(["bisect", "a", "--releases=0.7.0"]) == 2
    assert "--target" in capsys.readouterr().err
    assert main(["bisect", "a", "--target=kernel.py", "--releases=0.6.2"]) == 3
    assert not database.find("a").releases
    releases = "--releases=0.7.2,0.7.1,0.7.0,0.6.2,0.6.0"
    assert main(["bisect", "a", "--target=kernel.py", releases, "--json=out.json"]) == 0
    stored = database.find("a")
    assert json.loads(Path("out.json").read_text()) == {"id": "abc", **stored.releases.to_json()}
    assert stored.releases.summary == (
        "always failed, back to 0.7.0 (nothing older could be checked); "
        "last bad 0.7.0, fixed in 0.7.2 (0.7.1 not checked)"
    )
    assert stored.releases.ran == {"0.6.0": "unsupported", "0.7.0": "bad", "0.7.1": "skipped", "0.7.2": "good"}
    assert list(stored.releases.skipped) == ["0.6.0", "0.6.2", "0.7.1"]
    assert "fails in another way" in capsys.readouterr().out
    assert stored.known == Known("n", fixed_in="0.7.2")
    sightings = [(s.environment.jax, s.verdict) for s in database.sightings(stored)]
    assert sightings[1:] == [("0.7.0", "wrong"), ("0.7.2", "pass")]


def test_a_narrowed_list_says_what_it_left_out_and_keeps_a_closer_fix():
    result = bisection.Bisection(("0.5.3", "0.6.0", "0.8.0"), Bounds("0.5.3", "0.6.0", "0.6.0", "0.8.0"), ())
    assert result.summary == (
        "last good 0.5.3, first bad 0.6.0; last bad 0.6.0, fixed in 0.8.0 (0.6.1 to 0.7.2 not checked)"
    )
    for recorded, kept in (("0.7.0", "0.7.0"), ("0.6.0", "0.8.0"), ("0.9.0", "0.8.0")):
        finding = Finding(id="abc", backend="cpu", case=CASE, outcome=WRONG, known=Known("n", fixed_in=recorded))
        assert bisection.with_result(finding, result).known.fixed_in == kept
