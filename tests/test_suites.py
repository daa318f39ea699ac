"""`opsuite test`, the suites as modules, and `named_cases`."""

import json
import os
import subprocess
import sys
import unittest
from pathlib import Path
from xml.etree import ElementTree

import pytest

import opsuite
from opsuite import Case, Expand
from opsuite.datasets import DATASETS, Dataset, values

ROOT = str(Path(opsuite.__file__).parents[1])
TARGET = """
import jax.numpy as jnp

DOMAIN = {"dtypes": ["float32"], "contexts": [], "ranks": [0, 1]}

def broadcast_in_dim(x, shape, dimensions):
    kept = [x.shape[dimensions.index(axis)] if axis in dimensions else 1 for axis in range(len(shape))]
    return jnp.broadcast_to(x.reshape(kept), shape) * %s
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "kernel.py").write_text(TARGET % 1)

    def run(*argv, **variables):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("OPSUITE_", "TEST_", "XML_"))}
        env |= {"PYTHONPATH": ROOT, "PYTHONDONTWRITEBYTECODE": "1", **variables}
        return subprocess.run([sys.executable, *argv], cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def suites(python, *argv, **variables):
    return python("-m", "opsuite", "test", "--target", "kernel.py", *argv, **variables)


def names_in(path):
    return [test.get("name") for test in ElementTree.parse(path).iter("testcase")]


@pytest.mark.older_jax
def test_shards_split_a_suite_and_write_xml(python, tmp_path):
    names = []
    for index in "01":
        shard = {"TEST_TOTAL_SHARDS": "2", "TEST_SHARD_INDEX": index, "XML_OUTPUT_FILE": "out.xml"}
        done = python("-m", "opsuite.suites.expand_test", "--target=kernel.py", "-k", "corner", **shard)
        assert done.returncode == 0, done.stderr
        names.append(names_in(tmp_path / "out.xml"))
    assert all(names)
    assert sorted(sum(names, [])) == sorted(f"test_corner_{corner}" for corner in Expand.operator.corners)


def test_tests_run_on_every_worker_and_are_reported_in_order(python, tmp_path):
    (tmp_path / "kernel.py").write_text(TARGET % 1 + "import os\nopen(f'{os.getpid()}.pid', 'w').close()")
    done = suites(python, "expand_test", "-k", "corner", "--workers", "2", XML_OUTPUT_FILE="out.xml")
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("*.pid"))) == 2
    assert names_in(tmp_path / "out.xml") == sorted(f"test_corner_{corner}" for corner in Expand.operator.corners)


def test_a_property_finds_a_fault_that_the_regressions_then_follow(python, tmp_path):
    (tmp_path / "kernel.py").write_text(TARGET % "(2 if len(shape) > 1 else 1)")
    done = suites(python, "ExpandTest.test_property", "--json", "out.json", "--shrink-time", "0")
    (finding,) = json.loads((tmp_path / "out.json").read_text())["findings"]
    assert (done.returncode, finding["verdict"], finding["known"]) == (1, "wrong", False)
    assert f"opsuite replay {finding['id']} --target kernel.py" in done.stderr

    done = suites(python, "regressions_test")
    assert done.returncode == 1 and f"{finding['id']} is still failing" in done.stderr

    (tmp_path / "kernel.py").write_text(TARGET % 1)
    (tmp_path / ".opsuite/findings/torn.json").write_text("{")
    done = suites(python, "RegressionsTest")
    assert done.returncode == 2 and "1 case: 1 pass" in done.stdout and "torn.json" in done.stderr


@pytest.mark.parametrize(
    "argv, status, message",
    [
        (["-k", "Expand", "--dtype", "int8"], 3, "no case was checked"),
        (["--backend", "nosuch"], 3, "there is no nosuch backend"),
        (["NoSuchTest"], 2, "matches no suite"),
        (["--tier", "weekly"], 2, "unknown tier"),
        (["--seed", "soon"], 2, "neither a whole number"),
    ],
)
def test_exit_statuses(python, argv, status, message):
    done = suites(python, *argv)
    assert done.returncode == status and message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_suite_runs_under_pytest(python):
    argv = "-m", "pytest", "--pyargs", "opsuite.suites.expand_test", "-k", "new_axis or permuted"
    done = python(*argv, "-p", "no:cacheprovider", OPSUITE_TARGET="kernel.py")
    assert done.returncode == 0 and "1 passed, 1 skipped" in done.stdout


def cases_by_name(*sources, **options):
    seen = {}

    class Tests(opsuite.TestCase):
        @opsuite.named_cases(*sources, **options)
        def test(self, case):
            seen[self.id().rpartition(".")[2]] = case

    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(Tests).run(result)
    assert result.wasSuccessful()
    return seen, result.skipped


def test_labels_from_a_file_become_plain_distinct_names(tmp_path):
    labels = ['<b a="1">&\x1b[31m', "same", "same", "", "…"]
    cases = [Case(Expand(shape=(size,)), label=label) for size, label in enumerate(labels)]
    (tmp_path / "cases.jsonl").write_text("".join(json.dumps(case.to_json()) + "\n" for case in cases * 2))
    seen, _ = cases_by_name(tmp_path / "cases.jsonl")
    assert set(seen.values()) == set(cases) and len(seen) == len(cases)
    assert all(name.isidentifier() and name.isascii() for name in seen)
    assert seen["test_same"] == cases[1]


def test_a_dataset_gives_the_tier_that_is_asked_for(monkeypatch):
    monkeypatch.delenv("OPSUITE_TIER", raising=False)
    sizes = Dataset("sizes", lambda n: Case(Expand(shape=(n,))), values(n=[1, 2]), nightly=values(n=[3]))
    assert list(cases_by_name(sizes)[0]) == ["test_n_1", "test_n_2"]
    assert len(cases_by_name("dot-corners", sizes)[0]) == len(DATASETS["dot-corners"]) + 2
    monkeypatch.setenv("OPSUITE_TIER", "nightly")
    assert list(cases_by_name(sizes)[0]) == ["test_n_3"]
    seen, skipped = cases_by_name(sizes, tier="pre-checkin")
    assert not seen and len(skipped) == 1


@pytest.mark.parametrize("source", ["no-such-source", [Expand()]])
def test_a_bad_source_is_refused(source):
    with pytest.raises(opsuite.InputError):
        opsuite.named_cases(source)
