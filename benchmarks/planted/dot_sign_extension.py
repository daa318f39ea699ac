"""uint8 is sign-extended on its way into a wider accumulator."""

import jax.numpy as jnp
from _common import contraction
from jax import lax

NEEDS = {"op": "dot", "dtype": "uint8", "mixed_result": True}


@contraction(when=lambda d: d.dtype == "uint8" and d.preferred_element_type not in (None, "uint8", jnp.uint8))
def dot_general(d, a, b):
    return d(lax.bitcast_convert_type(a, jnp.int8).astype(d.preferred_element_type), b.astype(d.preferred_element_type))
