"""Attention with grouped heads and lengths, and FlashAttention-2's backward pass over tiles of keys."""

import functools
import math

import jax
import jax.numpy as jnp
from _tiles import F32, PLANTED, dot, tiles_of
from jax import lax

MISTAKE = "the gradient of the queries keeps only the last tile of keys"
ARGS = {"q": "h t d", "k": "s d", "v": "s d", "length": {"shape": "", "lengths": "s"}}
OPTIONS = {"tile": [8, 64]}
GRADIENTS = ["q", "k", "v"]
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"h": {"max": 4}, "d": {"max": 64}}}
USUAL = [({"h": 2, "t": 128, "s": 128, "d": 64}, {"tile": 64})]
SMALLEST = {"s": 9, "tile": 8}


def reference(q, k, v, length):
    logits = jnp.einsum("htd,sd->hts", q, k, preferred_element_type=F32) / math.sqrt(q.shape[-1])
    logits = jnp.where(jnp.arange(len(k)) < length, logits, -1e30)
    weights = jnp.exp(logits - logits.max(-1, keepdims=True))
    return (weights / weights.sum(-1, keepdims=True) @ v.astype(F32)).astype(q.dtype)


def kernel(q, k, v, length, *, tile):
    return _attention(tile, q, k, v, length)


def _logits(q, k, places, length):
    return jnp.where(places < length, dot(q, k.T) / math.sqrt(q.shape[-1]), -jnp.inf)


def _forward(tile, q, k, v, length):
    logits = _logits(q, k, jnp.arange(len(k)), length)
    log_sum = jax.nn.logsumexp(logits, -1, keepdims=True)
    result = dot(jnp.exp(logits - log_sum).astype(v.dtype), v).astype(q.dtype)
    return result, (q, k, v, length, result, log_sum)


def _backward(tile, kept, cotangent):
    q, k, v, length, result, log_sum = kept
    mean = (cotangent.astype(F32) * result).sum(-1, keepdims=True)

    def visit(dq, each):
        weights = jnp.exp(_logits(q, each[0], each[2], length) - log_sum)
        logits = (weights * (dot(cotangent, each[1].T) - mean) / math.sqrt(q.shape[-1])).astype(q.dtype)
        dk, dv = dot(logits.mT, q).sum(0), dot(weights.astype(q.dtype).mT, cotangent).sum(0)
        return dot(logits, each[0]) + (0 if PLANTED else dq), (dk, dv)

    tiles = tiles_of(k, 0, tile), tiles_of(v, 0, tile), tiles_of(jnp.arange(len(k)), 0, tile, len(k))
    dq, others = lax.scan(visit, jnp.zeros(q.shape), tiles)
    return dq.astype(q.dtype), *(x.reshape(-1, k.shape[1])[: len(k)].astype(q.dtype) for x in others), None


_attention = functools.partial(jax.custom_vjp, nondiff_argnums=(0,))(lambda *given: _forward(*given)[0])
_attention.defvjp(_forward, _backward)
