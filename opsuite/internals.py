"""What opsuite needs of JAX and Hypothesis, and they do not make public. Nothing else touches their private names.

The exceptions are `cases/compiled.py` and `subjects/interpreter.py`, which a reproducer must run without opsuite.
"""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Mapping, Sequence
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
class PallasCall:
    is_interpreted_as_tpu: bool
    written_arguments: tuple[int, ...]
    """The arguments of the whole program that it writes to in place, though no result is aliased to them."""


def pallas_calls(jaxpr: Any, arguments: Mapping[Any, int] | None = None) -> list[PallasCall]:
    """`arguments` are the variables that hold the very buffers of the whole program's arguments."""
    from jax.extend import core

    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    arguments = {x: slot for slot, x in enumerate(jaxpr.invars)} if arguments is None else arguments
    calls = []
    for equation in jaxpr.eqns:
        slots = [None if isinstance(x, core.Literal) else arguments.get(x) for x in equation.invars]
        if "interpret" in equation.params:
            written = (slots[operand] for operand in _written_operands(equation))
            is_tpu = type(equation.params["interpret"]).__name__ == "InterpretParams"
            calls.append(PallasCall(is_tpu, tuple(slot for slot in written if slot is not None)))
            continue
        for inner in core.jaxprs_in_params(equation.params):
            is_call = equation.primitive.name in ("jit", "pjit", "custom_jvp_call", "custom_vjp_call")
            passed = {x: slot for x, slot in zip(inner.invars, slots) if is_call and slot is not None}
            calls += pallas_calls(inner, passed)
    return calls


def _written_operands(equation: Any) -> Iterator[int]:
    """A block that is smaller than its array is a copy, which a kernel may use as it likes."""
    if equation.primitive.name != "pallas_call":
        return
    grid = equation.params["grid_mapping"]
    body = equation.params["jaxpr"]
    effects = (x for x in body.effects if type(x).__name__ in ("WriteEffect", "AccumEffect"))
    written = [body.invars[x.input_index] if hasattr(x, "input_index") else x.input for x in effects]
    aliased = [operand for operand, _ in equation.params["input_output_aliases"]]
    for index, block in enumerate(grid.block_mappings[: grid.num_inputs]):
        operand = grid.num_index_operands + index
        is_in_place = str(block.block_aval.memory_space) in ("any", "hbm") or not grid.grid
        if is_in_place and operand not in aliased and any(body.invars[operand] is x for x in written):
            yield grid.num_dynamic_grid_bounds + operand


@dataclasses.dataclass(frozen=True)
class CallbackFailure:
    error: Exception
    place: tuple[str, int] | None
    """The file and the line of the kernel that it was interpreting."""


@contextlib.contextmanager
def direct_callbacks(failures: list[CallbackFailure]) -> Iterator[None]:
    """Lists what Pallas's interpreter raises, of which XLA would keep only the text.

    Its callbacks also get NumPy arrays. Making JAX arrays of those takes most of an interpreted kernel's time.
    """
    import numpy as np
    from jax._src import callback, source_info_util

    usual = callback.io_callback_impl

    def direct(*args: Any, **params: Any) -> Any:
        function = getattr(params["callback"], "callback_func", None)
        module = getattr(getattr(function, "func", function), "__module__", None) or ""
        if not module.startswith(("jax._src.pallas.mosaic.interpret.interpret", "opsuite.subjects.interpreter")):
            return usual(*args, **params)
        try:
            return [np.asarray(x) for x in params["callback"](*map(np.array, args))]
        except Exception as error:
            source = getattr(function, "keywords", {}).get("source_info")
            frame = source and source_info_util.user_frame(source.traceback)
            failures.append(CallbackFailure(error, (frame.file_name, frame.start_line) if frame else None))
            raise

    callback.io_callback_impl = direct
    try:
        yield
    finally:
        callback.io_callback_impl = usual


def reset_interpreter() -> None:
    """After it has raised. The token that orders its callbacks holds the error too."""
    from jax._src import dispatch
    from jax.experimental.pallas import tpu

    tpu.reset_tpu_interpret_mode_state()
    dispatch.runtime_tokens.clear()


def interpret_mode() -> Any:
    """The mode of Pallas's TPU interpreter that is in force here, if any."""
    setting = getattr(sys.modules.get("jax._src.config"), "pallas_tpu_interpret_mode_context_manager", None)
    return setting.value if setting else None


def explicit_examples(test: Any) -> list[dict[str, Any]]:
    """The keywords of each `@example` on a test. Changing one changes the example."""
    return [example.kwargs for example in getattr(test, "hypothesis_explicit_examples", ())]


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
