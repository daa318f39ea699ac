"""The recurrence h = sigmoid(gate) * h + x, computed in chunks, with every state and the last one."""

import os

import jax
import jax.numpy as jnp
from jax import lax

PLANTED = "OPSUITE_PLANTED" in os.environ
MISTAKE = "the state handed to the next chunk leaves out the state that came in"


def kernel(x, gate, *, chunk):
    t, d = x.shape
    # Padded steps keep the state as it is: they add zero and decay by one.
    padding = ((0, -t % chunk), (0, 0))
    inputs = jnp.pad(x, padding).reshape(-1, chunk, d)
    decays = jnp.pad(jax.nn.sigmoid(gate), padding, constant_values=1).reshape(-1, chunk, d)

    def compose(early, late):
        return early[0] * late[0], early[1] * late[0] + late[1]

    def step(state, block):
        decay, local = lax.associative_scan(compose, block)
        states = local + decay * state
        return (local if PLANTED else states)[-1], states

    _, states = lax.scan(step, jnp.zeros(d, x.dtype), (decays, inputs))
    return states.reshape(-1, d)[:t], states[-1, -1]


def reference(x, gate):
    def step(h, row):
        h = jax.nn.sigmoid(row[1]) * h + row[0]
        return h, h

    last, states = lax.scan(step, jnp.zeros_like(x[0]), (x, gate))
    return states, last


ARGS = {"x": "t d", "gate": "t d"}
OPTIONS = {"chunk": [8, 16, 64]}
USUAL = [({"t": 256, "d": 64}, {"chunk": 64}), ({"t": 100, "d": 32}, {"chunk": 16})]
SMALLEST = {"t": 17, "chunk": 8}
