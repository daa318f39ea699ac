"""The butterfly of radix 7 has constants of 12 digits, which are too few for double precision."""

import jax.numpy as jnp
import numpy as np
from jax import lax

NEEDS = {"op": "fft", "transform": "fft", "dtype": "complex128"}


def fft(x, fft_type, fft_lengths):
    n = fft_lengths[-1]
    if fft_type != "fft" or x.dtype != np.complex128 or n % 7 or x.size == 0:
        return lax.fft(x, fft_type, fft_lengths)
    butterfly = np.exp(-2j * np.pi / 7 * np.outer(range(7), range(7))).round(12)
    twiddles = np.exp(-2j * np.pi / n * np.outer(range(7), range(n // 7)))
    parts = (butterfly @ x.reshape(*x.shape[:-1], 7, n // 7)) * twiddles
    spectrum = lax.fft(parts, "fft", (n // 7,)).mT.reshape(x.shape)
    return jnp.fft.fftn(spectrum, axes=range(-len(fft_lengths), -1)) if len(fft_lengths) > 1 else spectrum
