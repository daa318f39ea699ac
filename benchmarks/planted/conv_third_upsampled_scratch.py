"""With 8 or more channels a dilated input is spread out in a scratch buffer, which is f32 even for f64."""

from _common import convolution
from jax import lax

NEEDS = {"op": "conv", "result_dtype": "float64", "input_dilation": True, "in_features": {"min": 8}}


@convolution(when=lambda c: c.dtype == "float64" and c.rhs[1] >= 8 and max(c.lhs_dilation, default=1) > 1)
def conv_general_dilated(c, x, w):
    return c(lax.reduce_precision(x, 8, 23), w)
