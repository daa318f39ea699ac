"""The example kernels, and a kernel with a narrow domain."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import pytest

import opsuite
from opsuite import Case, Context, Domain, Dot, Transform, check
from opsuite.datasets import DATASETS
from opsuite.search.candidates import Drawing
from opsuite.search.stream import stream
from opsuite.testing import checkers

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def own_database(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSUITE_DB", str(tmp_path / "db"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    checkers.close()


def matmul(m, k, n, dtype="float32", **fields):
    return Case(Dot(lhs_free=(m,), contracting=(k,), rhs_free=(n,)), dtype, **fields)


@pytest.mark.older_jax
def test_the_pallas_matmul_passes():
    corners = [case for case in DATASETS["dot-corners"] if case.label.endswith(("not_leading", "zero", "tile"))]
    mapped = Context(transforms=(Transform("vmap", size=2),))
    for case in [*corners, matmul(33, 70, 5, "bfloat16", result_dtype="float32", context=mapped)]:
        check(case, target=EXAMPLES / "pallas_matmul.py", in_process=True)
    assert checkers.totals()["verdicts"] == {"pass": 4}


def test_the_im2col_convolution_passes_every_corner_and_a_gradient():
    corners = list(DATASETS["conv-corners"])
    gradient = Case(corners[4].geometry, context=Context(transforms=(Transform("grad"),)))
    for case in [*corners, gradient]:
        check(case, target=EXAMPLES / "im2col_conv.py", in_process=True)
    assert checkers.totals()["verdicts"] == {"pass": len(corners) + 1}


def test_the_ragged_matmul_is_found_and_shrunk(monkeypatch):
    options = {"target": EXAMPLES / "ragged_matmul.py", "in_process": True, "shrink_time": 600}
    check(matmul(5, 64, 3), **options)
    # What follows shrinking takes most of the time, and has tests of its own.
    monkeypatch.setattr("opsuite.triage.examination.investigate", lambda finding, *_: finding)
    monkeypatch.setattr("opsuite.triage.examination.Examination.blamed", lambda _, finding: finding)
    monkeypatch.setattr("opsuite.triage.examination.Examination.reported", lambda _, finding: finding)
    with pytest.raises(opsuite.Fault) as raised:
        check(matmul(2, 35, 3), domain=Domain(dtypes=["f32"], contexts=[], where={"matmul": True}), **options)
    assert raised.value.case == matmul(1, 33, 1)


def test_the_example_test_file_passes():
    env = os.environ | {"PYTHONPATH": str(EXAMPLES.parent)}
    command = [sys.executable, EXAMPLES / "matmul_test.py", "MatmulTest.test_projection_7_tokens"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "[       OK ]" in done.stderr


class Aligned:
    """Takes only bf16 matrices in multiples of 128, and has no gradient."""

    DOMAIN = Domain(dtypes=["bf16"], ranks=[2], multiple=128, contexts=["constants"], where={"matmul": True})

    def __init__(self, combine):
        self._combine = combine

    def dot_general(self, a, b, dimension_numbers):
        assert a.dtype == b.dtype == jnp.bfloat16 and not any(size % 128 for size in a.shape + b.shape)
        total = 0
        for k in range(0, a.shape[1], 128):
            block = jnp.matmul(a[:, k : k + 128], b[k : k + 128], preferred_element_type=jnp.float32)
            total = self._combine(total, block)
        return total.astype(a.dtype)


def test_cases_drawn_for_a_narrow_kernel_are_checked():
    checker = checkers.checker_for(Aligned(jnp.add), in_process=True)
    domain = checker.pool.domain
    session = stream(Drawing(domain, 0))
    assert sum(checker.run(case).passed for case in itertools.islice(session, 20)) >= 19


def test_a_fault_in_its_k_loop_shrinks_inside_the_domain():
    forgetful = Aligned(lambda total, block: block)
    with pytest.raises(opsuite.Fault) as raised:
        check(matmul(256, 512, 384, "bf16"), target=forgetful, in_process=True, shrink_time=600)
    assert raised.value.case == matmul(128, 256, 128, "bf16")
