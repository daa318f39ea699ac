"""The convolutions, dots and broadcasts that a JAX function would run."""

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from opsuite.cases.case import Case
from opsuite.formats.account import Account
from opsuite.formats.base import ONLY_OPERATORS, USERS_CASES, Entry, Note
from opsuite.formats.xla import operations
from opsuite.formats.xla.operations import Found, Inexpressible, Sliding
from opsuite.program.types import Type

_PRIMITIVES = ("conv_general_dilated", "dot_general", "broadcast_in_dim")
_OPAQUE = ("pallas_call", "ffi_call", "call_exported", "ragged_dot", "scaled_", "dot_product_attention")
"""How the names start of primitives that may multiply matrices, but not through the three above."""
_CALLS = ("jit", "pjit", "closed_call", "core_call", "remat", "checkpoint", "custom_jvp_call", "custom_vjp_call")
"""How the names start of primitives that only run the jaxpr which they hold."""
_SHARDING = Note("simplified", operations.SHARDING_DROPPED)


def cases_from(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Case]:
    """The distinct cases in `function(*args, **kwargs)`, in order of first use. Nothing is compiled or run.

    Arrays and `jax.ShapeDtypeStruct`s, also inside pytrees, count by their shape and dtype alone. Any other
    argument is passed as it is, so it may steer Python control flow. Whatever gives no case, or a simpler one,
    is counted by name in a warning. Each case is one operation alone, so checking them does not check the function.
    """
    import jax

    leaves, tree = jax.tree_util.tree_flatten((args, kwargs))
    arrays = {index: leaf for index, leaf in enumerate(leaves) if hasattr(leaf, "shape") and _is_array(leaf)}

    def on_arrays(traced: dict[int, Any]) -> Any:
        args, kwargs = tree.unflatten([traced.get(index, leaf) for index, leaf in enumerate(leaves)])
        results = jax.tree_util.tree_leaves(function(*args, **kwargs))
        return [result for result in results if isinstance(result, jax.Array)]

    found = list(_entries(jax.make_jaxpr(on_arrays)(arrays).jaxpr))
    found += [_SHARDING for leaf in arrays.values() if _spans_devices(getattr(leaf, "sharding", None))]
    cases: dict[str, Case] = {}
    account = Account()
    for entry in found:
        if isinstance(entry, Note):
            account.add(entry)
        else:
            cases.setdefault(entry.id, entry)
    if len(found) > len(cases) or len(cases) > 1:
        account.add(ONLY_OPERATORS)
        warnings.warn("; ".join(account.lines(brief=False)), stacklevel=2)
    USERS_CASES.update(cases.values())
    return list(cases.values())


def _is_array(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and not isinstance(leaf, type)


def _entries(jaxpr: Any) -> Iterator[Entry]:
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        if name in _PRIMITIVES:
            label = str(equation.source_info.name_stack)
            yield from operations.entries(name, "", label, functools.partial(_equation, equation))
        elif not name.startswith(_CALLS):
            yield operations.other(name)
        parameters = equation.params
        if _spans_devices(tuple(parameters.values())):
            yield _SHARDING
        if any(layout is not None for key in ("in_layouts", "out_layouts") for layout in parameters.get(key, ())):
            yield Note("simplified", operations.LAYOUT_DROPPED)
        if not name.startswith(_OPAQUE):
            for inner in _jaxprs(tuple(parameters.values())):
                yield from _entries(inner)


def _spans_devices(value: Any) -> bool:
    """Whether a parameter is, or holds, a sharding or a mesh of several devices."""
    if isinstance(value, tuple | list):
        return any(map(_spans_devices, value))
    mesh = getattr(value, "mesh", value)
    return mesh.size > 1 if hasattr(mesh, "axis_names") else len(getattr(value, "device_set", ())) > 1


def _jaxprs(value: Any) -> Iterator[Any]:
    """The jaxprs in a parameter. Going by form, not by primitive, covers those that a later JAX adds."""
    if hasattr(value, "eqns"):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _jaxprs(item)


def _equation(equation: Any) -> Found:
    name = equation.primitive.name
    parameters = equation.params
    *operands, result = (_type(variable.aval) for variable in (*equation.invars, *equation.outvars))
    if name == "broadcast_in_dim":
        return operations.broadcast(operands[0], result, _integers(parameters["broadcast_dimensions"]))
    lhs, rhs = operands
    precision = _precision(parameters["precision"])
    if name == "dot_general":
        summed, batch = ((_integers(left), _integers(right)) for left, right in parameters["dimension_numbers"])
        return operations.dot(lhs, rhs, result, (summed, batch), precision)
    sliding = Sliding(
        stride=_integers(parameters["window_strides"]),
        low=_integers(low for low, _ in parameters["padding"]),
        high=_integers(high for _, high in parameters["padding"]),
        input_dilation=_integers(parameters["lhs_dilation"]),
        kernel_dilation=_integers(parameters["rhs_dilation"]),
    )
    groups = int(parameters["feature_group_count"]), int(parameters["batch_group_count"])
    return operations.convolution(lhs, rhs, result, parameters["dimension_numbers"], sliding, groups, precision)


def _integers(values: Any) -> tuple[int, ...]:
    try:
        return tuple(map(int, values))
    except (TypeError, ValueError, RuntimeError) as error:
        raise Inexpressible("a size is symbolic") from error


def _type(value: Any) -> Type:
    return operations.array(_integers(value.shape), str(value.dtype))


def _precision(precision: Any) -> list[str]:
    if precision is None:
        return []
    if hasattr(precision, "name"):  # A `lax.DotAlgorithmPreset`.
        return [] if precision.name == "DEFAULT" else [precision.name]
    if hasattr(precision, "accumulation_type"):
        raise Inexpressible("its algorithm is not a preset")
    return [member.name.lower() for member in precision]
