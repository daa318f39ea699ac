"""An inverse transform of three axes is divided by the lengths of only two."""

from jax import lax

NEEDS = {"op": "fft", "inverse": True, "spatial_axes": 3}


def fft(x, fft_type, fft_lengths):
    result = lax.fft(x, fft_type, fft_lengths)
    return result * fft_lengths[0] if fft_type.startswith("i") and len(fft_lengths) == 3 else result
