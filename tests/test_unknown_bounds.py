"""A bound that is not a number judges nothing, and is counted so."""

import contextlib

import hypothesis
import numpy as np
from core_tools import matmul
from hypothesis import strategies as st
from jax import lax

from opsuite import strategies
from opsuite.importer import references
from opsuite.oracle.compare import compare, outside
from opsuite.oracle.fills import Fills
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Endless, Evaluation
from opsuite.program.promises import Device
from opsuite.program.types import Type


def extreme(random, spec):
    """Zeros and the type's ends, of which some are unbounded and some the sum of terms beyond any float."""
    dtype = DTYPES[spec.type.dtype]
    shape = spec.type.shape
    if not dtype.inexact or spec.role:
        return Enclosure.of(np.ones(shape), dtype.name)
    value = widen(np.asarray(random.choice([0, 0, 1, dtype.greatest, dtype.least], shape)), dtype.name)
    error = np.asarray(random.choice([0, 0, 1e300, np.inf], shape))
    summed = abs(value) + random.choice([0, 0, np.inf], shape)
    return Enclosure(value, dtype.name, error=error, summed=np.asarray(summed), count=lambda: np.asarray(summed))


@hypothesis.settings(max_examples=150, suppress_health_check=list(hypothesis.HealthCheck))
@hypothesis.given(strategies.cases(max_elements=2000, max_work=20_000), st.sampled_from(["cpu", "tpu"]), st.booleans())
def test_no_step_gives_a_bound_that_is_nan(case, platform, transforms):
    program = case.plan.reference
    random = np.random.default_rng(case.seed)
    inputs = {name: extreme(random, spec) for name, spec in program.inputs.items()}
    with contextlib.suppress(Endless), np.errstate(all="ignore"):
        for node, x in Evaluation.of(program, inputs, Device(platform), transforms).values.items():
            for bound in (x.radius, x.magnitude, x.terms, x.quantum):
                assert np.all(bound >= 0), node.step


def test_an_error_of_nan_allows_anything_and_is_not_tight():
    x = Enclosure(np.array([1.0, np.inf, 1.0]), "float32", error=np.array([np.nan, np.nan, 0]))
    assert outside(np.full(3, 5.0), x).tolist() == [False, False, True]
    assert x.tight.tolist() == [False, False, True]


def test_an_infinite_magnitude_times_zero_is_not_exact():
    program = matmul(1, 2, 1).plan.reference
    long_sum = Enclosure(np.array([[0.1, 0.7]]), "float32", 2.0**-60, summed=np.array([[np.inf, 1]]))
    triangle = Enclosure.of(np.array([[0], [0.3]], np.float32), "float32")
    (result,) = Evaluation.of(program, dict(zip(program.inputs, (long_sum, triangle))), Device()).results
    assert np.isinf(result.radius).all()


def test_many_rotations_and_a_triangular_matrix_are_not_called_wrong():
    def rotated(x, q, t):
        return lax.fori_loop(0, 700, lambda _, x: x @ q, x) @ t

    q = np.linalg.qr(np.random.default_rng(1).normal(size=(24, 24)))[0].astype(np.float32)
    arrays = q[:2], q, np.triu(q)
    program = references.read(rotated, [Type(x.shape, "float32") for x in arrays]).steps.program
    fills = Fills(program, 0, Device(), given=dict(zip(program.inputs, arrays)))
    fill = fills.on_given()
    assert compare(fills, fill, np.asarray(rotated(*arrays))).verdict == "pass"
    assert not fill.evaluation.results[0].tight.any()
