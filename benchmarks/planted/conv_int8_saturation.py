"""int8 products are added with a 16-bit instruction that saturates."""

import jax.numpy as jnp
from _common import convolution

NEEDS = {"op": "conv", "dtype": "int8", "result_dtype": "int32", "terms": {"min": 2}}


@convolution(when=lambda c: (c.dtype, c.result_dtype) == ("int8", "int32"))
def conv_general_dilated(c, x, w):
    return jnp.clip(c(x, w), -(2**15), 2**15 - 1)
