"""A gated matmul with a backward pass of its own."""

import jax
import jax.numpy as jnp
from _tiles import F32, PLANTED, dot

MISTAKE = "the gradient of SiLU leaves out its second term"
ARGS = {"x": "m k", "gate": "k n", "up": "k n"}
GRADIENTS = ["x", "gate", "up"]
DOMAIN = {"dtypes": ["float32", "bfloat16"]}
USUAL = [({"m": 64, "k": 128, "n": 256}, {})]
SMALLEST = {}


def reference(x, gate, up):
    a, b = (jnp.dot(x, w, preferred_element_type=F32) for w in (gate, up))
    return (jax.nn.silu(a) * b).astype(x.dtype)


@jax.custom_vjp
def kernel(x, gate, up):
    return _forward(x, gate, up)[0]


def _forward(x, gate, up):
    a, b = jnp.split(dot(x, jnp.concatenate([gate, up], 1)), 2, 1)
    return (a * b / (1 + jnp.exp(-a))).astype(x.dtype), (x, gate, up, a, b)


def _backward(kept, cotangent):
    (x, gate, up, a, b), opening = kept, jax.nn.sigmoid(kept[3])
    slope = opening if PLANTED else opening * (1 + a * (1 - opening))
    da, db = (cotangent * b * slope).astype(x.dtype), (cotangent * a * opening).astype(x.dtype)
    return tuple(each.astype(x.dtype) for each in (dot(da, gate.T) + dot(db, up.T), dot(x.T, da), dot(x.T, db)))


kernel.defvjp(_forward, _backward)
