"""Helpers for the tests of the core."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.history import Sighting
from opsuite.ops.dot.geometry import Dot
from opsuite.program.choices import Choices
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.promises import Device
from opsuite.results.environment import Environment
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case

ROOT = Path(__file__).parents[1]
CORE = ("conv", "dot", "expand")


def drawn(count, bounds=None, **domain):
    domain = Domain(**{"ops": CORE, **domain})
    cases = (draw_case(Choices.seeded("tests", i), domain, bounds or Bounds()) for i in range(count))
    return [case for case in cases if case]


def matmul(m, k, n, *dtypes, **fields):
    return Case(Dot(lhs_free=(m,), contracting=(k,), rhs_free=(n,)), *dtypes, **fields)


def environment(jax="0.12.1", **more):
    return Environment(backend="cpu", versions={"jax": jax}, **more)


def sighting(jax="0.12.1", count=1):
    return Sighting(environment=environment(jax), verdict="wrong", count=count)


def write_target(folder, body, name="kernel", top=""):
    """A target whose `body` sees the operands `a` and `b`, the right result `y` and the summed length `k`."""
    path = Path(folder) / f"{name}.py"
    path.write_text(
        "import math, os, signal, sys, time\nimport jax, jax.numpy as jnp\nfrom jax import lax\n"
        f"{textwrap.dedent(top)}\n"
        "def dot_general(a, b, dimension_numbers, **options):\n"
        "    y = lax.dot_general(a, b, dimension_numbers, **options)\n"
        "    k = math.prod(a.shape[axis] for axis in dimension_numbers[0][0])\n"
        f"{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        "    return y\n"
    )
    return str(path)


def write_cases(path, *cases):
    Path(path).write_text("".join(json.dumps(case.to_json()) + "\n" for case in cases))
    return str(path)


def start(*arguments, cwd, env=None):
    return subprocess.Popen(
        [sys.executable, "-m", "opsuite", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT), "OPSUITE_WORKERS": "1", **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def opsuite(*arguments, cwd, env=None):
    """The exit status and the output of one command, which never holds a traceback."""
    process = start(*arguments, cwd=cwd, env=env)
    output = process.communicate(timeout=300)[0]
    assert "Traceback" not in output, output
    return process.returncode, output


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def unrounded(node, *operands):
    """What a node's step gives on widened arrays, with no regard to rounding."""
    if hasattr(node.step, "evaluate"):
        return node.step.evaluate(*operands)
    values = {x: Enclosure(np.asarray(array), x.type.dtype) for x, array in zip(node.operands, operands)}
    Evaluation(Device()).extend([node], values)
    return values[node].value
