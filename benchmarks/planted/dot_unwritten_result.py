"""The batched kernel returns early when K is 0, and leaves the result as it found it."""

import jax.numpy as jnp
from _common import contraction

NEEDS = {"op": "dot", "k_is_zero": True, "batched": True, "batch": {"min": 1}, "m": {"min": 1}, "n": {"min": 1}}


@contraction(when=lambda d: d.k == 0 and d.batch)
def dot_general(d, a, b):
    return jnp.ones_like(d(a, b))
