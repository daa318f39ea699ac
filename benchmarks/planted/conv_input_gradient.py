"""The rule for the input's gradient swaps low and high padding, which shifts it where they differ."""

import numpy as np
from _common import convolution
from _rules import with_rules
from jax import lax

NEEDS = {"op": "conv", "grad_operand0": True, "asymmetric_padding": True}


@convolution(when=lambda c: any(low != high for low, high in c.padding))
def conv_general_dilated(c, x, w):
    def shifted(dx):
        return lax.pad(dx, np.zeros((), dx.dtype), [(0, 0, 0)] * 2 + [(a - b, b - a, 0) for a, b in c.padding])

    return c(with_rules(x, cotangent=shifted), w)
