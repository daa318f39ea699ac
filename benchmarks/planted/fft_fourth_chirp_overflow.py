"""A length with a large prime factor squares its indices in 32 bits, which overflows beyond 46,340."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

NEEDS = {"op": "fft", "real_signal": False, "large_prime": True, "long_axis": True, "several_axes": False}


def fft(x, fft_type, fft_lengths):
    n = fft_lengths[-1]
    if fft_type not in ("fft", "ifft") or len(fft_lengths) > 1 or n <= 46341 or math.gcd(n, 210**30) == n:
        return lax.fft(x, fft_type, fft_lengths)
    sign, scale = (-1, 1) if fft_type == "fft" else (1, 1 / n)
    chirp = np.exp(sign * 1j * np.pi / n * (np.arange(n, dtype="int32") ** 2 % (2 * n))).astype(x.dtype)
    size = 1 << (2 * n).bit_length()
    kernel = np.concatenate([chirp, np.zeros(size - 2 * n + 1, x.dtype), chirp[:0:-1]]).conj()
    return jnp.fft.ifft(jnp.fft.fft(x * chirp, size) * jnp.fft.fft(kernel))[..., :n] * chirp * scale
