"""Causal flash attention in Pallas, whose queries follow a cached prefix of keys."""

import math

import jax
import jax.numpy as jnp
from _tiles import F32, PLANTED, dot, padded
from jax import lax
from jax.experimental import pallas as pl

MISTAKE = "the mask leaves out the offset of the block of queries"
ARGS = {"q": "t d", "k": "t+prefix-1 d", "v": "t+prefix-1 d"}
OPTIONS = {"tile": [8, 32, 128]}
DOMAIN = {"dtypes": ["float32", "bfloat16", "float16"], "sizes": {"d": {"max": 128}}}
USUAL = [({"t": 128, "prefix": 1, "d": 64}, {"tile": 128}), ({"t": 256, "prefix": 129, "d": 64}, {"tile": 128})]
SMALLEST = {"t": 9, "tile": 8}


def reference(q, k, v):
    logits = q.astype(F32) @ k.astype(F32).T / math.sqrt(q.shape[1])
    seen = jnp.tri(*logits.shape, len(k) - len(q), bool)
    return (jax.nn.softmax(jnp.where(seen, logits, -jnp.inf)) @ v.astype(F32)).astype(q.dtype)


def kernel(q, k, v, *, tile):
    (t, d), s = q.shape, len(k)

    def body(q, k, v, out):
        scaled = (q[...].astype(F32) * (math.log2(math.e) / math.sqrt(d))).astype(q.dtype)
        rows = jnp.arange(tile)[:, None] + s - t + (0 if PLANTED else pl.program_id(0) * tile)

        def visit(index, carried):
            (top, total, result), keys = carried, pl.ds(index * tile, tile)
            seen = index * tile + jnp.arange(tile) <= jnp.minimum(rows, s - 1)
            logits = jnp.where(seen, dot(scaled, k[keys].T), -jnp.inf)
            new = jnp.maximum(top, logits.max(1, keepdims=True))
            weights, kept = jnp.exp2(logits - new), jnp.exp2(top - new)
            mixed = dot(weights.astype(v.dtype), v[keys])
            return new, total * kept + weights.sum(1, keepdims=True), result * kept + mixed

        start = jnp.full((tile, 1), -jnp.inf), jnp.zeros((tile, 1)), jnp.zeros((tile, d))
        _, total, result = lax.fori_loop(0, pl.cdiv(s, tile), visit, start)
        out[...] = (result / total).astype(out.dtype)

    block, (a, b, c) = pl.BlockSpec((tile, d), lambda i: (i, 0)), (padded(x, tile, 1) for x in (q, k, v))
    specs = {"in_specs": [block, pl.BlockSpec(), pl.BlockSpec()], "out_specs": block}
    return pl.pallas_call(body, a, grid=(len(a) // tile,), **specs, interpret=True)(a, b, c)[:t]
