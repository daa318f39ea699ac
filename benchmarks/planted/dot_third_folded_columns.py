"""With no batch and over 8 columns, the `vmap` rule lays its examples end to end and reads them back interleaved."""

import jax.numpy as jnp
from _common import contraction
from _rules import with_rules

NEEDS = {"op": "dot", "vmap_operand1": True, "batched": False, "n": {"min": 9}}


@contraction(when=lambda d: not d.batch and d.n > 8)
def dot_general(d, a, b):
    def interleaved(mapped):
        folded = jnp.moveaxis(mapped, 0, -2)
        return jnp.moveaxis(folded.reshape(*mapped.shape[1:], mapped.shape[0]), -1, 0)

    return d(a, with_rules(b, batched=interleaved))
