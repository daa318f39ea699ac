"""The factorisations, solves and products of `jax.lax.linalg`."""
