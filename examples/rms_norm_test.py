"""A Pallas kernel as a Hypothesis test. Run it with pytest."""

import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

import opsuite


def rms_norm(x, gain, *, rows):
    def body(x, gain, out):
        out[...] = x[...] * gain[...] / jnp.sqrt(jnp.mean(x[...] ** 2, 1, keepdims=True) + 1e-6)

    block = pl.BlockSpec((rows, x.shape[1]), lambda i: (i, 0))
    specs = {"in_specs": [block, pl.BlockSpec()], "out_specs": block}
    return pl.pallas_call(body, x, grid=(pl.cdiv(len(x), rows),), **specs, interpret=True)(x, gain)


def reference(x, gain):
    return x * lax.rsqrt(jnp.mean(x**2, -1, keepdims=True) + 1e-6) * gain


test_rms_norm = opsuite.kernel_test(rms_norm, reference, {"x": "m d", "gain": "d"}, options={"rows": [8, 64]})
