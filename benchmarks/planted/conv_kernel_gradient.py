"""The rule for the kernel's gradient takes a dilated input for a transposed convolution, and flips the taps."""

from _common import convolution
from _rules import with_rules
from jax import lax

NEEDS = {"op": "conv", "grad_operand1": True, "input_dilation": True, "kernel_size": {"min": 2}}


@convolution(when=lambda c: max(c.lhs_dilation, default=1) > 1)
def conv_general_dilated(c, x, w):
    return c(x, with_rules(w, cotangent=lambda dw: lax.rev(dw, range(2, dw.ndim))))
