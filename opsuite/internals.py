"""What opsuite needs of JAX and Hypothesis, and they do not make public. Nothing else touches their private names.

The one exception is the text in `cases/compiled.py`, which a reproducer must run without opsuite.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any


def module_arguments(lowered: Any, leaves: Sequence[int]) -> list[Any]:
    """For each argument of the lowered module: one of `leaves`, or the constant that JAX passes there.

    JAX drops the arguments that are not used, and passes large constants first.
    """
    every = [*getattr(lowered._lowering, "const_args", ()), *leaves]
    return [every[index] for index in sorted(lowered._lowering.compile_args["kept_var_idx"])]


def compile_settings(lowered: Any) -> dict[str, Any]:
    """The callbacks and the compiler's options that JAX compiles the lowered module with."""
    options = dict(getattr(lowered._lowering, "_compiler_options_kvs", ()))
    return {"callbacks": lowered._lowering.compile_args["host_callbacks"], **options}


def lowered_with_rules(traced: Any, platform: str, rules: Any) -> Any:
    """`rules` are pairs of a primitive and the lowering rule that replaces its own."""
    from jax.interpreters import mlir

    parameters = mlir.LoweringParameters(override_lowering_rules=rules)
    return traced.lower(lowering_platforms=(platform,), _private_parameters=parameters)


def parsed_hlo(text: str) -> Any:
    from jaxlib import xla_client

    parser = getattr(xla_client, "hlo", None) or xla_client._xla  # It moved in jax 0.10.
    return parser.hlo_module_from_text(text)


def hlo_as_stablehlo(module: Any) -> bytes:
    from jax.extend import mlir
    from jaxlib import xla_client

    converter = mlir if hasattr(mlir, "hlo_to_stablehlo") else xla_client._xla.mlir  # It is private in jax 0.6.
    return bytes(converter.hlo_to_stablehlo(module.as_serialized_hlo_module_proto()))


@dataclasses.dataclass(frozen=True)
class Example:
    """The one that Hypothesis is running. Where a name has moved, `check` is only slower or needs `deadline=None`."""

    test: Any
    is_final: bool
    draw_times: dict[str, float]
    """Hypothesis takes these off the time that counts toward the deadline."""


def current_example() -> Example:
    from hypothesis import control

    context = control.current_build_context()
    return Example(
        test=getattr(context, "wrapped_test", None),
        is_final=getattr(context, "is_final", True),
        draw_times=getattr(context.data, "draw_times", {}),
    )
