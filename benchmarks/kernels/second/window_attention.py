"""Causal sliding-window attention in which the queries are the last positions of the key sequence."""

import math
import os

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "the first key tile is skipped when only its last key is in the window"
WINDOW = 32


def kernel(q, k, v, *, tile):
    (h, t, d), s = q.shape, k.shape[1]
    if t > s:
        raise NotImplementedError("more queries than keys")
    k, v = (jnp.pad(a, ((0, 0), (0, -s % tile), (0, 0))) for a in (k, v))

    def attend(q_ref, k_ref, v_ref, out_ref):
        first = pl.program_id(1) * tile + s - t
        rows = first + jnp.arange(tile)[:, None]

        def step(j, carry):
            top, total, acc = carry
            span, cols = pl.ds(j * tile, tile), j * tile + jnp.arange(tile)
            scores = jnp.dot(q_ref[...], k_ref[span, :].T, preferred_element_type=jnp.float32) * d**-0.5
            scores = jnp.where((cols <= rows) & (cols > rows - WINDOW), scores, -1e30)
            new = jnp.maximum(top, scores.max(1, keepdims=True))
            p, fade = jnp.exp2((scores - new) * math.log2(math.e)), jnp.exp2((top - new) * math.log2(math.e))
            part = jnp.dot(p.astype(v.dtype), v_ref[span, :], preferred_element_type=jnp.float32)
            return new, total * fade + p.sum(1, keepdims=True), acc * fade + part

        oldest = first - WINDOW + 1
        low = jnp.maximum(oldest + 1 if PLANTED else oldest, 0) // tile
        high = (jnp.minimum(first + tile, s) + tile - 1) // tile
        zero = jnp.zeros((tile, 1), jnp.float32)
        _, total, acc = lax.fori_loop(low, high, step, (zero - 1e30, zero, jnp.zeros((tile, d), jnp.float32)))
        out_ref[...] = (acc / total).astype(out_ref.dtype)

    block = pl.BlockSpec((None, tile, d), lambda a, i: (a, i, 0))
    whole = pl.BlockSpec((None, k.shape[1], d), lambda a, i: (a, 0, 0))
    out, grid = jax.ShapeDtypeStruct(q.shape, q.dtype), (h, pl.cdiv(t, tile))
    return pl.pallas_call(attend, out, grid=grid, in_specs=[block, whole, whole], out_specs=block, interpret=True)(
        q, k, v
    )


def reference(q, k, v):
    (_, t, d), s = q.shape, k.shape[1]
    age = jnp.arange(s - t, s)[:, None] - jnp.arange(s)
    scores = jnp.einsum("htd,hsd->hts", q, k, preferred_element_type=jnp.float32) / math.sqrt(d)
    p = jax.nn.softmax(jnp.where((age >= 0) & (age < WINDOW), scores, -jnp.inf))
    return jnp.einsum("hts,hsd->htd", p, v).astype(q.dtype)


ARGS = {"q": "h t d", "k": "h s d", "v": "h s d"}
OPTIONS = {"tile": [8, 16, 64]}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"h": {"max": 8}, "d": {"max": 128}}}
USUAL = [({"h": 2, "t": 128, "s": 128, "d": 64}, {"tile": 64}), ({"h": 2, "t": 64, "s": 256, "d": 64}, {"tile": 16})]
SMALLEST = {"s": 39, "tile": 8}
