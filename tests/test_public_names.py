"""What is public is what `docs/python.md` says."""

import dataclasses
import importlib
import re
import typing

import pytest
from core_tools import ROOT

import opsuite
from opsuite.strategies.bounds import Bounds
from opsuite.testing import running

MANUAL = (ROOT / "docs/python.md").read_text()
ROWS = re.findall(r"^\| `(opsuite[.\w]*)` \|(.*)", MANUAL, re.MULTILINE)
LISTED = {module: sorted(re.findall(r"`(\w+)`", names)) for module, names in ROWS}


@pytest.mark.parametrize("name", ["opsuite", "opsuite.strategies", "opsuite.datasets"])
def test_a_module_exports_what_the_manual_lists(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == LISTED[name]
    assert all(hasattr(module, each) for each in module.__all__)


def test_no_other_name_is_loaded_on_demand():
    assert {name for names in opsuite._MODULES.values() for name in names} <= set(LISTED["opsuite"])
    assert not hasattr(opsuite, "Graph")


def test_the_manual_lists_the_suites():
    assert sorted(running.shipped()) == LISTED["opsuite.suites"]


def test_the_manual_names_every_field_and_every_kind():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", MANUAL))))
    for record in filter(dataclasses.is_dataclass, [Bounds, *(getattr(opsuite, name) for name in opsuite.__all__)]):
        assert {field.name for field in dataclasses.fields(record)} <= words, record
    for record in (opsuite.Neighbour, opsuite.Transform):
        assert set(typing.get_args(typing.get_type_hints(record)["kind"])) <= words, record
