"""`assert_close` returns only on a result that it has judged."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opsuite


def normal(*shape, dtype="float32", seed=0):
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape), dtype)


def network(activation):
    def layers(x, weights):
        for w in weights:
            x = activation(x @ w)
        return x

    return layers


ACTIVATIONS = {"tanh": jnp.tanh, "relu": jax.nn.relu, "sparse": lambda x: 4 * jax.nn.relu(x - 1), "none": lambda x: x}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_a_wrong_result_of_a_deep_network_never_passes(activation, dtype):
    arguments = normal(16, 64, dtype=dtype), [normal(64, 64, dtype=dtype, seed=i) / 8 for i in range(12)]
    right = network(activation)(*arguments)
    assert right[3].any()
    for wrong in (jnp.zeros_like(right), right.at[3].set(0), right * 1.5):
        with pytest.raises(opsuite.WrongResult if dtype == "float32" else (opsuite.WrongResult, opsuite.CannotRun)):
            opsuite.assert_close(wrong, network(activation), *arguments)


def test_a_wrong_element_is_a_wrong_result_even_beside_a_result_that_cannot_be_judged():
    x = normal(8)
    with pytest.raises(opsuite.WrongResult):
        opsuite.assert_close((x, x), lambda x: (jnp.log(-abs(x)), 2 * x), x)


def attention(q, k):
    return jax.nn.softmax(q @ k.T / 8) @ k


RIGHT = {
    "bfloat16 matmul": (jnp.matmul, normal(16, 1024, dtype="bfloat16"), normal(1024, 16, dtype="bfloat16", seed=1)),
    "float16 matmul": (jnp.matmul, normal(16, 512, dtype="float16"), normal(512, 16, dtype="float16", seed=1)),
    "bfloat16 softmax": (jax.nn.softmax, normal(8, 1000, dtype="bfloat16")),
    "bfloat16 attention": (attention, normal(32, 64, dtype="bfloat16"), normal(32, 64, dtype="bfloat16", seed=1)),
    "twelve layers": (network(jnp.tanh), normal(16, 64), [normal(64, 64, seed=i) / 8 for i in range(12)]),
    "zeros": (lambda x: jnp.exp(x) - jnp.exp(x), normal(8)),
    "NaN": (lambda x: jnp.log(-abs(x)), normal(8)),
    "integers": (lambda x: jnp.argmax(x, -1), normal(8, 8)),
    "nothing": (jnp.exp, normal(0)),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_result_passes(name):
    function, *arguments = RIGHT[name]
    opsuite.assert_close(function(*arguments), function, *arguments)


@pytest.mark.parametrize("size", [2, 129, 5000, 70_000])
def test_a_sum_that_cancels_is_judged_by_its_terms(size):
    x = np.linspace(-9, 9, size, dtype="float32")
    opsuite.assert_close(jnp.cumsum(x)[-1], jnp.sum, x)
    with pytest.raises((opsuite.WrongResult, opsuite.CannotRun)):
        opsuite.assert_close(jnp.sum(x[1:]), jnp.sum, x)


def test_rows_that_are_copied_do_not_vouch_for_one_that_cannot_be_judged():
    def cached(cache, x, w):
        return cache.at[3].set((x @ w)[0])

    cache, x, w = (normal(*shape, dtype="bfloat16") for shape in ((64, 8), (1, 4096), (4096, 8)))
    with pytest.raises((opsuite.CannotRun, opsuite.WrongResult)):
        opsuite.assert_close(cache, cached, cache, x, w)


def test_the_keys_of_a_result_must_be_the_reference_s():
    x = normal(3)
    with pytest.raises(opsuite.WrongResult, match="keys"):
        opsuite.assert_close({"std": x}, lambda x: {"var": x}, x)


def test_a_reference_that_would_exhaust_the_memory_is_refused():
    def distances(x):
        return jax.lax.fori_loop(0, 2, lambda _, x: abs(x[:, None] - x).sum(1), x)

    x = normal(1 << 20)
    with pytest.raises(opsuite.CannotRun, match="GB of memory"):
        opsuite.assert_close(x, distances, x)
