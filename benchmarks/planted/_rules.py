"""An identity whose rules for `jvp`, `grad` and `vmap` can each be made wrong, leaving the others right.

`custom_vjp` would forbid `jvp`, and a wrong `custom_jvp` would spoil `grad` too.
"""

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

_identity = Primitive("identity")


def _same(x):
    return x


def with_rules(x, *, tangent=_same, cotangent=_same, batched=_same):
    """`x` itself. `batched` is given all the examples, along the leading axis."""
    return _identity.bind(x, value=_same, tangent=tangent, cotangent=cotangent, batched=batched)


def _value(x, *, value, **rules):
    return value(x)


def _jvp(primals, tangents, **rules):
    return _identity.bind(*primals, **rules), _identity.bind(*tangents, **rules | {"value": rules["tangent"]})


def _transpose(g, x, *, cotangent, **rules):
    return [g if isinstance(g, ad.Zero) else cotangent(g)]


def _batch(operands, axes, *, batched, **rules):
    examples = batched(jnp.moveaxis(operands[0], axes[0], 0))
    return _identity.bind(examples, batched=_same, **{name: jax.vmap(rule) for name, rule in rules.items()}), 0


_identity.def_impl(_value)
_identity.def_abstract_eval(lambda x, **rules: x)
mlir.register_lowering(_identity, mlir.lower_fun(_value, multiple_results=False))
ad.primitive_jvps[_identity] = _jvp
ad.primitive_transposes[_identity] = _transpose
batching.primitive_batchers[_identity] = _batch
