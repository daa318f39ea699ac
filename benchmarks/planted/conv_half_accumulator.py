"""Sums of more than 32 bf16 products are kept in bf16, although an f32 result was asked for."""

import math

from _common import convolution
from jax import lax

NEEDS = {"op": "conv", "dtype": "bfloat16", "result_dtype": "float32", "terms": {"min": 33}}


@convolution(when=lambda c: (c.dtype, c.result_dtype) == ("bfloat16", "float32") and math.prod(c.rhs[1:]) > 32)
def conv_general_dilated(c, x, w):
    return lax.reduce_precision(c(x, w), exponent_bits=8, mantissa_bits=7)
