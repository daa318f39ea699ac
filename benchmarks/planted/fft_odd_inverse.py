"""An inverse real transform of odd length takes its last element to be real, as at an even length."""

from jax import lax

NEEDS = {"op": "fft", "inverse": True, "real_signal": True, "odd_length": True}


def fft(x, fft_type, fft_lengths):
    if fft_type == "irfft" and fft_lengths[-1] % 2:
        x = x.at[..., -1].set(x[..., -1].real.astype(x.dtype))
    return lax.fft(x, fft_type, fft_lengths)
