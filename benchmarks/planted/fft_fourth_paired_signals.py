"""Two real signals share one complex transform, so a small one gets the rounding errors of a large neighbour."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "fft", "transform": "rfft", "several_axes": False, "batched": True}


def fft(x, fft_type, fft_lengths):
    n = fft_lengths[-1]
    if fft_type != "rfft" or len(fft_lengths) > 1 or x.size == 0 or x.size // n % 2:
        return lax.fft(x, fft_type, fft_lengths)
    pairs = x.reshape(-1, 2, n)
    both = lax.fft(lax.complex(pairs[:, 0], pairs[:, 1]), "fft", fft_lengths)
    mirrored = jnp.roll(both[:, ::-1], 1, -1).conj()
    spectra = jnp.stack([(both + mirrored) * 0.5, (both - mirrored) * -0.5j], 1)
    return spectra[..., : n // 2 + 1].reshape(*x.shape[:-1], -1)
