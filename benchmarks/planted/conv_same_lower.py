"""`SAME_LOWER` is treated as `SAME`, which puts an odd cell of padding at the other end."""

from _common import convolution

NEEDS = {"op": "conv", "padding": "SAME_LOWER", "asymmetric_padding": True}


@convolution(when=lambda c: c.named_padding == "SAME_LOWER")
def conv_general_dilated(c, x, w):
    return c(x, w, padding=[(high, low) for low, high in c.padding])
