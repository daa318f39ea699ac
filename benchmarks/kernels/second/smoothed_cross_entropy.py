"""The cross-entropy of each row of logits against a smoothed label, in one pass over the classes."""

import os

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "the gradient spreads the smoothing over the padded number of classes"
SMOOTHING = 0.1


def kernel(logits, labels, *, tile):
    (t, v), dtype = logits.shape, logits.dtype
    padded = pl.cdiv(v, tile) * tile

    def row_losses(x_ref, label_ref, loss_ref, top_ref, total_ref):
        def step(j, carry):
            top, total, gap, picked = carry
            x, cols = x_ref[:, pl.ds(j * tile, tile)].astype(jnp.float32), j * tile + jnp.arange(tile)
            x = jnp.where(cols < v, x, -jnp.inf)
            new = jnp.maximum(top, x.max(1, keepdims=True))
            total = total * jnp.exp(top - new) + jnp.exp(x - new).sum(1, keepdims=True)
            # `gap` sums the distances below the maximum, which stay small when all logits share an offset.
            gap += j * tile * (new - top) + jnp.where(cols < v, new - x, 0).sum(1, keepdims=True)
            return new, total, gap, picked + jnp.where(cols == label_ref[...], x, 0).sum(1, keepdims=True)

        start = x_ref[:, :1].astype(jnp.float32)
        top, total, gap, picked = lax.fori_loop(0, padded // tile, step, (start, *[jnp.zeros_like(start)] * 3))
        loss_ref[...] = jnp.log(total) + (1 - SMOOTHING) * (top - picked) + SMOOTHING * gap / v
        top_ref[...], total_ref[...] = top, total

    def forward(logits, labels):
        rows, column = pl.BlockSpec((8, padded), lambda i: (i, 0)), pl.BlockSpec((8, 1), lambda i: (i, 0))
        out, specs = (
            [jax.ShapeDtypeStruct((t, 1), jnp.float32)] * 3,
            {"in_specs": [rows, column], "out_specs": [column] * 3},
        )
        call = pl.pallas_call(row_losses, out, grid=(pl.cdiv(t, 8),), **specs, interpret=True)
        loss, top, total = call(logits, labels[:, None])
        return loss[:, 0], (logits, labels, top, total)

    def backward(saved, dloss):
        logits, labels, top, total = saved
        target = (1 - SMOOTHING) * (jnp.arange(v) == labels[:, None]) + SMOOTHING / (padded if PLANTED else v)
        return (dloss[:, None] * (jnp.exp(logits - top) / total - target)).astype(dtype), None

    loss = jax.custom_vjp(lambda logits, labels: forward(logits, labels)[0])
    loss.defvjp(forward, backward)
    return loss(logits, labels)


def reference(logits, labels):
    target = (1 - SMOOTHING) * jax.nn.one_hot(labels, logits.shape[1]) + SMOOTHING / logits.shape[1]
    return -(target * jax.nn.log_softmax(logits.astype(jnp.float32))).sum(-1)


ARGS = {"logits": "t v", "labels": {"shape": "t", "indexes": "v"}}
OPTIONS = {"tile": [8, 32, 128]}
GRADIENTS = ["logits"]
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"v": {"min": 2}}}
USUAL = [({"t": 32, "v": 512}, {"tile": 128}), ({"t": 16, "v": 1000}, {"tile": 128})]
SMALLEST = {"tile": 8}
