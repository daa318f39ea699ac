"""What any caller of JAX's tracing needs."""

import contextlib
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def in_64_bit_mode(on: bool) -> Iterator[None]:
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", on)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", before)
