import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from format_tools import SAMPLES, SHARED, read, read_file, sources

from opsuite.cli import selection, source_options
from opsuite.datasets import DATASETS
from opsuite.errors import InputError
from opsuite.formats import text
from opsuite.options import complete

ROOT = Path(__file__).parents[1]
PUBLIC = SHARED / "data"
FILES = "ck.csv", "miopen.log", "benchdnn/shapes", "pypto.csv", "pypto.json"
CK = (SAMPLES / "ck.csv").read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", FILES)
def test_windows_files_read_like_clean_ones(tmp_path, name, encoding):
    (tmp_path / "saved").write_text((SAMPLES / name).read_text(), encoding, newline="\r\n")
    assert read_file(tmp_path / "saved")[0] == read_file(SAMPLES / name)[0] != []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\3\4\0\0", "is binary"),
        (b"hello", "cannot tell the format"),
        (b"NDim,Groups,BatchSize,OutChannels,InChannels,KernelH", "has no cases: nothing in it"),
        (b"MIOpenDriver pool -n 1", "has no cases: MIOpenDriver pool"),
    ],
)
def test_files_without_cases_say_why(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(sources(tmp_path / "file"))


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(text, "MAX_CHARACTERS", 200)
    with pytest.raises(InputError, match="limit of 200 characters"):
        text.read_text(SAMPLES / "ck.csv")
    assert len(list(text.read_lines(SAMPLES / "ck.csv"))) == 5


def test_json_cases_round_trip(tmp_path):
    cases = list(sources(SAMPLES))
    again, _ = read(tmp_path, "\n\n".join(json.dumps(case.to_json()) for case in cases))
    assert [(case, case.label) for case in again] == [(case, case.label) for case in cases]
    assert {case.op for case in cases} == {"conv", "dot", "tiled_expand"}


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"op": "dot",', "cases:2: not one JSON case a line"), ('{"op": "dot", "seed": "1"}', "cases:2: seed must be")],
)
def test_a_bad_json_case_is_placed(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, '{"op": "dot"}\n' + line)


def test_duplicates_run_once_and_everything_is_counted():
    found = sources(SAMPLES / "pypto.csv", SAMPLES / "pypto.json")
    assert len(list(found)) == len(list(found)) == 2
    assert found.summary()[0] == "3 cases read: 2 distinct, 1 duplicate"
    assert any(line.startswith("1 left out: the operation Add") for line in found.summary())
    assert found.to_json()["left_out"] == {"the operation Add; only Expand is read": 1}


def test_a_warning_stops_only_a_strict_read(tmp_path):
    (tmp_path / "file").write_text(CK + "2,1\n")
    warnings = []
    assert len(list(sources(tmp_path / "file", warn=warnings.append))) == 3
    assert warnings == [f"{tmp_path / 'file'}:6: the row has 2 cells and needs 19"]
    with pytest.raises(InputError, match="file:6: the row has 2 cells"):
        list(sources(tmp_path / "file", strict=True))


def test_a_bare_name_is_looked_for_in_test_data_up_the_tree(tmp_path, monkeypatch):
    for folder, content in (("a/b", "# Nothing yet\n"), ("a", CK), (".", "\n".join(CK.splitlines()[:3]))):
        (tmp_path / folder / "test_data").mkdir(parents=True)
        (tmp_path / folder / "test_data" / "set.csv").write_text(content)
    monkeypatch.chdir(tmp_path / "a" / "b")
    warnings = []
    assert len(list(sources("set.csv", warn=warnings.append))) == 3
    assert len(warnings) == 1 and "no cases here" in warnings[0]
    with pytest.raises(InputError) as miss:
        list(sources("other.csv"))
    assert str(tmp_path / "a" / "test_data" / "other.csv") in str(miss.value)


def test_a_dataset_by_its_name_and_tier():
    name, dataset = next((n, d) for n, d in DATASETS.items() if 0 < d.size(["quick"]) < d.size())
    found = sources(name, tiers=("quick",))
    assert set(found) == set(dataset.cases(["quick"]))
    assert found.to_json()["left_out"]["not in the tier quick"] >= dataset.size() - dataset.size(["quick"])
    with pytest.raises(InputError, match=f"Did you mean the dataset {name}"):
        list(sources(name + "x"))


def test_a_folder_names_the_files_that_it_passes_over(tmp_path):
    shutil.copy(SAMPLES / "ck.csv", tmp_path)
    (tmp_path / "README").write_text("Our shapes.")
    found = sources(tmp_path)
    assert len(list(found)) == 3 and "README" in found.summary()[1]


@pytest.mark.parametrize("content", [b"", b"\x7fELF\0", b"hello", b"MIOpenDriver pool -n 1"])
def test_a_file_without_cases_ends_no_run_over_many(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    for names in itertools.permutations([tmp_path / "file", SAMPLES / "ck.csv"]):
        found = sources(*names, warn=print)
        assert len(list(found)) == 3 and found.to_json()["left_out"]["a source without cases"] == 1
    with pytest.raises(InputError, match="None of the 2 sources has any"):
        list(sources(tmp_path / "file", tmp_path / "file", warn=print))


def test_a_misspelt_name_ends_a_run_over_many(tmp_path):
    with pytest.raises(InputError, match="no dataset and no file"):
        list(sources(SAMPLES / "ck.csv", tmp_path / "absent"))


def test_the_summary_is_short_and_the_json_is_whole(tmp_path):
    lines = [f"rocblas-bench -f other{i}\nMIOpenDriver conv -F 1 --novel{i} 1\n" for i in range(30)]
    (tmp_path / "log").write_text("".join(lines))
    found = sources(tmp_path / "log")
    assert len(list(found)) == 1
    _, functions, *others, rest, caveat = found.summary()
    assert functions.startswith("30 left out") and "1 other7, and 22 more kinds" in functions and len(others) == 11
    assert rest.startswith("19 simplified for 19 other reasons") and "not the program" in caveat
    counts = found.to_json()
    assert (len(counts["left_out"]), len(counts["simplified"]), counts["caveats"]) == (30, 30, [caveat])
    assert any(reason.startswith("other29: ") for reason in counts["left_out"])


def test_what_a_table_holds_besides_its_cases_is_counted(tmp_path):
    header, *rows = (line for line in CK.splitlines() if not line.startswith("# "))
    (tmp_path / "file").write_text("\n".join(["Our shapes", f"{header},DataType", *rows]))
    found = sources(tmp_path / "file")
    assert len(list(found)) == 3
    assert found.to_json()["passed_over"] == {"a row above the header": 1, "DataType: a column that is not read": 1}


def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=(CK,), daemon=True).start()
    assert len(list(sources(tmp_path / "pipe"))) == 3


def test_the_command_line_options():
    parser = argparse.ArgumentParser()
    source_options.add_arguments(parser)
    parser.set_defaults(dtype=["float16"], max_elements=500, max_work=None)
    args = parser.parse_args(["--layout", "ngchw", "--direction", "bwd_data", "--scale-down"])
    found = selection.sources_from(args, complete(args), [str(SAMPLES / "ck.csv")])
    cases = list(found)
    assert {(c.dtype, c.geometry.layout, c.context.transforms[0].operands) for c in cases} == {("float16", None, (0,))}
    assert ["scaled down" in case.label for case in cases] == [True, True, False]
    assert found.summary()[1] == "2 scaled down to fit the size limits"


def test_reading_imports_neither_jax_nor_hypothesis():
    script = (
        "import sys; from opsuite.formats.sources import *; "
        "assert list(Sources(sys.argv[1:], ReadOptions(), print)); "
        "assert not {'jax', 'hypothesis'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, SAMPLES], cwd=ROOT, check=True)


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the vendors' own files")
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("ck_csv/conv_test_set_2d_dataset.head.csv", 51),
        ("ck_csv/conv_test_set_3d_dataset.head.csv", 55),
        ("miopen/Shufflenet_v2_FP16_BS128.txt", 47),
        ("miopen/readme_short_flags.txt", 6),
        ("benchdnn/conv/harness_conv_deepbench", 868),
        ("benchdnn/conv/test_conv_smoke", 252),
        ("benchdnn/conv/shapes_3d", 21),
        ("benchdnn/matmul/shapes_2d_ci", 17),
        ("benchdnn/matmul/shapes_multidim", 5),
    ],
)
def test_the_vendors_own_files(name, count):
    found = sources(PUBLIC / name)
    assert len(list(found)) + found.duplicates == count
