"""Cases that are judged by samples and screening. The limits are lowered, so that small cases count as large."""

import contextlib
import dataclasses
import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from core_tools import drawn, matmul, opsuite, write_cases
from jax import lax
from judging import Here

from opsuite.cases import limits
from opsuite.cases.case import Case
from opsuite.datasets import DATASETS
from opsuite.device import resident
from opsuite.device.resident import Resident
from opsuite.device.server import Server
from opsuite.ops import BUILT_IN
from opsuite.ops.attention.geometry import Attention
from opsuite.ops.expand.geometry import Expand
from opsuite.oracle import arrays, sample
from opsuite.oracle.fills import Fills
from opsuite.oracle.sampled import SampledFills
from opsuite.oracle.screening import screened
from opsuite.program.dtypes import DTYPES
from opsuite.program.promises import Device
from opsuite.program.step import Unsampled
from opsuite.protocol import settings
from opsuite.protocol.requests import Check
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import WRONG, Outcome
from opsuite.strategies.bounds import Bounds

GEMM = matmul(300, 1024, 200, "bf16")
ATTENTION = Case(Attention(queries=96, keys=96, key_heads=2, group=2, head_dim=32, causal=True), "bf16")


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    for module in (limits, settings):
        monkeypatch.setattr(module, "FULL_ELEMENTS", 5000)
    monkeypatch.setattr(sample, "_ELEMENTS", 256)


@pytest.fixture
def read_by_compiled_code(monkeypatch):
    """As on an accelerator."""
    monkeypatch.setattr(resident, "COPIED_BYTES", 0)
    monkeypatch.setattr(resident, "_shares_memory", lambda array: False)


def graph(shape, dtype, kind, **attributes):
    inputs = [{"name": "x0", "shape": shape, "dtype": dtype}]
    steps = [{"kind": kind, "of": ["x0"], **attributes}]
    return Case.from_json({"op": "graph", "geometry": {"inputs": inputs, "steps": steps, "results": ["t0"]}})


def spoilt(function, spoil):
    return lambda *arguments, **options: spoil(function(*arguments, **options))


def sampled_cases(count):
    for case in drawn(count, Bounds(max_elements=2000, max_work=20000), ops=list(BUILT_IN)):
        with contextlib.suppress(Unsampled):
            yield case, SampledFills.chosen(case, Device("gpu"))


def test_the_large_operations_can_be_sampled_at_their_own_sizes():
    for case in DATASETS["large-operations"]:
        assert isinstance(SampledFills.chosen(case, Device("gpu")), SampledFills), case.label


def test_a_sample_has_the_values_of_the_full_reference():
    operators = set()
    for case, fills in sampled_cases(250):
        full = Fills.of(case, Device("gpu"))
        for fill, _ in zip(fills, range(3)):
            results = full.evaluate(fill.recipes, fill.arrays, full.device).results
            for part, whole, places in zip(fill.evaluation.results, results, fills.places):
                promised = (whole.radius.flat[places] < 1) & (part.radius < 1)
                np.testing.assert_allclose(part.value[promised], whole.value.flat[places][promised], 1e-6, 1e-9)
            operators.add(case.op)
    assert operators >= {"attention", "conv", "dot", "expand", "gemm", "graph", "pool", "ragged_dot", "scaled_dot"}


def test_screening_clears_a_right_result_and_names_any_wrong_element():
    random = np.random.default_rng(0)
    operators = set()
    for case, fills in sampled_cases(450):
        fill = next(iter(fills), None)
        if not fill or fill.evaluation.results[0].doubtful or case.op == "attention":
            continue
        exact = Fills.of(case, Device("gpu")).evaluate(fill.recipes, fill.arrays, fills.device).results[0]
        result = np.array(exact.value, order="C").astype(DTYPES[exact.dtype].numpy)
        if exact.doubtful or not (screening := screened(fills, fill, 0, Resident.of(result))):
            continue
        assert screening.suspect is None, case
        place = random.integers(result.size)
        result.flat[place] = 1 if result.flat[place] != 1 else 0
        assert screened(fills, fill, 0, Resident.of(result)).suspect == place, case
        operators.add(case.op)
    assert operators >= {"conv", "dot", "expand", "gemm", "graph", "pool", "ragged_dot", "scaled_dot"}


@pytest.mark.parametrize("case", [GEMM, ATTENTION, graph([600, 500], "bf16", "tanh")], ids=lambda case: case.op)
def test_a_right_result_that_was_screened_is_a_full_pass(case):
    assert Here().judge(case) == Outcome("pass")


def test_a_pass_that_was_only_sampled_says_so():
    outcome = Here().judge(graph([100, 600], "f32", "cumulative", axis=1))
    assert outcome == Outcome("pass", weak=True, sampled=True)


def test_one_wrong_element_is_found_and_reproduced(tmp_path, read_by_compiled_code):
    here = Here(dot_general=spoilt(lax.dot_general, lambda y: y.at[77, 141].add(1)))
    outcome = here.judge(GEMM)
    assert [element.index for element in outcome.mismatch.elements] == [(77, 141)]
    assert "sampled elements" in outcome.summary
    assert Outcome.from_json(json.loads(json.dumps(outcome.to_json()))) == outcome
    assert here.judge(GEMM, data=outcome.data).mismatch == outcome.mismatch
    targets = (
        "import jax, types",
        "def dot_general(*arguments):\n    return jax.lax.dot_general(*arguments).at[77, 141].add(off)",
        "target = types.SimpleNamespace(dot_general=dot_general)",
        f"script = {here.script(GEMM, outcome)!r}",
        "off = 0\nexec(script)\nprint('cured')\noff = 1\nexec(script)",
    )
    run = subprocess.run([sys.executable, "-c", "\n".join(targets)], capture_output=True, text=True)
    assert run.stdout == "cured\n" and WRONG in run.stderr


def test_a_wrong_last_tile_is_found():
    def dot_general(a, b, numbers):
        return lax.dot_general(a, b, numbers).at[256:, 128:].set(a[256:, :-64] @ b[:-64, 128:])

    wrong = Here(dot_general=dot_general).judge(GEMM).mismatch
    assert all(element.index[0] >= 256 and element.index[1] >= 128 for element in wrong.elements)


def test_a_narrow_accumulator_is_found():
    def dot_general(a, b, numbers):
        def add(total, term):
            return lax.reduce_precision(total + jnp.outer(*term), 8, 7), None

        terms = a.T.astype(jnp.float32), b.astype(jnp.float32)
        return lax.scan(add, jnp.zeros((len(a), b.shape[1]), jnp.float32), terms)[0].astype(a.dtype)

    outcome = Here(dot_general=dot_general).judge(matmul(40, 1024, 40, "bf16"))
    assert outcome.verdict == "wrong" and outcome.mismatch.sampled and not outcome.mismatch.in_range


def test_an_index_that_wraps_is_found_by_the_sample_alone(monkeypatch):
    """A maximum has no checksum, and only the elements just past the limit are wrong."""
    monkeypatch.setattr(sample, "LIMITS", (1 << 15,))
    case = Case.from_json({"op": "pool", "geometry": {"reducer": "max", "windows": [{"size": 50000, "kernel": 2}]}})

    def wrapped(y):
        return y.at[1 << 15 : (1 << 15) + 4].set(y[:4])

    outcome = Here(reduce_window=spoilt(lax.reduce_window, wrapped)).judge(case)
    assert outcome.mismatch.elements[0].index == (1 << 15,)


def test_the_sample_of_a_real_size_holds_the_limits_of_32_bits():
    case = Case(Expand.of((70001,), (70001, 70001), (1,)), "int8")
    (places,) = SampledFills.chosen(case, Device()).places
    assert {0, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 70001**2 - 1} <= set(places.tolist())


def test_one_wrong_element_of_attention_is_found():
    attention = spoilt(jax.nn.dot_product_attention, lambda y: y.at[0, 53, 1, 21].add(0.125))
    wrong = Here(dot_product_attention=attention).judge(ATTENTION).mismatch
    assert [element.index for element in wrong.elements] == [(0, 53, 1, 21)]


@pytest.mark.parametrize(("shape", "axes"), [([1_100_000], [0]), ([1100, 2, 1000], [0, 2])])
def test_a_sum_of_values_that_repeat_counts_each_as_often_as_it_occurs(shape, axes):
    fills = SampledFills.chosen(graph(shape, "int32", "reduce", axes=axes), Device())
    fill = next(iter(fills))
    assert fills.sampler(fill.arrays).program.inputs["x0_0"].type.size == arrays.REPEAT
    whole = fill.recipes["x0"].array(fills.program.inputs["x0"])
    assert fill.evaluation.results[0].value.tolist() == np.ravel(whole.sum(tuple(axes))).tolist()


def test_data_that_the_device_made_wrongly_is_no_finding(monkeypatch):
    right = resident._repeated
    monkeypatch.setattr(resident, "_PROBES", 0)
    monkeypatch.setattr(resident, "_repeated", lambda table, shape: right(table, shape).at[299, :1000].add(1))
    outcome = Here().judge(GEMM)
    assert outcome.verdict == "skipped" and "cannot make or read its data" in outcome.summary


def test_a_result_that_the_device_read_wrongly_is_no_finding(monkeypatch, read_by_compiled_code):
    monkeypatch.setattr(resident, "_taken", lambda array, places: array.ravel()[places % (1 << 15)])
    outcome = Here().judge(Case(Expand.of((301,), (200, 301), (1,))))
    assert outcome.verdict == "skipped" and "cannot make or read its data" in outcome.summary


def test_what_does_not_fit_or_cannot_be_sampled_is_skipped_with_the_reason():
    assert "needs 25.8 GB" in Here(settings=Settings(max_memory=8)).judge(matmul(1 << 16, 1 << 16, 1 << 14)).summary
    assert "--max-work" in Here().judge(matmul(1 << 16, 1 << 16, 1 << 16)).summary
    sort = graph([6000], "f32", "sort", axis=0)
    assert "sort is not judged by samples" in Here().judge(sort).summary
    assert Here(settings=Settings(max_elements=6000)).judge(sort).passed


def test_a_large_case_says_how_far_it_is():
    stages = []
    Server(Settings(), stages.append).answer(Check(dataclasses.replace(GEMM, dtype="float32")))
    running = [stage for stage in stages if stage.name == "running"]
    assert [stage.doing for stage in running] == [f"a large case at fill {n} of 4" for n in (1, 2, 3, 4)]
    assert all(stage.seconds_left > 0 for stage in running[1:])


def test_a_run_of_sampled_passes_says_so_and_exits_3(tmp_path):
    padded = {"kind": "pad", "of": ["x0", "x1"], "config": [[1 << 25, 1, 0]]}
    inputs = [{"name": "x0", "shape": [1 << 21], "dtype": "int8"}, {"name": "x1", "dtype": "int8"}]
    case = Case.from_json({"op": "graph", "geometry": {"inputs": inputs, "steps": [padded], "results": ["t0"]}})
    status, output = opsuite("run", write_cases(tmp_path / "cases.jsonl", case), cwd=tmp_path)
    assert status == 3 and "only a sample was judged" in output
