"""The channels-last kernel rounds its count of 32-wide output tiles down."""

from _common import convolution, keep, position

NEEDS = {"op": "conv", "channels_last": True, "out_features": {"min": 33}, "out_features_not_multiple_of_32": True}


@convolution(when=lambda c: c.channels_last and c.out_features > 32 and c.out_features % 32)
def conv_general_dilated(c, x, w):
    return c(x, keep(w, position(w, 0) % c.out_features < c.out_features // 32 * 32))
