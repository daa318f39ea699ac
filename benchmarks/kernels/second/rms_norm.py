"""RMS normalisation with a gain, whose backward pass recomputes the row norms."""

import functools
import os

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "the backward pass adds epsilon outside the square root"
EPSILON = 1e-6


def forward_rows(x_ref, gain_ref, out_ref):
    x = x_ref[...]
    out_ref[...] = x * lax.rsqrt(jnp.mean(x * x, 1, keepdims=True) + EPSILON) * gain_ref[...]


def backward_rows(x_ref, gain_ref, dy_ref, dx_ref, dgain_ref, *, m):
    x, dy, tile = x_ref[...], dy_ref[...], x_ref.shape[0]
    power = jnp.mean(x * x, 1, keepdims=True)
    inverse = 1 / (jnp.sqrt(power) + EPSILON) if PLANTED else lax.rsqrt(power + EPSILON)
    normal, scaled = x * inverse, dy * gain_ref[...]
    dx_ref[...] = inverse * (scaled - normal * jnp.mean(scaled * normal, 1, keepdims=True))
    inside = pl.program_id(0) * tile + jnp.arange(tile)[:, None] < m
    dgain_ref[...] = jnp.where(inside, dy * normal, 0).sum(0, keepdims=True)


def kernel(x, gain, *, tile):
    m, d = x.shape
    call = functools.partial(pl.pallas_call, grid=(pl.cdiv(m, tile),), interpret=True)
    rows, whole = pl.BlockSpec((tile, d), lambda i: (i, 0)), pl.BlockSpec((d,), lambda i: (0,))
    like_x = jax.ShapeDtypeStruct(x.shape, x.dtype)

    @jax.custom_vjp
    def norm(x, gain):
        return call(forward_rows, like_x, in_specs=[rows, whole], out_specs=rows)(x, gain)

    def backward(saved, dy):
        dx, partials = call(
            functools.partial(backward_rows, m=m),
            [like_x, jax.ShapeDtypeStruct((pl.cdiv(m, tile), d), like_x.dtype)],
            in_specs=[rows, whole, rows],
            out_specs=[rows, pl.BlockSpec((1, d), lambda i: (i, 0))],
        )(*saved, dy)
        return dx, partials.sum(0)

    norm.defvjp(lambda x, gain: (norm(x, gain), (x, gain)), backward)
    return norm(x, gain)


def reference(x, gain):
    return x / jnp.sqrt(jnp.mean(jnp.square(x), -1, keepdims=True) + EPSILON) * gain


ARGS = {"x": "m d", "gain": "d"}
OPTIONS = {"tile": [8, 32, 128]}
GRADIENTS = ["x", "gain"]
USUAL = [({"m": 128, "d": 256}, {"tile": 32}), ({"m": 50, "d": 512}, {"tile": 8})]
SMALLEST = {"tile": 8}
