"""A strided kernel's gradient is summed over 8 examples at a time, and each chunk overwrites the one before."""

import jax.numpy as jnp
from _common import convolution, position
from _rules import with_rules
from jax import lax

NEEDS = {"op": "conv", "grad_operand1": True, "strided": True, "batch": {"min": 9}}


@convolution(when=lambda c: c.strided and c.shape[0] > 8)
def conv_general_dilated(c, x, w):
    overwritten = c(x, with_rules(w, cotangent=jnp.zeros_like))
    return lax.select(position(overwritten, 0) < (c.shape[0] - 1) // 8 * 8, overwritten, c(x, w))
