"""What a user's own Hypothesis test gets from opsuite."""

import pickle
import random
import unittest
from pathlib import Path

import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from core_tools import matmul
from hypothesis import strategies as st

import opsuite
from opsuite import strategies
from opsuite.testing import checkers

ARGS = {"x": "m k", "w": "k n"}


@pytest.fixture(autouse=True)
def own_database(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSUITE_DB", str(tmp_path / "db"))
    yield
    checkers.close()


def reference(x, w):
    return x @ w


def first_tile(x, w, *, tile):
    return x[:, :tile] @ w[:tile]


def test_a_kernel_test_is_a_method_or_a_function_and_says_how_much_of_the_bound_it_used(capsys):
    class Tests(unittest.TestCase):
        test_matmul = opsuite.kernel_test(jnp.matmul, reference, ARGS, max_examples=4, in_process=True)

    assert hypothesis.is_hypothesis_test(Tests.test_matmul)
    assert Tests("test_matmul").run().wasSuccessful() and checkers.totals()["verdicts"]["pass"] >= 3
    checkers.close()
    assert "of its bound" in capsys.readouterr().err


def test_a_kernel_test_draws_only_what_the_filters_take():
    domain = {"dtypes": ["float32", "bfloat16", "float16", "int32"]}
    opsuite.kernel_test(jnp.matmul, reference, ARGS, domain=domain, max_examples=4, in_process=True, dtype="float16")()
    assert list(checkers.totals()["verdicts"]) == ["pass"]


def test_a_kernel_test_that_mostly_refuses_says_so():
    def asserting(x, w):
        assert x.shape[1] == 2, "blocks do not cover k"
        return x @ w

    with pytest.raises(opsuite.CannotRun, match=r"(?s)were refused.*blocks do not cover k"):
        opsuite.kernel_test(asserting, reference, ARGS, max_examples=3, in_process=True)()


def test_a_kernel_test_whose_gradient_is_never_checked_says_so():
    def refusing(*_):
        raise NotImplementedError

    forward = jax.custom_vjp(reference)
    forward.defvjp(lambda x, w: (x @ w, None), refusing)
    test = opsuite.kernel_test(
        lambda x, w: forward(x, w), reference, ARGS, gradients=["w"], max_examples=8, in_process=True
    )
    with pytest.raises(opsuite.CannotRun, match="the gradient of w"):
        test()


def test_a_kernel_test_fails_with_the_smallest_case_and_a_script():
    test = opsuite.kernel_test(first_tile, reference, ARGS, options={"tile": [8, 32]}, shrink_time=10)
    with pytest.raises(opsuite.WrongResult) as raised:
        test()
    assert raised.value.case.name == "kernel f32 m=1 k=9 n=1 tile=8"
    assert "Unverified" not in Path(checkers.totals()["findings"][0]["reproducer"]).read_text()


def test_a_kernel_that_refuses_everything_does_not_pass(monkeypatch):
    def kernel(x, w):
        raise ValueError("no such tile")

    monkeypatch.setattr("opsuite.testing.kernels._MOST_REFUSED", 3)
    with pytest.raises(opsuite.CannotRun, match="none of 3 cases was checked.*no such tile"):
        opsuite.kernel_test(kernel, reference, ARGS, in_process=True)()


def test_a_bad_declaration_names_the_line_of_the_test():
    with pytest.raises(opsuite.InputError, match=r"test_own_properties.py:\d+: GRADIENTS: 'y' must be one of x, w"):
        opsuite.kernel_test(jnp.matmul, reference, ARGS, gradients=["y"])


def test_the_fills_of_a_case_carry_their_expected_values_and_bounds():
    every = list(opsuite.fills(matmul(3, 9, 4)))
    for fill in every:
        fill.assert_close(jnp.matmul(*fill.args))
        fill.assert_close(fill.expected)
    spoilt = every[0].expected + np.eye(3, 4, dtype="f4")
    with pytest.raises(opsuite.WrongResult, match=r"(?s)3 of 12 elements wrong.*x\.\.\.\n +\.x\.\.\n"):
        every[0].assert_close(spoilt)
    with pytest.raises(opsuite.WrongResult, match="float64, not float32"):
        every[0].assert_close(every[0].expected.astype(float))


def test_assert_close_derives_its_bound_from_the_reference():
    x = np.random.default_rng(0).normal(size=(4, 50)).astype("f4")
    softmax = lambda given: jax.nn.softmax(given["x"])
    right = jnp.exp2((x - x.max()) * np.log2(np.e))
    right /= right.sum(1, keepdims=True)
    opsuite.assert_close(right, softmax, {"x": x})
    with pytest.raises(opsuite.WrongResult, match="by one factor in each row"):
        opsuite.assert_close(right * 1.001, softmax, {"x": x})
    opsuite.assert_close(right * 1.001, softmax, {"x": x}, operand_bits=8)
    with pytest.raises(opsuite.CannotRun, match="too wide"):
        opsuite.assert_close(jnp.zeros_like(x), lambda x: jnp.log(-abs(x)), x)


@pytest.mark.parametrize("name", ["Fault", "WrongResult", "Error", "Crash", "Hang"])
def test_the_exceptions_that_tracebacks_name_can_be_imported(name):
    kind = getattr(opsuite, name)
    assert f"{kind.__module__}.{kind.__name__}" == f"opsuite.{name}"
    assert isinstance(pickle.loads(pickle.dumps(kind("text"))), opsuite.Fault)


@pytest.mark.parametrize("seed", range(2))
def test_hypothesis_shrinks_a_size_to_the_threshold(seed):
    dots = strategies.geometries("dot", where={"matmul": True})
    found = hypothesis.find(dots, lambda dot: dot.lhs_free[0] >= 11, random=random.Random(seed))
    assert found == matmul(11, 1, 1).geometry


def test_sizes_lie_around_a_tile_and_shrink_by_value():
    assert hypothesis.find(strategies.sizes(128), lambda size: size > 140) == 141
    assert hypothesis.find(strategies.sizes(16, multiple=8), lambda size: size > 64) == 72
    drawn = []
    hypothesis.given(strategies.sizes(128))(lambda size: drawn.append(size))()
    assert sum(size % 128 in (127, 0, 1) for size in drawn) > len(drawn) / 2


@hypothesis.given(st.data(), st.integers(0, 300), st.integers(1, 9))
def test_a_partition_sums_to_its_length(data, total, groups):
    sizes = data.draw(strategies.partitions(total, groups))
    assert (sizes.shape, sizes.dtype, sizes.sum()) == ((groups,), np.int32, total) and sizes.min() >= 0


def test_corners_are_reported_as_events(monkeypatch):
    events = set()
    monkeypatch.setattr(hypothesis, "event", events.add)
    hypothesis.given(strategies.conv_cases(contexts=[]))(lambda case: None)()
    assert "conv: strided" in events
