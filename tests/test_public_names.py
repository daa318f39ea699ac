"""What is public is what `docs/python.md` says."""

import dataclasses
import importlib
import re

import pytest
from core_tools import ROOT

import opsuite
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


def test_the_manual_names_every_field_of_a_context_and_a_domain():
    words = set(re.findall(r"`(\w+)`", MANUAL))
    for record in (opsuite.Context, opsuite.Domain):
        assert {field.name for field in dataclasses.fields(record)} - {"signature"} <= words, record
