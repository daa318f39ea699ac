"""One decoding step of attention over a cache filled up to `last`, with the log-sum-exp of the scores."""

import os

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "unused cache slots get a score of -10000, which very negative real scores fall below"
MASKED = -1e4 if PLANTED else -1e30


def kernel(q, k, v, last, *, tile):
    (b, h, d), s = q.shape, k.shape[1]
    chunks = pl.cdiv(s, tile)
    k, v = (jnp.pad(a, ((0, 0), (0, -s % tile), (0, 0))) for a in (k, v))

    def attend(q_ref, k_ref, v_ref, last_ref, acc_ref, top_ref, total_ref):
        used = pl.program_id(1) * tile + jnp.arange(tile) <= last_ref[0]
        scores = jnp.dot(q_ref[...], k_ref[...].T, preferred_element_type=jnp.float32) * d**-0.5
        scores = jnp.where(used, scores, MASKED)
        top = scores.max(1)
        p = jnp.exp(scores - top[:, None])
        acc_ref[...] = jnp.dot(p, v_ref[...].astype(jnp.float32))
        top_ref[...], total_ref[...] = top, p.sum(1)

    cache = pl.BlockSpec((None, tile, d), lambda i, c: (i, c, 0))
    stat = pl.BlockSpec((None, None, h), lambda i, c: (i, c, 0))
    stats = jax.ShapeDtypeStruct((b, chunks, h), jnp.float32)
    acc, tops, totals = pl.pallas_call(
        attend,
        out_shape=[jax.ShapeDtypeStruct((b, chunks, h, d), jnp.float32), stats, stats],
        grid=(b, chunks),
        in_specs=[
            pl.BlockSpec((None, h, d), lambda i, c: (i, 0, 0)),
            cache,
            cache,
            pl.BlockSpec((1,), lambda i, c: (i,)),
        ],
        out_specs=[pl.BlockSpec((None, None, h, d), lambda i, c: (i, c, 0, 0)), stat, stat],
        interpret=True,
    )(q, k, v, last)
    top = tops.max(1)
    weight = jnp.exp(tops - top[:, None])
    total = (weight * totals).sum(1)
    return ((weight[..., None] * acc).sum(1) / total[..., None]).astype(q.dtype), top + jnp.log(total)


def reference(q, k, v, last):
    scores = jnp.einsum("bhd,bsd->bhs", q, k, preferred_element_type=jnp.float32) * q.shape[-1] ** -0.5
    scores = jnp.where(jnp.arange(k.shape[1]) <= last[:, None, None], scores, -jnp.inf)
    return jnp.einsum("bhs,bsd->bhd", jax.nn.softmax(scores), v).astype(q.dtype), jax.nn.logsumexp(scores, -1)


ARGS = {"q": "b h d", "k": "b s d", "v": "b s d", "last": {"shape": "b", "indexes": "s"}}
OPTIONS = {"tile": [8, 32, 128]}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"b": {"max": 8}, "h": {"max": 16}, "d": {"max": 128}}}
USUAL = [({"b": 2, "h": 8, "s": 256, "d": 64}, {"tile": 128}), ({"b": 4, "h": 4, "s": 100, "d": 128}, {"tile": 32})]
SMALLEST = {"tile": 8}
