"""Serving kernels: any reference, `prepare`, poison, the TPU interpreter and example arguments."""

import functools
import re
import textwrap

import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from core_tools import ROOT
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu
from judging import Here

import opsuite
from opsuite import Case, Domain, InputError
from opsuite.device.server import Server
from opsuite.engine.counts import Counts
from opsuite.oracle.pinned import Pinned, PinnedRows
from opsuite.program.enclosure import Enclosure
from opsuite.protocol.requests import Check, Describe, WriteScript
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target, code_of
from opsuite.report import summary as text
from opsuite.results.outcome import WRONG, Outcome
from opsuite.search.openers import openers
from opsuite.workers.example_sizes import ExampleSizes

LENGTHS = {"x": "b s", "n": {"shape": "b", "lengths": "s"}}


def case_of(dtype="float32", gradient=None, options=None, **sizes):
    geometry = {"sizes": sizes, "options": options or {}, "gradient": gradient}
    return Case.from_json({"op": "kernel", "dtype": dtype, "geometry": geometry})


def outcome_of(kernel, reference, args, case, **names):
    return Here(kernel=kernel, reference=reference, ARGS=args, **names).judge(case)


def run_script(file, case, outcome):
    exec(file.script(case, outcome), {"target": type("Target", (), dict(file.subject.members))})


def live(x, n):
    return jnp.arange(x.shape[1]) < n[:, None]


def masked_sum(x, n):
    return jnp.where(live(x, n), x, 0).sum(1)


def multiplying(x, n):
    return (x * jnp.clip(n[:, None] - jnp.arange(x.shape[1]), 0, 1)).sum(1)


def looping(x, n):
    return jnp.stack([row[:length].sum() for row, length in zip(x, n)])


def eager(x, n):
    return jnp.stack([x[i, : int(jnp.abs(n)[i])].sum() for i in range(len(x))])


def in_numpy(x, n):
    return np.array([np.asarray(row, float)[:length].sum() for row, length in zip(x, n)])


def scanning(x, n):
    return jax.lax.fori_loop(0, x.shape[1], lambda i, total: total + jnp.where(i < n, x[:, i], 0), jnp.zeros(len(x)))


@pytest.mark.parametrize("reference", [masked_sum, looping, eager, in_numpy, scanning])
def test_any_reference_tells_a_right_kernel_from_a_dropped_term_and_from_a_read_of_padding(reference):
    kernels = masked_sum, lambda x, n: masked_sum(x, n - 1), multiplying
    right, short, leaking = (outcome_of(kernel, reference, LENGTHS, case_of(b=2, s=5)) for kernel in kernels)
    assert (right.verdict, right.weak, right.estimated) == ("pass", False, reference is in_numpy)
    assert (short.mismatch.fill, leaking.mismatch.fill) == ("exact", "NaN padding")


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1 + 2**-6, "wrong")])
def test_a_numpy_reference_that_only_copies_is_nearly_exact(factor, verdict):
    case, domain = case_of("bfloat16", m=40), {"dtypes": ["bfloat16"]}
    outcome = outcome_of(lambda x: x[::-1] * factor, lambda x: np.array(x)[::-1], {"x": "m"}, case, DOMAIN=domain)
    assert (outcome.verdict, outcome.estimated) == (verdict, True)


def rotated(xp, x, position):
    return xp.asarray(x) * xp.cos(xp.asarray(position)[:, None] * 1e4 ** (-xp.arange(8) / 8))


def in_its_tail(xp, x, position):
    return xp.asarray(x) * (1 + xp.tanh(xp.sqrt(xp.pi) * (xp.asarray(x) / 64 - 4.3)))


@pytest.mark.parametrize("formula", [rotated, in_its_tail])
def test_a_formula_passes_against_itself_in_numpy(formula):
    args = {"x": "t 8", "position": {"shape": "t", "indexes": "4096"}}
    outcome = outcome_of(
        lambda x, position: formula(jnp, x, position), lambda x, position: formula(np, x, position), args, case_of(t=6)
    )
    assert (outcome.verdict, outcome.estimated) == ("pass", True)


def test_an_estimated_bound_still_tells_rounding_from_lost_precision():
    def reference(x, w):
        return np.tanh(np.asarray(x) @ np.asarray(w))

    kernels = (lambda x, w: jnp.tanh(x @ w)), (lambda x, w: jnp.tanh(x.astype("bfloat16").astype(x.dtype) @ w))
    outcomes = [outcome_of(kernel, reference, {"x": "m k", "w": "k m"}, case_of(m=3, k=200)) for kernel in kernels]
    assert [(each.verdict, each.estimated) for each in outcomes] == [("pass", True), ("wrong", True)]


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (2, "wrong")])
def test_a_looping_reference_has_a_gradient(factor, verdict):
    case = case_of(b=2, s=3, gradient="x")
    assert (
        outcome_of(lambda x, n: factor * masked_sum(x, n), looping, LENGTHS, case, GRADIENTS=["x"]).verdict == verdict
    )


def test_a_reference_whose_shape_follows_its_values_is_told_to_pad():
    with pytest.raises(InputError, match=r"n: s32\[1\] = \[\d\]\): it returns .* Pad it to one shape, with NaN"):
        outcome_of(lambda x, n: x[0, :3], lambda x, n: x[0, : n[0]], LENGTHS, case_of(b=1, s=4))


def test_rows_of_nan_are_undefined():
    def reference(x, n):
        return jnp.pad(x[0, : n[0]], (0, x.shape[1] - n[0]), constant_values=jnp.nan)

    assert outcome_of(lambda x, n: x[0], reference, LENGTHS, case_of(b=1, s=4)).verdict == "pass"


def test_prepare_makes_the_arguments_of_both_and_a_script_repeats_it():
    def prepare(x, n, *, shift):
        return -abs(x), n.cumsum(), np.int64(shift)

    def reference(x, ends, offset):
        return masked_sum(jnp.sqrt(-x), jnp.diff(ends, prepend=0)) + offset

    def kernel(x, ends, offset, *, shift, leaks=False):
        n = jnp.diff(ends, prepend=0)
        return (multiplying if leaks else masked_sum)(jnp.sqrt(abs(x)), n) + shift

    names = {"reference": reference, "prepare": prepare, "ARGS": LENGTHS, "OPTIONS": {"shift": [0, 3]}}
    case = case_of(b=3, s=40, options={"shift": 3})
    right = Here(kernel=kernel, **names).judge(case)
    assert (right.verdict, right.weak) == ("pass", False)
    file = Here(kernel=functools.partial(kernel, leaks=True), **names)
    outcome = file.judge(case)
    assert file.judge(case, data=outcome.data).mismatch == outcome.mismatch
    with pytest.raises(AssertionError, match=WRONG):
        run_script(file, case, outcome)


def test_a_reference_gets_the_options_that_it_names():
    def kernel(x, *, tile, act):
        return act(x)

    options = {"tile": [8], "act": [jnp.abs, jnp.tanh]}
    case = case_of(m=3, options={"act": "tanh"})
    assert outcome_of(kernel, lambda x, act=jnp.abs: act(x), {"x": "m"}, case, OPTIONS=options).verdict == "pass"


def test_lengths_keep_to_their_min():
    def kernel(x, n):
        return jnp.where(n > 1, masked_sum(x, n), 7 * (n == 0) + 9 * (n == 1) * (x.shape[1] == 6) + masked_sum(x, n))

    def verdict(least, s):
        return outcome_of(kernel, masked_sum, LENGTHS | {"n": LENGTHS["n"] | least}, case_of(b=2, s=s)).verdict

    assert [verdict({}, 5), verdict({"min": 0}, 5)] == ["pass", "wrong"]
    assert [verdict({}, 6), verdict({"min": 2}, 6)] == ["wrong", "pass"]


def attention(q, k, n):
    return jax.nn.softmax(q @ k.T + jnp.where(jnp.arange(len(k)) < n, 0, -2.4e38)) @ k


@pytest.mark.parametrize(
    ("kernel", "unused", "fill"),
    [
        (attention, None, None),
        (lambda q, k, n: attention(q, k, n) + (n < len(k)) * (k[-1, 0] > 2**13), None, "huge padding"),
        (lambda q, k, n: attention(q, k, n) + (n < len(k)) * (k[-1, 0] > 2**13), "kept", None),
        (lambda q, k, n: attention(q, k, n) + (n < len(k)), None, "exact"),
    ],
)
def test_an_additive_mask_is_judged_and_hides_huge_values_but_no_nan(kernel, unused, fill):
    args = {"q": "1 d", "k": {"shape": "s d", "unused": unused}, "n": {"shape": "", "lengths": "s"}}
    outcome = outcome_of(kernel, attention, args, case_of(d=4, s=30))
    assert (outcome.mismatch and outcome.mismatch.fill, outcome.weak) == (fill, False)


def test_a_negative_overflow_is_no_mask():
    assert outcome_of(lambda x: -abs(x) * 2e38 - 1, lambda x: -abs(x) * 2e38 - 1, {"x": "m"}, case_of(m=9)).passed


@pytest.mark.parametrize("reference", [jnp.where, np.where])
def test_what_a_float_decides_is_not_padding(reference):
    args = {"x": "m", "y": "m", "n": {"shape": "", "lengths": "m"}}
    outcome = outcome_of(lambda x, y, n: y * (x > 0), lambda x, y, n: reference(x > 0, y, 0), args, case_of(m=4))
    assert outcome.verdict == "pass"


@pytest.mark.parametrize(("order", "verdict"), [(None, "pass"), ("distinct", "wrong")])
def test_unused_pages_hold_nan_and_unused_rows_of_an_embedding_do_not(order, verdict):
    args = {"rows": "v 2", "ids": {"shape": "2", "indexes": "v", "order": order}}
    outcome = outcome_of(lambda x, i: jax.nn.one_hot(i, len(x)) @ x, lambda x, i: x[i], args, case_of(v=9))
    assert outcome.verdict == verdict


def test_what_a_constant_mask_hides_is_not_padding():
    outcome = outcome_of(
        lambda x: x + jnp.log(jnp.tri(3)), lambda x: jnp.where(jnp.tri(3), x, -jnp.inf), {"x": "3 3"}, case_of()
    )
    assert outcome.verdict == "pass"


@pytest.mark.parametrize(("unused", "fill"), [(None, None), ("wild", "wild padding")])
@pytest.mark.parametrize("loops", [False, True])
def test_unused_entries_of_a_table_are_wild_where_that_is_allowed(unused, fill, loops):
    def reference(pages, table, n):
        if loops:
            return sum(pages[int(page)] for page in table[:n])
        return jnp.where(jnp.arange(len(table)) < n, pages[table], 0).sum()

    def kernel(pages, table, n):
        return jnp.where(jnp.arange(len(table)) < n, pages[table], 0).sum() + (table.max() >= len(pages))

    args = {"pages": "p", "table": {"shape": "t", "indexes": "p", "unused": unused}, "n": {"shape": "", "lengths": "t"}}
    outcome = outcome_of(kernel, reference, args, case_of(p=9, t=6))
    assert (outcome.mismatch and outcome.mismatch.fill) == fill


def test_a_row_that_is_worked_out_must_be_shown_right_however_much_is_copied():
    def is_telling(kind, error):
        radius = np.zeros((8, 4))
        radius[5] = 100
        seen, result = kind(), Enclosure(np.ones((8, 4)), "float32", error=radius)
        seen.add_bounds(result)
        seen.add_errors(result, error * (radius > 0), None)
        return seen.is_telling(False)

    assert [is_telling(Pinned, 1), is_telling(PinnedRows, 1), is_telling(PinnedRows, 1e-6)] == [True, False, True]


def copying(a, *, fault):
    """As in production, it has no `interpret`."""

    def body(a, out, buffer, semaphore):
        copy = tpu.make_async_copy(a, buffer.at[0], semaphore)
        if fault != "deadlock":
            copy.start()
        buffer.reshape(2 * len(out), 128)[pl.ds(len(out) - (fault == "race"), 1)] = jnp.ones((1, 128))
        copy.wait()
        if fault == "forgotten":
            tpu.make_async_copy(a, buffer.at[1], semaphore).start()
        if fault == "input":
            tpu.sync_copy(buffer.at[0], a)
        out[...] = buffer[pl.program_id(0) + {"past": 2, "before": -1, "uninitialised": 1}.get(fault, 0)]

    scratch = [tpu.VMEM((2, *a.shape), a.dtype), tpu.SemaphoreType.DMA]
    return pl.pallas_call(body, a, grid=(1,), in_specs=[pl.BlockSpec(memory_space=pl.ANY)], scratch_shapes=scratch)(a)


FAULTS = {
    "race": r"at test_serving_kernels.py:\d+ and write at test_serving_kernels.py:\d+: RACE DETECTED",
    "past": r"test_serving_kernels.py:\d+: Out-of-bounds read",
    "before": r"test_serving_kernels.py:\d+: Out-of-bounds read",
    "deadlock": r"test_serving_kernels.py:\d+: Deadlock",
    "forgotten": "never waited for",
    "input": "writes to its argument a",
    "uninitialised": "elements wrong",
}


def test_production_pallas_runs_under_the_interpreter_with_its_checks():
    file = Here(kernel=copying, reference=lambda a: a, ARGS={"a": "m 128"}, OPTIONS={"fault": ["none", *FAULTS]})
    cases = {fault: case_of(m=2, options={"fault": fault}) for fault in [*FAULTS, "none"]}
    outcomes = {fault: file.judge(case) for fault, case in cases.items()}
    for fault, message in FAULTS.items():
        assert outcomes[fault].failed and re.search(message, outcomes[fault].summary), outcomes[fault]
    assert outcomes["none"].passed and len({each.symptom for each in outcomes.values()}) == len(outcomes) - 1
    with pytest.raises(AssertionError, match=WRONG):
        run_script(file, cases["uninitialised"], outcomes["uninitialised"])


def test_production_pallas_is_lowered_for_a_tpu_as_it_stands():
    def kernel(x):  # The interpreter takes any block, and a TPU does not.
        block = pl.BlockSpec((3, 5), lambda i: (i, 0))
        return pl.pallas_call(lambda x, out: out.set(x[...]), x, grid=(2,), in_specs=[block], out_specs=block)(x)

    names = {"kernel": kernel, "reference": lambda x: x, "ARGS": {"x": "6 5"}}
    assert Here(**names).judge(case_of()).passed
    assert "divisible by 8" in Here(settings=Settings(backend="tpu", lower_only=True), **names).judge(case_of()).summary


def test_the_cpus_compiler_does_not_mend_a_mask_that_is_multiplied():
    def kernel(x, n):
        def body(x, n, out):
            out[...] = (x[...] * live(x, n[...])).sum(1)

        return pl.pallas_call(body, x[:, 0])(x, n)

    file, case = Here(kernel=kernel, reference=masked_sum, ARGS=LENGTHS), case_of(b=2, s=5)
    with pytest.raises(AssertionError, match=WRONG):
        run_script(file, case, file.judge(case))


def test_ragged_paged_attention_passes_against_its_own_reference(monkeypatch):
    monkeypatch.setattr("sys.path", [])
    file = Here(ROOT / "examples/kernels/ragged_paged_attention.py")
    outcome = file.judge(case_of("bfloat16", t=4, h=1, g=1, b=2, p=3, options={"num_kv_pages_per_block": 2}))
    assert (outcome.verdict, outcome.weak) == ("pass", False)


def test_a_miscount_on_exact_data_is_not_called_lost_precision():
    outcome = outcome_of(lambda x: abs(x).sum(1) + 1, lambda x: abs(x).sum(1), {"x": "m k"}, case_of(m=1, k=60))
    assert outcome.mismatch.pattern is None


def summary_of(outcomes):
    counts = Counts()
    for case, outcome in outcomes:
        counts.add(case, outcome)
    file = Here(kernel=abs, reference=abs, ARGS={"x": "m"})
    return counts.summary(file.server.answer(Describe(target=file.target)), 0)


@pytest.mark.parametrize(("dtype", "advises"), [("bfloat16", True), ("float32", False)])
def test_float32_is_advised_only_where_it_is_missing(dtype, advises):
    weak = outcome_of(lambda x: 0 * x, lambda x: 0 * x, {"x": "m"}, case_of(m=2))
    lines = "\n".join(text.counts(summary_of([(case_of(dtype, m=2), weak)])))
    assert "too wide" in lines and ("list float32" in lines) == advises


def test_a_kernel_that_refuses_every_second_tile_is_not_judged():
    small = [(case_of(m=m, options={"tile": 8}), Outcome("pass")) for m in range(1, 9)]
    refused = [(case_of(m=m, options={"tile": 8}), Outcome("unsupported")) for m in range(9, 14)]
    assert "`m` is more than `tile`" in summary_of(small + refused).missed[0]
    assert not summary_of([*small, *refused, (case_of(m=16, options={"tile": 8}), Outcome("pass"))]).missed


def test_a_search_opens_just_past_a_tile():
    names = {"OPTIONS": {"tile": [8, 16]}, "DOMAIN": {"sizes": {"k": {"multiple": "tile"}, "b": [1, 2, 3]}}}
    subject = Here(kernel=lambda x, tile: x, reference=abs, ARGS={"x": "b m k"}, **names).subject
    cases = openers(subject.domain & Domain(signature=subject.signature), 0)
    assert [case.geometry.describe() for case in cases] == ["b=2 m=9 k=16 tile=8", "b=2 m=17 k=32 tile=16"]


def test_a_test_replays_what_an_example_found(tmp_path):
    def kernel(x, *, tile):
        return x.sum() + (len(x) == 211)

    def made():
        keywords = {"max_examples": 1, "in_process": True, "db": str(tmp_path), "shrink_time": 0}
        return opsuite.kernel_test(kernel, jnp.sum, {"x": "k"}, options={"tile": [8]}, **keywords)

    made()()
    with pytest.raises(InputError, match="its @example is not valid: q is none of k, tile"):
        hypothesis.example(q=1)(made())()
    for test in (hypothesis.example(k=211, tile=8)(made()), made()):
        with pytest.raises(opsuite.WrongResult, match="k=211"):
            test()


def test_an_interpret_mode_that_is_in_force_reaches_the_worker(tmp_path):
    def unwritten(x):
        from jax.experimental import pallas

        return x + pallas.pallas_call(lambda out: None, x)()

    test = opsuite.kernel_test(unwritten, lambda x: x + 0, {"x": "4"}, max_examples=1, db=str(tmp_path), shrink_time=0)
    with tpu.force_tpu_interpret_mode(tpu.InterpretParams(uninitialized_memory="zero")):
        test()  # By default that memory holds NaN.


BASELINE = """
    import jax, jax.numpy as jnp

    def create_inputs(dtype=jnp.float32):
        key = jax.random.key(0)
        return jax.random.normal(key, (2**17, 2**18), dtype), jax.random.randint(key, (2**17,), 0, 2**18), 0.5

    def workload(x, labels, factor):
        return factor * (x.mean(1) - x[jnp.arange(len(x)), labels])
    """
CANDIDATE = """
    import jax, jax.numpy as jnp

    def workload(x, labels, factor):
        tile = lambda i: jax.lax.dynamic_slice_in_dim(x, i * 64, 64, 1).sum(1, "float32")
        tiles = jax.lax.map(tile, jnp.arange({tiles}))
        return factor * ((tiles.sum(0) / x.shape[1]).astype(x.dtype) - x[jnp.arange(len(x)), labels])
    """


@pytest.mark.parametrize(("tiles", "verdict"), [("x.shape[1] // 64", "pass"), ("x.shape[1] // 64 - 1", "wrong")])
def test_a_pair_with_example_arguments_is_scaled_down_to_a_few_tiles(tmp_path, monkeypatch, tiles, verdict):
    monkeypatch.setattr("sys.path", [])
    (tmp_path / "baseline.py").write_text(textwrap.dedent(BASELINE))
    (tmp_path / "candidate.py").write_text(textwrap.dedent(CANDIDATE).format(tiles=tiles))
    server, target = Server(Settings()), Target.named(str(tmp_path / "candidate.py"), str(tmp_path / "baseline.py"))
    subject = server.subject(code_of(target))
    case, wide, *_ = openers(subject.domain & Domain(signature=subject.signature), 0)
    assert (case.dtype, wide.dtype) == ("bfloat16", "float32") and 128 <= case.geometry.sizes_["n262144"] <= 256
    outcome = server.answer(Check(case, target=target))
    assert outcome.verdict == verdict
    assert "target.kernel = lambda a0, a1" in server.answer(WriteScript(case, outcome, target=target))


def test_a_kernel_that_rounds_to_bfloat16_itself_is_not_tried_in_float32():
    file = Here(kernel=lambda x: x.astype("bfloat16") * 3, reference=lambda x: x * 3, args=(jnp.ones(4, "bfloat16"),))
    assert list(file.subject.domain.dtypes) == ["bfloat16"]


def test_a_size_that_a_kernel_has_as_a_number_is_not_scaled():
    example = (jax.ShapeDtypeStruct((4096, 1000), "float32"),)
    for kernel in (lambda x: x.sum(1) * 0.003, lambda x: x.sum(1) / 333.33333):
        file = Here(kernel=kernel, reference=lambda x: 3 * x.mean(1), args=example)
        assert file.subject.signature.arguments[0].shape == "n4096 1000"


EXAMPLE = (jax.ShapeDtypeStruct((256, 1024), "float32"),)


def row_sums(x):
    return x.sum(1)


def in_32_tiles(x):
    """Right for 1,024 columns alone."""
    return jax.lax.fori_loop(0, 32, lambda i, y: y + jax.lax.dynamic_slice_in_dim(x, i * 32, 32, 1).sum(1), 0 * x[:, 0])


def on_an_example(kernel, tmp_path, **keywords):
    opsuite.kernel_test(
        kernel, row_sums, EXAMPLE, max_examples=1, in_process=True, db=str(tmp_path), shrink_time=0, **keywords
    )()


def test_a_fault_that_needs_the_sizes_of_the_example_is_found(tmp_path):
    def far_corner(x):
        rows, columns = jnp.indices(x.shape)
        return jnp.where((rows > 200) & (columns > 1000), 0, x).sum(1)

    with pytest.raises(opsuite.WrongResult, match="n256=256 n1024=1024"):
        on_an_example(far_corner, tmp_path)


def test_a_kernel_that_is_written_for_its_example_is_not_blamed_at_other_sizes(tmp_path):
    file = Here(kernel=in_32_tiles, reference=row_sums, args=EXAMPLE)
    small, *_ = openers(file.subject.domain & Domain(signature=file.subject.signature), 0)
    assert file.judge(small).verdict == "wrong"
    on_an_example(in_32_tiles, tmp_path)


def test_a_run_that_cannot_afford_the_example_does_not_pass(tmp_path):
    with pytest.raises(opsuite.CannotRun, match=r"the example's own sizes \(an array has more than 100000"):
        on_an_example(lambda x: x.sum(1), tmp_path, max_elements=100_000)


@pytest.mark.parametrize(
    ("own", "rows", "columns", "verdict"),
    [
        ("wrong", "pass", "pass", "wrong"),
        ("pass", "wrong", "wrong", "unsupported"),
        ("weak", "wrong", "wrong", "skipped"),
        ("weak", "wrong", "pass", "unsupported"),
        ("skipped", "wrong", "wrong", "wrong"),
        ("skipped", "pass", "wrong", "unsupported"),
        ("skipped", "wrong", "skipped", "skipped"),
    ],
)
def test_a_failure_at_smaller_sizes_must_be_borne_out(own, rows, columns, verdict):
    file = Here(kernel=in_32_tiles, reference=row_sums, args=EXAMPLE)
    small, *_ = openers(file.subject.domain & Domain(signature=file.subject.signature), 0)
    by_scaled = {(): own, ("n1024",): rows, ("n256",): columns}

    def ask(request):
        word = by_scaled[tuple(request.case.geometry.scaled_down)]
        return Outcome("pass", weak=True) if word == "weak" else Outcome(word)

    assert ExampleSizes().verdict(ask, Check(small), file.judge(small)).verdict == verdict


def in_tiles(x):
    tiles = jnp.arange(x.shape[1] // 32)
    return jax.lax.map(lambda i: jax.lax.dynamic_slice_in_dim(x, i * 32, 32, 1).sum(1), tiles).sum(0)


@pytest.mark.parametrize(
    ("kernel", "reference", "may_fix_sizes"),
    [
        (in_tiles, row_sums, False),
        (lambda x: jnp.zeros(len(x)), lambda x: x.mean(1), False),
        (in_32_tiles, row_sums, True),
        (lambda x: x.sum(1) / 32, lambda x: x.sum(1) / jnp.sqrt(jnp.full(1, x.shape[1], int)), True),
        (
            lambda x: x.reshape(-1, 4, x.shape[1]).max(1).sum(),
            lambda x: x.reshape(64, -1, x.shape[1]).max(1).sum(),
            True,
        ),
    ],
)
def test_a_failure_stands_without_the_example_only_if_no_number_may_be_a_size(kernel, reference, may_fix_sizes):
    file = Here(kernel=kernel, reference=reference, args=EXAMPLE)
    small, *_ = openers(file.subject.domain & Domain(signature=file.subject.signature), 0)
    assert "n1024" in small.geometry.scaled_down and Case.from_json(small.to_json()) == small
    verdict = ExampleSizes().verdict(lambda _: Outcome("skipped"), Check(small), Outcome("wrong")).verdict
    assert verdict == ("skipped" if may_fix_sizes else "wrong")


def attending(mask):
    def attention(q, k, v, n):
        logits = jnp.dot(q, k.T, preferred_element_type="float32") / 4
        weights = jax.nn.softmax(jnp.where(jnp.arange(len(k)) < n, logits, mask))
        values = jnp.where(jnp.arange(len(k))[:, None] < n, v, 0)
        return (weights @ values.astype("float32")).astype(q.dtype)

    return attention


ATTENTION = {"q": "m 16", "k": "s 16", "v": "s 16", "n": {"shape": "", "lengths": "s"}}


@pytest.mark.parametrize(("mask", "verdict"), [(-1e30, "pass"), (-1e4, "wrong")])
def test_a_mask_that_is_not_low_enough_shows_in_bfloat16(mask, verdict):
    def reference(q, k, v, n):
        q, k, v = (np.asarray(x, float) for x in (q, k[:n], v[:n]))
        weights = np.exp((q @ k.T - (q @ k.T).max(1, keepdims=True)) / 4)
        return weights @ v / weights.sum(1, keepdims=True)

    case = case_of("bfloat16", m=2, s=9)
    outcome = outcome_of(attending(mask), reference, ATTENTION, case, DOMAIN={"dtypes": ["bfloat16"]})
    assert outcome.verdict == verdict


def squares_of_the_live(x, n):
    return (jnp.where(live(x, n), x, 0) ** 2).sum(1)


@pytest.mark.parametrize(
    "reference", [squares_of_the_live, lambda x, n: squares_of_the_live(x, jax.lax.stop_gradient(n))]
)
def test_padding_is_poisoned_in_a_gradient(reference):
    def masks_too_late(x, n):
        return jnp.where(live(x, n), x**2, 0).sum(1)

    case = case_of(gradient="x", b=3, s=9)
    assert outcome_of(squares_of_the_live, reference, LENGTHS, case, GRADIENTS=["x"]).passed
    assert outcome_of(masks_too_late, reference, LENGTHS, case_of(b=3, s=9)).passed
    file = Here(kernel=masks_too_late, reference=reference, ARGS=LENGTHS, GRADIENTS=["x"])
    outcome = file.judge(case)
    assert outcome.mismatch.fill == "NaN padding"
    with pytest.raises(AssertionError, match=WRONG):
        run_script(file, case, outcome)


def test_an_argument_that_only_the_gradient_ignores_is_no_padding():
    def kernel(x, n):
        return masked_sum(x, n) + 0 * squares_of_the_live(x, n)

    assert outcome_of(kernel, masked_sum, LENGTHS, case_of(gradient="x", b=3, s=9), GRADIENTS=["x"]).passed


def normalised(x, count=0):
    return x * jax.lax.rsqrt((x * x).sum(1, keepdims=True) / (x.shape[1] - count))


def cut_off(x):
    bits = jax.lax.bitcast_convert_type(x.astype("float32") ** 2 * 1.37, "uint32") >> 16
    return jax.lax.bitcast_convert_type(bits.astype("uint16"), "bfloat16")


@pytest.mark.parametrize(
    ("kernel", "reference", "dtype", "said"),
    [
        (lambda x: normalised(x, 1), normalised, "float32", "by one factor in each row.*a count"),
        (lambda x: (x * x).mean(1) - x.mean(1) ** 2, lambda x: x.var(1), "float32", "shows cancellation"),
        (cut_off, lambda x: (x.astype("float32") ** 2 * 1.37).astype(x.dtype), "bfloat16", "rounded toward zero"),
    ],
)
def test_a_mistake_is_not_taken_for_a_design_and_its_example_is_printed(tmp_path, kernel, reference, dtype, said):
    domain = {"dtypes": [dtype], "sizes": {"m": [5], "k": [200]}}
    test = opsuite.kernel_test(
        kernel, reference, {"x": "m k"}, domain=domain, in_process=True, db=str(tmp_path), shrink_time=0
    )
    with pytest.raises(opsuite.WrongResult, match=f"(?s){said}") as caught:
        test()
    assert "OPERAND_BITS" not in str(caught.value)
    assert f"hypothesis.example(m=5, k=200, dtype='{dtype}')(test)" in str(caught.value)
