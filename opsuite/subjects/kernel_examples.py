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
from opsuite.program.records import as_list
from opsuite.program.types import Type
from opsuite.results.symptoms import first_line
from opsuite.subjects.example_structure import as_table, fields_of
from opsuite.subjects.kernel_executable import interpreting
from opsuite.subjects.kernel_supplement import Supplement, supplement_of, supplemented

_DECLARATIONS = ("OPTIONS", "GRADIENTS", "DOMAIN", "OPERAND_BITS", "__file__")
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


@dataclasses.dataclass(frozen=True)
class _Parameter:
    """One of the kernel's, with what its example shows of it."""

    slot: int
    name: str
    example: _Example
    fields: dict[str, Any] | None
    """Its entry in `ARGS`, but for the shape and the dtype. None where it keeps the example's value."""
    is_explained: bool
    """Whether the example alone gave the fields, without the use that the reference makes of it."""

    @property
    def is_drawn(self) -> bool:
        return self.fields is not None

    @property
    def type(self) -> Type:
        """Of one that is drawn."""
        assert self.example.type
        return self.example.type


def declared(kernels: Any, references: Any, shown: str, reference_file: str | None) -> types.SimpleNamespace:
    """What a kernel file would define, with a `Supplement`."""
    home = references if has_examples(references) else kernels
    where = reference_file if reference_file and home is references else shown
    if not has_examples(home):
        raise InputError(f"{reference_file or shown} must define `args` or `create_inputs`")
    name = _function_name(kernels, "kernel", shown)
    reference_name = _function_name(references, "reference", reference_file or shown)
    try:
        examples = _examples(home, _keywords(home))
    except Exception as error:
        raise InputError(f"{where}: its example arguments cannot be made: {first_line(error)}") from None

    file = _file_of(kernels, getattr(kernels, name), getattr(references, reference_name))
    parameters = _parameters(file, examples)
    kept = {each.slot: each.example.value for each in parameters if not each.is_drawn}
    _pass_kept(file, kept)
    if not any(each.is_drawn for each in parameters):
        raise InputError(f"{where}: none of its example arguments is an array of floats")
    _declare_cases(file, parameters)

    owner = f"__import__({Path(where).stem!r})" if home is not kernels else "target"
    source = _source_of_examples(home, owner)
    lines = [] if name == "kernel" else [f"target.kernel = target.{name}"]
    prepare_lines = []
    if kept and file.prepare:  # A script prepares its data before it defines the call.
        prepare_lines.append(_binding("prepare", source, len(examples), kept))
    elif kept:
        lines.append(_binding("kernel", source, len(examples), kept))
    supplement = Supplement(
        example_values=_drawn_values(parameters),
        caveats=_caveats(parameters),
        binding="\n".join(lines),
        prepare_binding=tuple(prepare_lines),
        interpret_mode=supplement_of(kernels).interpret_mode,
    )
    return supplemented(file, supplement)


def _file_of(kernels: Any, kernel: Any, reference: Any) -> types.SimpleNamespace:
    """With what the user did declare."""
    declarations = {key: getattr(kernels, key) for key in _DECLARATIONS if hasattr(kernels, key)}
    prepare = getattr(kernels, "prepare", None)
    return types.SimpleNamespace(**declarations, kernel=kernel, reference=reference, prepare=prepare)


def _parameters(file: Any, examples: Sequence[_Example]) -> list[_Parameter]:
    names = parameters_of(file.prepare or file.reference)[: len(examples)]
    names += [f"a{slot}" for slot in range(len(names), len(examples))]
    lengths = sorted({size for each in examples if each.type for size in each.type.shape})
    array_slots = [slot for slot, each in enumerate(examples) if each.type]
    trace = functools.cache(functools.partial(_jaxpr, file, examples))
    parameters = []
    for slot, example in enumerate(examples):
        fields = fields_of(example.type, example.value, lengths) if example.type else None
        is_explained = fields is not None
        if example.type and not is_explained:
            fields = as_table(example.value, array_slots.index(slot), trace)
        parameters.append(_Parameter(slot, names[slot], example, fields, is_explained))
    return parameters


def _pass_kept(file: Any, kept: Mapping[int, Any]) -> None:
    """The functions that take the example's arguments then take only those that are drawn."""
    if file.prepare:
        file.prepare = _with_kept(file.prepare, kept)
    else:
        file.kernel = _with_kept(file.kernel, kept)
        file.reference = _with_kept(file.reference, kept)


def _declare_cases(file: Any, parameters: Sequence[_Parameter]) -> None:
    """Gives the file its `ARGS` and its `DOMAIN`."""
    drawn = [each for each in parameters if each.is_drawn]
    drawn_types = [each.type for each in drawn]
    dtype = _commonest_float(drawn_types)
    with interpreting([]):
        scaling = scaling_of(_functions(file), drawn_types) if _may_be_scaled(parameters) else Scaling()
        dtypes = _dtypes(file, drawn_types, dtype)
    jax.clear_caches()  # A run that only lowers the kernel must not meet those traces again.
    sizes = scaling.sizes
    file.ARGS = _arguments(drawn, sizes, dtype)
    given = dict(getattr(file, "DOMAIN", None) or {})
    scaled = {f"n{size}": [new, size] for size, new in sizes.items()}
    file.DOMAIN = {"dtypes": dtypes, "sizes": scaled} | given
    if sizes and "sizes" not in given:  # `signature_of` reads it with the other declarations.
        file._example = Example(Named({f"n{size}": size for size in sizes}), scaling.may_fix_sizes)


def _commonest_float(drawn: Sequence[Type]) -> str:
    floats = collections.Counter(x.dtype for x in drawn if x.inexact and DTYPES[x.dtype].bits > 8)
    return floats.most_common(1)[0][0] if floats else "float32"


def _may_be_scaled(parameters: Sequence[_Parameter]) -> bool:
    """A length or a table may speak of any size."""
    unexplained = [each.example.value for each in parameters if not each.is_explained]
    return all(value is None or isinstance(value, float | bool | str) for value in unexplained)


def _dtypes(file: Any, drawn: Sequence[Type], dtype: str) -> list[str]:
    """With float32 where the functions keep to it, since its bounds are far tighter."""
    widened = [type.with_dtype("float32") if type.dtype == dtype else type for type in drawn]
    if DTYPES[dtype].bits < 32 and stay_in_float32(_functions(file), widened):
        return [dtype, "float32"]
    return [dtype]


def _arguments(drawn: Sequence[_Parameter], sizes: Mapping[int, int], dtype: str) -> dict[str, dict[str, Any]]:
    leaves_out = any(_is_mask_or_table(each.fields or {}) for each in drawn)
    arguments = {}
    for each in drawn:
        arguments[each.name] = _argument(each.type, each.fields or {}, sizes, dtype)
        if leaves_out and each.type.inexact:
            # The example does not show that what its mask or table leaves out may be NaN.
            arguments[each.name]["unused"] = "finite"
    return arguments


def _is_mask_or_table(fields: Mapping[str, Any]) -> bool:
    return fields.get("form") == "mask" or fields.get("order") == "distinct"


def _drawn_values(parameters: Sequence[_Parameter]) -> Sequence[np.ndarray]:
    values = [each.example.value for each in parameters if each.is_drawn]
    return values if all(value is not None for value in values) else ()


def _caveats(parameters: Sequence[_Parameter]) -> tuple[str, ...]:
    arrays = [each for each in parameters if each.example.type]
    caveats = []
    if kept := [each.name for each in arrays if not each.is_drawn]:
        caveats.append(f"only the example's own values are tried for {', '.join(kept)}")
    forms = {x.name: x.fields["form"] for x in arrays if x.fields and x.fields.get("form", "mask") != "mask"}
    if forms:
        words = (f"{name} stays {FORMS[form]}" for name, form in forms.items())
        caveats.append(f"as in the example, {', '.join(words)}")
    if unmade := [each.name for each in arrays if each.example.value is None]:
        caveats.append(f"the example's own values are not run, since {unmade[0]} has none or over {_SMALL:,}")
    return tuple(caveats)


def _source_of_examples(home: Any, owner: str) -> str:
    """`owner` is the source that names `home`."""
    if hasattr(home, "create_inputs"):
        return f"{owner}.create_inputs({'dtype=jnp.bfloat16' if _keywords(home) else ''})"
    return f"{owner}.args"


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
        for x in as_list(given):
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
        ends = (0, -1) if declared_options else (0,)
        for end in ends:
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
