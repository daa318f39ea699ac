"""A program: one small layer of a model, with its values.

Run: opsuite run --whole examples/model.py
"""

import jax
import numpy as np


def function(w, x):
    x = jax.nn.gelu(x @ w)
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)


rng = np.random.default_rng(0)
args = (rng.normal(size=(32, 32)).astype("float32") / 6, rng.normal(size=(8, 32)).astype("float32"))
