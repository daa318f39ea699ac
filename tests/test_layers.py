"""Imports point one way, and the light commands stay light."""

import ast
import graphlib
import subprocess
import sys

import pytest
from core_tools import ROOT

LAYERS = [
    "errors",
    "exits",
    "internals",
    "compilers",
    "program",
    "steps",
    "ops",
    "cases",
    "options",
    "oracle",
    "importer",
    "datasets",
    "formats",
    "strategies",
    "results",
    "differences",
    "inspection",
    "protocol",
    "subjects",
    "device",
    "workers",
    "export",
    "database",
    "search",
    "expected",
    "triage",
    "releases",
    "engine",
    "sources",
    "report",
    "testing",
    "suites",
    "cli",
]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    paths = [*(ROOT / "opsuite" / layer).rglob("*.py"), *(ROOT / "opsuite").glob(f"{layer}.py")]
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            names = [node.module] if isinstance(node, ast.ImportFrom) else []
            names += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for top, *rest in (name.split(".") for name in names):
                assert top != "opsuite" or not rest or rest[0] in LAYERS[: LAYERS.index(layer) + 1], (path, rest)
                assert top != "jax" or layer not in ("program", "steps", "ops", "cases", "oracle"), path


def test_no_module_imports_itself_by_way_of_others():
    # The records of `program` name each other in annotations.
    paths = [p for p in (ROOT / "opsuite").rglob("[a-z]*.py") if p.parent.name != "program" and p.name != "repro.py"]
    imports = {}
    for path in paths:
        nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        named = {
            name for node in nodes for alias in node.names for name in (node.module, f"{node.module}.{alias.name}")
        }
        imports[".".join(path.relative_to(ROOT).with_suffix("").parts)] = named
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > len(paths)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from opsuite.cli.main import main; main(['list', 'conv-corners'])", ("jax", "hypothesis")),
        ("import opsuite.cli.search, opsuite.strategies", ("jax",)),
        ("import opsuite.device.supervisor", ("hypothesis", "yaml", "packaging", "cloudpickle")),
    ],
)
def test_what_is_not_imported(code, unwanted):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({unwanted!r})); {code}"
    result = subprocess.run([sys.executable, "-c", blocked], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
