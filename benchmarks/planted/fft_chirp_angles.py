"""A length with a large prime factor gets its angles from products that are rounded to float32."""

import math

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "fft", "large_prime": True, "several_axes": False}


def fft(x, fft_type, fft_lengths):
    n = fft_lengths[-1]
    if fft_type != "fft" or len(fft_lengths) > 1 or n > 2048 or math.gcd(n, 210**11) == n:
        return lax.fft(x, fft_type, fft_lengths)
    index = jnp.arange(n, dtype="float32")
    matrix = jnp.exp(-2j * jnp.pi / n * jnp.outer(index, index))
    return jnp.matmul(x, matrix.astype(x.dtype), precision="highest")
