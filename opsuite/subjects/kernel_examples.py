"""A kernel that declares no shapes, and comes with example arguments. They give it the declarations that it lacks."""

import collections
import contextlib
import dataclasses
import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opsuite.errors import InputError
from opsuite.importer.calling import type_of
from opsuite.importer.scaling import Scaling, scaling_of, stay_in_float32
from opsuite.ops.kernel.declarations import named_by, parameters_of
from opsuite.ops.kernel.signature import FORMS, Example, Named
from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Type
from opsuite.results.symptoms import first_line
from opsuite.subjects.example_structure import as_table, fields_of
from opsuite.subjects.kernel_executable import interpreting

_DECLARATIONS = ("OPTIONS", "GRADIENTS", "DOMAIN", "OPERAND_BITS", "__file__", "_interpret_mode")
# The values of a float argument are made up to this size.
_SMALL = 1 << 22


def has_examples(namespace: Any) -> bool:
    return isinstance(getattr(namespace, "args", None), tuple | list) or hasattr(namespace, "create_inputs")


def _function_name(namespace: Any, role: str, shown: str) -> str:
    for name in (role, "workload", "function"):
        if callable(getattr(namespace, name, None)):
            return name
    raise InputError(f"{shown} must define `{role}` or `workload`")


@dataclasses.dataclass(frozen=True)
class _Example:
    type: Type | None
    """None for what is no array."""
    value: Any
    """None for a large array of floats, which is never made."""


def declared(kernels: Any, references: Any, shown: str, reference_file: str | None) -> types.SimpleNamespace:
    """What a kernel file would define. `_binding` is the source that turns the user's module into that."""
    home = references if has_examples(references) else kernels
    where = reference_file if reference_file and home is references else shown
    if not has_examples(home):
        raise InputError(f"{reference_file or shown} must define `args` or `create_inputs`")
    name = _function_name(kernels, "kernel", shown)
    reference = getattr(references, _function_name(references, "reference", reference_file or shown))
    keywords = _keywords(home)
    try:
        examples = _examples(home, keywords)
    except Exception as error:
        raise InputError(f"{where}: its example arguments cannot be made: {first_line(error)}") from None
    lengths = sorted({size for each in examples if each.type for size in each.type.shape})
    file = types.SimpleNamespace(**{key: getattr(kernels, key) for key in _DECLARATIONS if hasattr(kernels, key)})
    file.kernel, file.reference = getattr(kernels, name), reference
    file.prepare = getattr(kernels, "prepare", None)
    names = parameters_of(file.prepare or reference)[: len(examples)]
    names += [f"a{slot}" for slot in range(len(names), len(examples))]
    fields = [fields_of(each.type, each.value, lengths) if each.type else None for each in examples]
    unexplained = {slot: each.value for slot, each in enumerate(examples) if fields[slot] is None}
    trace = functools.cache(functools.partial(_jaxpr, file, examples))
    for place, slot in enumerate(slot for slot, each in enumerate(examples) if each.type):
        if slot in unexplained:
            fields[slot] = as_table(unexplained[slot], place, trace)
    kept = {slot: value for slot, value in unexplained.items() if fields[slot] is None}
    for role in ["prepare"] if file.prepare else ["kernel", "reference"]:
        setattr(file, role, _with_kept(getattr(file, role), kept))
    drawn = {slot: each.type for slot, each in enumerate(examples) if each.type and slot not in kept}
    if not drawn:
        raise InputError(f"{where}: none of its example arguments is an array of floats")
    # A length or a table may speak of any size.
    is_free = all(value is None or isinstance(value, float | bool | str) for value in unexplained.values())
    floats = collections.Counter(x.dtype for x in drawn.values() if x.inexact and DTYPES[x.dtype].bits > 8)
    dtype = floats.most_common(1)[0][0] if floats else "float32"
    widened = [type.with_dtype("float32") if type.dtype == dtype else type for type in drawn.values()]
    with interpreting([]):
        scaling = scaling_of(_functions(file), list(drawn.values())) if is_free else Scaling()
        # Its bounds are far tighter.
        also_float32 = DTYPES[dtype].bits < 32 and stay_in_float32(_functions(file), widened)
    jax.clear_caches()  # A run that only lowers the kernel must not meet those traces again.
    sizes = scaling.sizes
    file.ARGS = {names[slot]: _argument(type, fields[slot] or {}, sizes, dtype) for slot, type in drawn.items()}
    if any(each and (each.get("order") == "distinct" or each.get("form") == "mask") for each in fields):
        # The example does not show that what its mask or table leaves out may be NaN.
        file.ARGS |= {
            key: x | {"unused": "finite"} for (key, x), t in zip(file.ARGS.items(), drawn.values()) if t.inexact
        }
    values = [examples[slot].value for slot in drawn]
    file._values = values if all(value is not None for value in values) else ()
    file._caveats = _caveats(names, examples, fields)
    given = dict(getattr(kernels, "DOMAIN", None) or {})
    scaled = {f"n{size}": [new, size] for size, new in sizes.items()}
    file.DOMAIN = {"dtypes": [dtype, "float32"] if also_float32 else [dtype], "sizes": scaled} | given
    if sizes and "sizes" not in given:
        file._example = Example(Named({f"n{size}": size for size in sizes}), scaling.may_fix_sizes)
    owner = f"__import__({Path(where).stem!r})" if home is not kernels else "target"
    made = f"{owner}.create_inputs({'dtype=jnp.bfloat16' if keywords else ''})"
    source = made if hasattr(home, "create_inputs") else f"{owner}.args"
    lines = [] if name == "kernel" else [f"target.kernel = target.{name}"]
    if kept and file.prepare:  # A script prepares its data before it defines the call.
        file._prepare_binding = (_binding("prepare", source, len(examples), kept),)
    elif kept:
        lines.append(_binding("kernel", source, len(examples), kept))
    file._binding = "\n".join(lines)
    return file


def _caveats(names: Sequence[str], examples: Sequence[_Example], fields: Sequence[Any]) -> list[str]:
    """What is never tried."""
    caveats = []
    if kept := [name for name, each, own in zip(names, examples, fields) if each.type and own is None]:
        caveats.append(f"only the example's own values are tried for {', '.join(kept)}")
    forms = {name: own["form"] for name, own in zip(names, fields) if own and own.get("form", "mask") != "mask"}
    if forms:
        words = (f"{name} stays {FORMS[form]}" for name, form in forms.items())
        caveats.append(f"as in the example, {', '.join(words)}")
    if unmade := [name for name, each in zip(names, examples) if each.type and each.value is None]:
        caveats.append(f"the example's own values are not run, since {unmade[0]} has none or over {_SMALL:,}")
    return caveats


def _jaxpr(file: Any, examples: Sequence[_Example]) -> Any:
    """Of the reference, as a function of the arrays. None if it needs their values."""
    shapes = [jax.ShapeDtypeStruct(x.type.shape, DTYPES[x.type.dtype].numpy) for x in examples if x.type]
    numbers = {slot: each.value for slot, each in enumerate(examples) if not each.type}
    with contextlib.suppress(Exception):
        return jax.make_jaxpr(_with_kept(_functions(file)[1], numbers))(*shapes).jaxpr
    return None


def _keywords(home: Any) -> dict[str, Any]:
    """JAXBench asks for bfloat16, and its kernels may count on that."""
    return {"dtype": jnp.bfloat16} if "dtype" in parameters_of(getattr(home, "create_inputs", None)) else {}


def _examples(home: Any, keywords: Mapping[str, Any]) -> list[_Example]:
    found: list[_Example] = []

    def made() -> list[Any]:
        given = home.create_inputs(**keywords) if hasattr(home, "create_inputs") else home.args
        found.clear()
        wanted = []
        for x in given if isinstance(given, tuple | list) else [given]:
            if isinstance(x, tuple | list | dict):
                raise InputError("each must be an array or a number, and no tuple, list or dict")
            type = type_of(jax.eval_shape(lambda x: x, x)) if hasattr(x, "shape") else None
            found.append(_Example(type, None if type else x))
            is_wanted = type and (not type.inexact or type.size <= _SMALL) and not isinstance(x, jax.ShapeDtypeStruct)
            wanted.append(x if is_wanted else None)
        return wanted

    try:
        values = jax.jit(made)()  # The compiler drops the large arrays.
    except jax.errors.JAXTypeError:
        values = made()
    return [each if x is None else _Example(each.type, np.asarray(x)) for each, x in zip(found, values)]


def _argument(type: Type, fields: dict[str, Any], sizes: Mapping[int, int], dtype: str) -> dict[str, Any]:
    def word(size: int) -> str:
        return f"n{size}" if size in sizes else str(size)

    argument = fields | {"shape": " ".join(map(word, type.shape))}
    if isinstance(fields.get("indexes"), int):
        argument["indexes"] = word(fields["indexes"])
    return argument if type.dtype == dtype else argument | {"dtype": type.dtype}


def _with_kept(function: Callable[..., Any], kept: Mapping[int, Any]) -> Callable[..., Any]:
    if not kept:
        return function

    values = {slot: jnp.asarray(x) if isinstance(x, np.ndarray) else x for slot, x in kept.items()}

    @functools.wraps(function)
    def on_the_others(*arrays: Any, **options: Any) -> Any:
        arguments = list(arrays)
        for slot, value in values.items():
            arguments.insert(slot, value)
        return function(*arguments, **options)

    signature = inspect.signature(function)
    named = list(signature.parameters.values())
    others = [x for slot, x in enumerate(named) if slot not in kept or x.kind == x.VAR_POSITIONAL]
    vars(on_the_others)["__signature__"] = signature.replace(parameters=others)
    return on_the_others


def _functions(file: Any) -> list[Callable[..., Any]]:
    """The kernel and the reference, with the first options and with the last."""
    declared_options = getattr(file, "OPTIONS", None) or {}
    functions: list[Callable[..., Any]] = []
    with contextlib.suppress(AttributeError, TypeError, IndexError):  # Reading the declarations says what is wrong.
        for end in (0, -1) if declared_options else (0,):
            options = {name: values[end] for name, values in declared_options.items()}

            def given(function: Any, options: Mapping[str, Any] = options) -> Callable[..., Any]:
                return functools.partial(
                    function, **{x: options[x] for x in named_by(function, dict.fromkeys(options))}
                )

            pair: list[Callable[..., Any]] = [functools.partial(file.kernel, **options), given(file.reference)]
            functions += [_after(given(file.prepare), each) for each in pair] if file.prepare else pair
    return functions


def _after(prepare: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays: function(*jax.tree.leaves(prepare(*arrays)))


def _binding(name: str, examples: str, count: int, kept: Mapping[int, Any]) -> str:
    drawn = ", ".join(f"a{slot}" for slot in range(count) if slot not in kept)
    every = ", ".join(f"kept[{slot}]" if slot in kept else f"a{slot}" for slot in range(count))
    return f"target.{name} = lambda {drawn}, call=target.{name}, kept={examples}, **options: call({every}, **options)"
