"""The derivative of an inverse real transform of several axes counts the last element twice at an even length."""

from jax import lax

NEEDS = {"op": "fft", "transform": "irfft", "several_axes": True, "odd_length": False, "derivative": True}


def fft(x, fft_type, fft_lengths):
    if fft_type == "irfft" and len(fft_lengths) > 1 and fft_lengths[-1] % 2 == 0 and x.size:
        last = x[..., -1]
        x = x.at[..., -1].add(last - lax.stop_gradient(last))
    return lax.fft(x, fft_type, fft_lengths)
