"""The program of `model.py` after a refactoring that changed a number.

Run: opsuite diff examples/model.py examples/model_refactored.py
"""

import jax
import model


def function(w, x):
    x = jax.nn.gelu(x @ w)
    return x * jax.lax.rsqrt((x**2).mean(-1, keepdims=True) + 1e-6)


args = model.args
