"""No output destroys an input, another output, or its own earlier text."""

import errno
import json
import os
import stat
import threading
from pathlib import Path

import pytest
from core_tools import matmul, write_cases

from opsuite.cli.main import main
from opsuite.cli.record import Record
from opsuite.database.files import write_output
from opsuite.database.outputs import check_outputs
from opsuite.options import SharedOptions
from opsuite.protocol.requests import RunScript
from opsuite.protocol.settings import Settings
from opsuite.workers import scripts


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    for folder in ("shapes/deep", "test_data", ".opsuite/findings"):
        Path(folder).mkdir(parents=True)
    for name in ("a.jsonl", "shapes/deep/b.jsonl", "test_data/c.jsonl"):
        write_cases(name, matmul(1, 2, 3))
    texts = {"k.py": "import helper", "helper.py": "x = 1", "x.toml": "# mine", ".opsuite/findings/f.json": "{}"}
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("soft").symlink_to("a.jsonl")
    Path("dangling").symlink_to("new")
    Path("hard").hardlink_to("shapes/deep/b.jsonl")


@pytest.mark.parametrize(
    "command",
    [
        "run a.jsonl --json ./shapes/../a.jsonl",
        "run a.jsonl --record soft",
        "run soft --record a.jsonl",
        "run shapes --json shapes/deep/b.jsonl",
        "run shapes --json hard",
        "run c.jsonl --json test_data/c.jsonl",
        "run --whole k.py --record helper.py",
        "run --baseline a.jsonl --record a.jsonl",
        "run a.jsonl --json new --record dangling",
        "fuzz --around a.jsonl --json a.jsonl",
        "fuzz --target k.py --json k.py",
        "fuzz --target k --json helper.py",
        "fuzz --xfail x.toml --record x.toml",
        "conform --write-xfail x.toml --junit x.toml",
        "conform --target k.py --write-xfail k.py",
        "conform --junit new --markdown new",
        "run a.jsonl --json helper.py",
        "report --out k.py",
        "conform --markdown k.py",
        "findings --json .opsuite/findings/f.json",
        "report --out .opsuite/runs",
        "export shapes --format iree --out shapes",
    ],
)
def test_an_output_that_is_an_input_or_another_output_is_refused(command, capsys):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    words = command.split()
    assert main(words) == 2 and f"{words[-2]} {words[-1]}: it " in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_variable_is_checked_too(monkeypatch):
    monkeypatch.setenv("OPSUITE_JSON", "a.jsonl")
    assert main(["run", "a.jsonl"]) == 2 and "dot" in Path("a.jsonl").read_text()


def test_what_destroys_nothing_is_allowed():
    Path("shapes/result.json").write_text(json.dumps({"cases": 1, "findings": []}, indent=1))
    files = {"--json": "shapes/result.json", "--write-xfail": "x.toml", "--junit": os.devnull, "--record": os.devnull}
    assert check_outputs(SharedOptions(xfail="x.toml"), files | {"--out": ".opsuite/page.html"}, ["shapes"]) is None


@pytest.mark.parametrize(("name", "other"), [("soft", "a.jsonl"), ("hard", "shapes/deep/b.jsonl")])
def test_a_file_keeps_its_mode_and_links_and_outlives_a_full_disk(monkeypatch, name, other):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path(name).chmod(0o640)
    write_output(name, "short")
    names = set(Path().rglob("*"))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"cannot write to {name}: No space"):
        write_output(name, "a much longer text")
    assert Path(name).read_text() == Path(other).read_text() == "short" and set(Path().rglob("*")) == names
    assert stat.S_IMODE(Path(other).stat().st_mode) == 0o640


def test_a_pipe_stays_a_pipe():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_output("pipe", "one ")
    record = Record("pipe", print)
    record.add("two\n"), record.close()
    assert os.read(reader, 100) == b"one two\n" and Path("pipe").is_fifo()
    os.close(reader)


def test_an_earlier_record_stays_until_there_is_a_verdict():
    Record("x.toml", print).close()
    assert Path("x.toml").read_text() == "# mine"
    record = Record("x.toml", print)
    record.add("1\n"), record.add("2\n")
    assert Path("x.toml").read_text() == "1\n2\n"
    record.close()


def test_a_script_gets_no_more_memory_than_a_worker():
    source = "import time\nheld = b'x' * 200_000_000\ntime.sleep(100)"
    assert scripts.run(RunScript(source, 60), Settings(max_memory=0.1), threading.Event()).status == -9
