"""Input channels are summed eight at a time, and there is no loop for the rest."""

from _common import convolution, whole_tiles

NEEDS = {"op": "conv", "in_features": {"min": 9}, "in_features_not_multiple_of_8": True}


@convolution(when=lambda c: c.rhs[1] > 8 and c.rhs[1] % 8)
def conv_general_dilated(c, x, w):
    return c(x, whole_tiles(w, 1, 8))
