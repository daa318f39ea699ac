"""A long inverse transform is split into a matrix, and its last transpose takes that matrix to be square."""

from jax import lax

NEEDS = {"op": "fft", "transform": "ifft", "power_of_two": True, "several_axes": False}


def fft(x, fft_type, fft_lengths):
    y = lax.fft(x, fft_type, fft_lengths)
    n = fft_lengths[-1]
    if fft_type != "ifft" or len(fft_lengths) > 1 or n < 2048 or n & (n - 1):
        return y
    rows = 1 << n.bit_length() // 2
    split = (*y.shape[:-1], rows, n // rows)
    return y.reshape(split).mT.reshape(split).mT.reshape(y.shape)
