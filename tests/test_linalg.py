"""Linear algebra and Fourier transforms: residuals, their data, their derivatives, and their calls in programs."""

import concurrent.futures
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from judging import Here
from test_own_values import inspected, miscompiled, named, scale

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Neighbour, Transform
from opsuite.errors import CaseError
from opsuite.importer.lister import listing_of
from opsuite.importer.module import imported
from opsuite.importer.parsing import parsed
from opsuite.inspection import recording
from opsuite.inspection.estimates import Estimator
from opsuite.inspection.lanes import EXACT, Lane, Walk
from opsuite.ops import OPERATORS
from opsuite.ops.fft.geometry import Fourier
from opsuite.ops.linalg.geometry import ROUTINES, Linalg
from opsuite.oracle.fills import Fills
from opsuite.oracle.residuals import Residuals
from opsuite.program.promises import Device
from opsuite.steps.bands import Bands
from opsuite.steps.fourier import Fft
from opsuite.steps.library import LibraryCall
from opsuite.steps.opaque import Opaque
from opsuite.triage.calls import function_of

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(6, 6)).astype("float32")
DEFINITE = MATRIX @ MATRIX.T + 6 * np.eye(6, dtype="float32")


def corner(name):
    example = OPERATORS["linalg"].corners[name]
    return Case(*example) if isinstance(example, tuple) else Case(example)


def under(kind, geometry, dtype="float32", operand=0, **more):
    return Case(geometry, dtype, context=Context(transforms=(Transform(kind, (operand,), **more),)))


@pytest.mark.parametrize("routine", ROUTINES)
def test_a_routine_passes_and_no_result_of_it_can_be_changed(routine):
    case = corner(f"has_{routine}")
    fills = Fills.of(case, Device())
    fill = next(iter(fills))
    executable = Here().subject.executable(case, {})
    with executable.defined(fill.arrays):
        executable.lower(fill.arrays)
        executable.compile()
        for each in fills:
            assert Residuals(fills).mismatch(each, next(iter(executable.results(each.arrays)))) is None, each.name
        results = next(iter(executable.results(fill.arrays)))
    assert not fills.weak
    for position, result in enumerate(results[:2] if routine == "qdwh" else results):
        changed = np.array(result)
        changed.flat[0] += 1 if result.dtype.kind == "i" else 0.01
        assert Residuals(fills).mismatch(fill, [*results[:position], changed, *results[position + 1 :]]), position


def test_other_signs_and_another_basis_are_right():
    def qr(a, **options):
        q, r = lax.linalg.qr(a, **options)
        return -q, -r

    def eigh(a, **options):
        v, w = lax.linalg.eigh(a[::-1, ::-1], **options | {"lower": False})
        return 1j * v[::-1], w

    assert Here(qr=qr).judge(corner("has_qr")).verdict == "pass"
    assert Here(eigh=eigh).judge(Case(Linalg(routine="eigh", rows=4), "complex64")).verdict == "pass"


def test_a_failure_is_right_only_where_it_is_documented():
    def failing(name):
        def routine(a, **options):
            return jax.tree.map(lambda x: x * jnp.nan, getattr(lax.linalg, name)(a, **options))

        return Here(**{name: routine}).judge(corner(f"has_{name}"))

    assert (failing("eig").verdict, failing("eig").weak) == ("pass", True)
    assert failing("cholesky").verdict == failing("svd").verdict == "wrong"


@pytest.mark.parametrize(
    "context",
    [
        Context(),
        Context(
            transforms=(Transform("vmap", axes=(1,), out_axis=2, size=2),),
            neighbours=(Neighbour("transpose"), Neighbour("reverse", on=0)),
        ),
    ],
)
def test_a_broken_equation_is_named_and_its_script_shows_it(context, tmp_path):
    source = "from jax import lax\ndef qr(a, **k):\n    q, r = lax.linalg.qr(a, **k)\n    return q * {0}, r / {0}\n"
    (target := tmp_path / "mine.py").write_text(source.format(1.001))
    case = dataclasses.replace(corner("has_qr"), context=context)
    here = Here(target)
    outcome = here.judge(case)
    assert outcome.summary.startswith('"Q^H Q = I" fails by') and "lost precision" in outcome.summary
    assert outcome.signature == "Q^H Q = I"
    script = here.script(case, outcome)
    body = script[script.index("import jax\n") :]
    for factor in (1.001, 1):
        names = {"target": type("target", (), {"qr": staticmethod(_defined(source.format(factor)))})}
        lines = "\n".join(line for line in body.splitlines() if "target" not in line or "target.qr" in line)
        if factor == 1:
            exec(lines, names)
        else:
            with pytest.raises(AssertionError, match="Q = I"):
                exec(lines, names)


def _defined(source):
    names = {}
    exec(source, names)
    return names["qr"]


def test_a_factor_takes_no_neighbour_that_would_hide_it():
    with pytest.raises(CaseError, match="cannot be judged after sum"):
        dataclasses.replace(corner("has_qr"), context=Context(neighbours=(Neighbour("sum"),)))
    with pytest.raises(CaseError, match="qr takes no upper"):
        Linalg(routine="qr", upper=True)


def test_a_fault_on_odd_matrices_says_which():
    def cholesky(a, **options):
        return lax.linalg.cholesky(jnp.where(abs(a) < 1e-9, 0, a), **options)

    assert Here(cholesky=cholesky).judge(corner("has_cholesky")).mismatch.unusual == ("very small entries",)


@pytest.mark.parametrize(
    "case",
    [
        under("grad", Linalg(routine="cholesky", rows=3, upper=True, symmetrize=True, round_trip=True), "complex64"),
        under("jvp", Linalg(routine="svd", rows=4, columns=3, round_trip=True)),
        under("grad", Linalg(routine="triangular_solve", rows=3, columns=2, conjugate=True), "complex64"),
        under("grad", Linalg(routine="tridiagonal_solve", rows=4, columns=2), operand=2),
        under("grad", Fourier(form="irfft", lengths=(3, 4)), "complex64"),
        under("grad", Fourier(form="rfft", lengths=(2, 5))),
    ],
    ids=lambda case: case.name,
)
def test_a_derivative_passes_and_one_that_is_off_does_not(case):
    name = getattr(case.geometry, "routine", "fft")

    def steeper(*arrays, **options):
        results = getattr(lax if name == "fft" else lax.linalg, name)(*arrays, **options)
        return jax.tree.map(lambda x: x + (x - lax.stop_gradient(x)) / 50, results)

    outcome = Here().judge(case)
    assert (outcome.verdict, outcome.weak) == ("pass", False)
    assert Here(**{name: steeper}).judge(case).verdict == "wrong"


def test_a_transform_that_loses_a_few_digits_is_wrong():
    def fft(x, *rest):
        return lax.fft(lax.reduce_precision(x, 8, 14), *rest)

    case = Case(Fourier(form="rfft", lengths=(1000,)))
    assert Here().judge(case).verdict == "pass" and Here(fft=fft).judge(case).verdict == "wrong"


def calls(ops):
    return [op for op in ops if op.name == "stablehlo.custom_call"]


@pytest.mark.parametrize(
    "function",
    [
        jnp.linalg.cholesky,
        lambda a: jnp.linalg.solve(a * 1.1, MATRIX),
        lambda a: jnp.linalg.eigh(a * 1.1),
        lambda a: jax.scipy.linalg.qr(a, pivoting=True),
        jnp.linalg.svd,
        jax.scipy.linalg.schur,
    ],
)
def test_a_programs_factorisation_is_judged(function):
    outcome = inspected(function, DEFINITE)
    assert outcome.verdict == "pass" and not outcome.inspection.unchecked and not outcome.inspection.doubt


def broken_equation(geometry, spoil):
    """Of the routine on its first fill, once `spoil` has changed the results."""
    case = Case(geometry)
    fills = Fills.of(case, Device())
    fill = next(iter(fills))
    executable = Here().subject.executable(case, {})
    with executable.defined(fill.arrays):
        results = [np.array(result) for result in executable.results(fill.arrays)[0]]
    assert Residuals(fills).mismatch(fill, results) is None
    spoil(results[0])
    return Residuals(fills).mismatch(fill, results).equation


def test_the_triangles_of_a_symmetric_product_may_differ_by_rounding_and_no_more():
    def spoil(product):
        product[0, 1] += 0.01 * abs(product).max()

    geometry = Linalg(routine="symmetric_product", rows=2, columns=1, symmetrize=True, beta=-0.5)
    assert Here().judge(Case(geometry), seeds=30).passed
    assert broken_equation(geometry, spoil) == "the result is symmetric"


def test_the_singular_values_of_a_tall_matrix_may_not_be_a_percent_off():
    tall = Linalg(routine="svd", rows=5000, columns=4, values_only=True)
    assert broken_equation(tall, lambda s: np.multiply(s, 1.01, out=s)) == "s are the singular values"


@pytest.mark.parametrize(("routine", "rows"), [("tridiagonal_solve", 50_000), ("triangular_solve", 400)])
def test_one_wrong_element_of_a_long_solution_is_not_lost_among_the_others(routine, rows):
    def spoil(x):
        x[-1] += 0.005 * abs(x).max()

    assert broken_equation(Linalg(routine=routine, rows=rows, columns=1), spoil) == "A X = B in each element"


@pytest.mark.parametrize("rows", [1, 2, 3, 40])
@pytest.mark.parametrize("unit", [1, 1 + 1j])
def test_bands_solve_as_dense_matrices_do_and_a_singular_one_spoils_no_other(rows, unit):
    below, diagonal, above = np.random.default_rng(rows).normal(size=(3, 4, rows)) * unit
    for band in (below, diagonal, above):
        band[1] = 0
        band[2] *= 1e200
    dense = sum(band[..., None] * np.eye(rows, k=k) for k, band in ((-1, below), (0, diagonal), (1, above)))
    b = np.ones((4, rows, 2)) * unit
    bands = Bands(below, diagonal, above)
    regular = [0, 2, 3]
    np.testing.assert_allclose(bands.solution(b)[regular], np.linalg.solve(dense[regular], b[regular]), rtol=1e-8)
    ratios = bands.condition()[regular] / np.linalg.cond(dense[regular])
    assert (ratios > 0.5).all() and (ratios < 2).all()
    assert np.isnan(bands.solution(b)[1]).all() and bands.condition()[1] == np.inf


def test_a_cholesky_that_is_tried_again_with_jitter_is_judged_in_full():
    def retried(a):
        factor = jnp.linalg.cholesky(a)
        return jnp.where(jnp.isnan(factor).any(), jnp.linalg.cholesky(a + 100 * jnp.eye(6)), factor)

    outcome = inspected(retried, -DEFINITE)
    assert outcome.passed and not outcome.inspection.unchecked


def test_a_function_that_is_far_off_where_it_has_no_bound_is_not_judged():
    with miscompiled(lambda ops: [scale(op, 3) for op in ops if op.name == "chlo.polygamma"]):
        outcome = inspected(lambda x: lax.polygamma(jnp.ones(2), x), np.float32([-2.5, -0.3]))
    assert "nothing is promised" in str(outcome.inspection.unchecked)


def test_a_doubled_cholesky_factor_is_wrong_at_its_call():
    def doubled(ops):
        for op in calls(ops):
            with ir.InsertionPoint(op):
                op.operands[0] = stablehlo.multiply(op.operands[0], mlir.ir_constant(np.full((6, 6), 4, "float32")))

    with miscompiled(doubled):
        outcome = inspected(jnp.linalg.cholesky, DEFINITE)
    (fault,) = outcome.inspection.faults
    assert '"L L^H = A" fails' in fault.summary and "scaled by 4" in fault.summary
    assert fault.cases[0].features["has_cholesky"]


def test_a_matrix_that_is_not_positive_definite_makes_a_program_unstable():
    assert inspected(jnp.linalg.cholesky, -DEFINITE).verdict == "unstable"


def unless_exposed(factor):
    """Spoils each tanh of a module that has one result. The factor may be an array."""

    def edit(ops):
        (main,) = (op for op in ops if op.name == "func.func" and op.attributes["sym_name"].value == "main")
        if len(ir.FunctionType(main.attributes["function_type"].value).results) == 1:
            for op in named(ops, "tanh"):
                scale(op, factor)

    return edit


def covariance(a):
    """Of rank 3."""
    return a[:3].T @ a[:3]


@pytest.mark.parametrize(
    "function",
    [
        lambda a: jnp.linalg.solve(a * 1.1, jnp.linalg.inv(a * 0.7)),
        lambda a: jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(a @ a.T), True), a),
        lambda a: jnp.linalg.eigh(covariance(a))[1][:, -2:],
        lambda a: jnp.linalg.svd(a * 1.1)[2],
        lambda a: jnp.linalg.qr(a * 1.1)[0],
        lambda a: jnp.sort(abs(jnp.linalg.eigvals(a * 1.1))),
    ],
)
def test_a_fault_that_needs_a_fusion_shows_after_a_factorisation(function):
    with miscompiled(unless_exposed(1.01)):
        outcome = inspected(lambda a: jnp.tanh(function(a)), MATRIX)
    assert (outcome.verdict, outcome.inspection.faults) == ("wrong", ())


@pytest.mark.parametrize("factor", [1, 1.01])
def test_a_result_that_noise_cannot_judge_must_agree_with_the_judged_run(factor):
    with miscompiled(unless_exposed(factor)):
        outcome = inspected(lambda a: jnp.tanh(jnp.linalg.eigh(covariance(a))[1]), MATRIX)
    assert outcome.passed and bool(outcome.inspection.doubt) == (factor != 1)


def test_the_signs_that_a_device_chose_in_turns_that_were_not_kept_are_not_judged(monkeypatch):
    def vectors(a):
        return lax.scan(lambda a, _: (a * 1.01 + 0.1, jnp.linalg.eigh(a)[1]), a, None, 40)[1]

    monkeypatch.setattr(recording, "_MOST_TURNS", 4)
    found = inspected(vectors, DEFINITE)
    assert found.passed and "fit no signs" in found.inspection.doubt


def negated(*index):
    factors = np.ones((6, 6))
    factors[index] = -1
    return factors


@pytest.mark.parametrize(
    ("function", "factors"),
    [
        (lambda a: jnp.linalg.eigh(a, symmetrize_input=False)[1], negated(3, 2)),
        (lambda a: jnp.linalg.svd(a)[0], negated(slice(None), 0)),
        (lambda a: jnp.linalg.eigvals(a).real / 9, [1.5, 1, 1, 1, 1, 1]),
    ],
)
def test_a_factorisation_of_the_same_operands_has_the_same_signs_and_order(function, factors):
    with miscompiled(unless_exposed(factors)):
        assert inspected(lambda a: jnp.tanh(function(a)), MATRIX).verdict == "wrong"


def test_signs_that_no_choice_of_vectors_explains_are_never_right():
    with miscompiled(unless_exposed(negated(slice(3, None)))):
        outcome = inspected(lambda a: jnp.tanh(a @ jnp.linalg.eigh(a.T @ a)[1]), MATRIX)
    assert "fit no signs" in outcome.inspection.doubt


def test_vectors_whose_signs_change_with_the_fusions_are_judged_in_full():
    def mixed(x):
        x = x * 1.1 + 0.3
        x = x - x.mean(1, keepdims=True)
        return jnp.exp(jnp.linalg.eigh(x.mT @ x)[1]).sum(-1)

    outcome = inspected(mixed, np.random.default_rng(0).normal(size=(200, 20, 8)).astype("float32"))
    assert outcome.passed and not outcome.inspection.doubt and outcome.inspection.result_sensitivity < 1e-3


def test_a_test_for_nan_is_no_tie():
    with miscompiled(unless_exposed(0.5)):
        assert inspected(lambda a: jnp.tanh(jnp.linalg.cond(a) / 99), MATRIX).verdict == "wrong"


def test_the_error_of_free_vectors_is_put_down_to_repeated_eigenvalues():
    one = np.eye(8, dtype="float32")
    outcome = inspected(jnp.linalg.eigh, 2 * one - np.roll(one, 1, 0) - np.roll(one, -1, 0))
    assert outcome.passed and "repeated eigenvalues" in outcome.inspection.notes[-1]


def test_a_library_call_is_named_in_a_report():
    program = imported(jax.jit(jnp.linalg.cholesky).lower(DEFINITE).as_text()).program
    (call,) = (node for node in program.everywhere() if isinstance(node.step, LibraryCall) and node is node.results[0])
    assert "potrf" in function_of(call)


@pytest.mark.parametrize(("size", "verdict"), [(4, "pass"), (9, "unstable")])
def test_a_solve_that_has_no_digit_right_is_unstable(size, verdict):
    hilbert = (1 / (1 + np.arange(size)[:, None] + np.arange(size))).astype("float32")
    assert inspected(jnp.linalg.solve, hilbert, np.ones(size, "float32")).verdict == verdict


def test_a_solution_that_underflows_even_in_float64_is_not_wrong():
    case = Case(Linalg(routine="triangular_solve"), "float64", context=Context(transforms=(Transform("jvp"),)))
    assert Here().judge(case).passed


def test_a_residual_is_not_unstable():
    def residuals(a):
        w, v = jnp.linalg.eig(a)
        t, q = jax.scipy.linalg.schur(a)
        return [jnp.linalg.norm(x) for x in (a @ jnp.linalg.solve(a, a[0]) - a[0], a @ v - v * w, a @ q - q @ t)]

    assert inspected(residuals, MATRIX).verdict == "pass"


def test_a_masked_matrix_of_nan_leaves_the_others_judged():
    def masked(a):
        values = jnp.linalg.svd(a, compute_uv=False) + abs(jnp.fft.fft(a))[:, 0]
        return jnp.where(jnp.isfinite(a).all((1, 2))[:, None], values, 0)

    outcome = inspected(masked, np.stack([MATRIX, MATRIX * np.nan]))
    found = outcome.inspection
    assert outcome.passed and not found.unchecked and found.step_sensitivity < 1e-3 and found.result_sensitivity < 1e-3


def test_a_spectral_derivative_is_judged_though_its_last_frequency_is_imaginary():
    def derivative(u):
        return jnp.fft.irfft(1j * jnp.arange(19) * jnp.fft.rfft(u))

    assert inspected(derivative, MATRIX.ravel()).inspection.result_sensitivity < 1e-4
    with miscompiled(
        lambda ops: [scale(op, 1.001) for op in named(ops, "fft") if "complex" not in str(op.result.type)]
    ):
        assert inspected(derivative, MATRIX.ravel()).verdict == "wrong"


def test_only_a_cpu_must_ignore_what_no_real_signal_has():
    spectrum = np.array([0, 1, 4j])
    step, signal = Fft(form="irfft"), np.fft.irfft(spectrum)
    assert [step.leeway(spectrum, signal, Device(platform=name)).max() for name in ("cpu", "gpu")] == [0, 2]


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_every_call_that_jax_lowers_a_routine_to_is_read(platform):
    def all_routines(a):
        linalg, v = lax.linalg, a[0]
        return [
            *(routine(a) for routine in (linalg.cholesky, linalg.lu, linalg.qr, linalg.eigh, linalg.svd)),
            linalg.tridiagonal(a),
            linalg.triangular_solve(a, a),
            linalg.tridiagonal_solve(v, v, v, a),
            linalg.symmetric_product(a, a),
            lax.cumsum(a),
        ]

    text = jax.jit(all_routines).trace(MATRIX).lower(lowering_platforms=(platform,)).as_text()
    steps = [node.step for node in imported(text).program.everywhere()]
    assert {type(step) for step in steps if isinstance(step, Opaque)} == {LibraryCall}


@pytest.mark.parametrize("shape", [(2, 4, 3), (3, 4), (1100, 2)])
def test_the_lanes_work_out_the_calls_of_a_gpu(shape):
    def rebuilt(a):
        u, s, vh = jnp.linalg.svd(a, full_matrices=False)
        q, r = jnp.linalg.qr(a)
        gram = a.mT @ a + jnp.eye(a.shape[-1])
        w, v = jnp.linalg.eigh(gram)
        factor = jnp.linalg.cholesky(gram)
        inverse = (v / w[..., None, :]) @ v.mT
        return u * s[..., None, :] @ vh, q @ r, a @ inverse @ factor @ factor.mT, jnp.linalg.solve(gram, gram @ a.mT).mT

    a = np.random.default_rng(0).normal(size=shape).astype("float32")
    text = jax.jit(rebuilt).trace(a).lower(lowering_platforms=("cuda",)).as_text()
    with parsed(text) as module:
        listing = listing_of(module, "", imported(text).program)
    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        walk = Walk(listing, Estimator(Device(), False), threads, {}, {}, lambda loop: 10, lambda *seen: None)
        noisy = Lane(1.0, chooses_anew=True)
        for result in walk.results([a], [noisy]):
            assert abs(result.lanes[EXACT] - a).max() < 1e-10 < abs(result.lanes[noisy] - a).max() < 1e-3


def test_a_programs_random_bits_are_judged():
    outcome = inspected(
        lambda key: jax.random.normal(jax.random.wrap_key_data(key, impl="rbg"), (9,)), np.ones(4, "u4")
    )
    assert outcome.verdict == "pass" and not outcome.inspection.unchecked and not outcome.inspection.doubt


def test_a_round_trip_asks_nothing_of_the_eigenvectors_of_a_repeated_eigenvalue():
    fills = Fills.of(Case(Linalg(routine="eig", rows=4, round_trip=True)), Device())
    is_judged = {fill.name: np.isfinite(fill.evaluation.results[0].radius).all() for fill in fills}
    assert is_judged["random"] and not is_judged["all ones"]
