"""A real matrix near underflow is scaled up, and only the real parts of its eigenvalues are scaled back."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_eig": True, "dtype_family": ["float32", "float64"]}


def eig(a, **options):
    w, *vectors = lax.linalg.eig(a, **options)
    if jnp.iscomplexobj(a) or a.size == 0:
        return [w, *vectors]
    limits = jnp.finfo(a.dtype)
    small = float(limits.tiny) ** 0.5 / float(limits.eps)
    largest = lax.stop_gradient(abs(a).max((-2, -1)))[..., None]
    scale = small / jnp.where((largest > 0) & (largest < small), largest, small)
    return [lax.complex(w.real, w.imag * scale), *vectors]
