"""The f32 kernel for dense 3x3 filters at stride 1 keeps its packed filters in bf16."""

from _common import convolution
from jax import lax

NEEDS = {
    "op": "conv",
    "result_dtype": "float32",
    "spatial_axes": 2,
    "kernel_size": 3,
    "strided": False,
    "terms": {"min": 9},
}


@convolution(
    when=lambda c: c.dtype == c.result_dtype == "float32" and c.rhs[2:] == c.extents == (3, 3) and not c.strided
)
def conv_general_dilated(c, x, w):
    return c(x, lax.reduce_precision(w, 8, 7))
