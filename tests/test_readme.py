"""The README shows what the commands print."""

import json
import re
import shlex

import pytest
from core_tools import ROOT

from opsuite import Case, Pool, Window
from opsuite.cli.main import main

BLOCKS = re.findall(r"```console\n\$ opsuite (.*?)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
BACKEND, KERNEL, MODEL = BLOCKS


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)

    def run(*words):
        assert main([*words, "--db", str(tmp_path / "db"), "--workers", "1"]) == 1
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(("command", "shown"), [KERNEL, MODEL], ids=["kernel", "model"])
def test_a_command_prints_the_lines_that_are_shown(printed, command, shown):
    pattern = "(.*\n)+".join(map(re.escape, shown.split("...\n")))
    output = printed(*shlex.split(command), "--shrink-time", "600")
    assert re.fullmatch(pattern, output), output


def test_the_broken_backend_fails_on_the_case_that_is_shown(printed, tmp_path):
    """Shrinking to this case would take long."""
    case = Case(Pool(windows=(Window(size=1, kernel=2, low=1),), reducer="max"))
    (tmp_path / "case.jsonl").write_text(json.dumps(case.to_json()))
    output = printed(
        "run", str(tmp_path / "case.jsonl"), "--target", "examples/broken_backend.py", "--shrink-time", "0"
    )
    lines = re.findall(r"  (?:Case|Symptom) .*", BACKEND[1])
    assert len(lines) == 2 and set(lines) <= set(output.splitlines()), output
