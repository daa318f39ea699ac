"""A transform of three axes drops a middle length of 1 from its plan, but not from the array's axes."""

from jax import lax

NEEDS = {"op": "fft", "spatial_axes": 3, "unit_length": True}


def fft(x, fft_type, fft_lengths):
    if len(fft_lengths) == 3 and fft_lengths[1] == 1:
        fft_lengths = fft_lengths[1:]
    return lax.fft(x, fft_type, fft_lengths)
