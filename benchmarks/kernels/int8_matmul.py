"""A matmul that quantises its operands to int8, by row and by column."""

import jax.numpy as jnp
from _tiles import F32, PLANTED

MISTAKE = "everything past K = 32 is dropped"
ARGS = {"x": "m k", "w": "k n"}
OPERAND_BITS = 8
USUAL = [({"m": 64, "k": 128, "n": 64}, {})]
SMALLEST = {"k": 33}


def reference(x, w):
    return x @ w


def _quantised(x, axis):
    step = jnp.maximum(abs(x).max(axis, keepdims=True), 1e-30) / 127
    return jnp.round(x / step).astype(jnp.int8), step


def kernel(x, w):
    (a, a_step), (b, b_step), k = _quantised(x, 1), _quantised(w, 0), 32 if PLANTED else None
    return jnp.dot(a[:, :k], b[:k], preferred_element_type=jnp.int32).astype(F32) * a_step * b_step
