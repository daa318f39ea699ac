"""What any caller of JAX's tracing needs."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax


@contextlib.contextmanager
def in_64_bit_mode(on: bool) -> Iterator[None]:
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", on)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", before)


def module_arguments(lowered: Any, leaves: Sequence[int]) -> list[Any]:
    """For each argument of the lowered module: one of `leaves`, or the constant that JAX passes there.

    JAX drops the arguments that are not used and passes large constants first, and has no public word on either.
    """
    every = [*getattr(lowered._lowering, "const_args", ()), *leaves]
    return [every[index] for index in sorted(lowered._lowering.compile_args["kept_var_idx"])]
