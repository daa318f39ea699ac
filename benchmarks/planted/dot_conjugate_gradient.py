"""The rule for the right operand's gradient conjugates it, as other frameworks do and JAX does not."""

import jax.numpy as jnp
from _common import contraction
from _rules import with_rules

NEEDS = {"op": "dot", "grad_operand1": True, "dtype_family": "complex"}


@contraction(when=lambda d: d.dtype.startswith("complex"))
def dot_general(d, a, b):
    return d(a, with_rules(b, cotangent=jnp.conj))
