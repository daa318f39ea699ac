"""Reads a signature from what a kernel file declares."""

import ast
import contextlib
import dataclasses
import difflib
import inspect
import itertools
import linecache
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, get_args, get_origin

from opsuite.errors import InputError, require
from opsuite.ops.kernel import features
from opsuite.ops.kernel.expressions import names_in, value_of
from opsuite.ops.kernel.operator import OPERATOR
from opsuite.ops.kernel.signature import Argument, Limits, Named, Signature, is_literal, numbers_in
from opsuite.program import records
from opsuite.program.dtypes import DTYPES
from opsuite.program.promises import check_operand_bits

Locator = Callable[[str], str]
"""From a declared name to the file and the line that bind it."""
_MAX_ITEMS = 64
_DECLARED = ("OPTIONS", "GRADIENTS", "DOMAIN", "OPERAND_BITS")


def signature_of(file: Any, place: Locator) -> Signature:
    """`file` has `kernel` and `reference`. Raises `InputError`, with the place of the declaration at fault."""

    @contextlib.contextmanager
    def reading(name: str, kind: Any, default: Any) -> Iterator[Any]:
        try:
            value = default if getattr(file, name, None) is None else getattr(file, name)
            noun = {Mapping: "a dict", list | tuple: "a list"}.get(kind, "a function")
            require(isinstance(value, kind), f"it must be {noun}, not {value!r:.60}")
            yield value
        except InputError as error:
            raise InputError(f"{place(name)}: {name}: {error}") from None

    refuse_misspelt(file, _DECLARED, place)
    with reading("OPTIONS", Mapping, {}) as given:
        signature = _with_options(given)
    prepare = getattr(file, "prepare", None)
    with reading("ARGS", Mapping, annotated_shapes(file)) as given:
        require(
            0 < len(given) <= _MAX_ITEMS,
            'it must give each argument a shape, as in {"x": "m k", "w": "k n"}, unless `args` has examples',
        )
        signature = dataclasses.replace(signature, arguments=tuple(_argument(*item) for item in given.items()))
        for expression in (x for argument in signature.arguments for x in argument.expressions):
            value_of(expression, _some_values(signature))
    with reading("DOMAIN", Mapping, {}) as given:
        signature = _with_limits(signature, given.get("sizes", {}), given.get("multiple", 1))
        _check_domain(signature, given)
        require(not (prepare and given.get("contexts")), "a kernel with `prepare` takes no contexts")
    with reading("GRADIENTS", list | tuple, ()) as given:
        floats = [x.name for x in signature.arguments if not x.extent and DTYPES[x.dtype or "float32"].inexact]
        for name in given:
            require(name in floats, f"{name!r:.40} must be one of {', '.join(floats)}")
        signature = dataclasses.replace(signature, gradients=tuple(given))
    with reading("OPERAND_BITS", object, None) as given:
        check_operand_bits(given)
    functions = ("prepare", "reference", "kernel") if prepare else ("reference", "kernel")
    for name in functions:
        with reading(name, Callable, None) as function:
            options = signature.simplest_options if name == "kernel" else named_by(function, signature.simplest_options)
            if name == "prepare" or not prepare:
                _check_call(function, [argument.name for argument in signature.arguments], options)
    return dataclasses.replace(signature, operand_bits=given, example=getattr(file, "_example", None))


def annotated_shapes(file: Any) -> dict[str, Any]:
    if getattr(file, "prepare", None):
        return _annotated(file.prepare)
    return _annotated(file.reference) or _annotated(file.kernel)


def parameters_of(function: Any) -> list[str]:
    """Those that have a name of their own."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def named_by(function: Any, options: Mapping[str, Any]) -> Named:
    """The options that a reference or `prepare` gets."""
    return Named({name: options[name] for name in parameters_of(function) if name in options})


def refuse_misspelt(file: Any, declarations: Sequence[str], place: Locator) -> None:
    """Refuses a value that the file never uses, under a name like that of a declaration which it lacks."""
    lacking = [name for name in declarations if not hasattr(file, name)]
    source = "".join(linecache.getlines(getattr(file, "__file__", None) or ""))
    names = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)]
    used = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    for name in (node.id for node in names if node.id not in used and hasattr(file, node.id)):
        if near := difflib.get_close_matches(name.upper(), lacking, 1, cutoff=0.82):
            raise InputError(f"{place(name)}: {name} means nothing here; did you mean {near[0]}?")


def _with_options(given: Mapping[str, Any]) -> Signature:
    options = {}
    objects = []
    for name, values in given.items():
        require(isinstance(values, list | tuple | range) and values, f"{name!r:.40} must have a list of values")
        require(len(values) <= _MAX_ITEMS, f"{name!r:.40} has more than {_MAX_ITEMS} values")
        options[name] = tuple(values)
        if not all(map(is_literal, values)):
            objects.append(name)
            words = list(map(_word, values))
            options[name] = tuple(word if words.count(word) == 1 else f"{word}-{i}" for i, word in enumerate(words))
    return Signature(options=Named(options), objects=tuple(objects))


def _word(value: Any) -> str:
    text = getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", repr(value))
    return "-".join(re.findall(r"\w+", text, re.ASCII))[:60]


def _annotated(function: Any) -> dict[str, Any]:
    """Shapes from annotations such as jaxtyping's `Float[Array, "m k"]`, or `Annotated[Array, "m k"]`."""
    found: dict[str, Any] = {}
    with contextlib.suppress(TypeError, ValueError, NameError, SyntaxError):
        for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
            if get_origin(hint := parameter.annotation) is Annotated:
                found[name] = get_args(hint)[-1]
            elif hasattr(hint, "dim_str"):
                dtypes = hint.dtypes if isinstance(hint.dtypes, list | tuple) else ()
                found[name] = {"shape": hint.dim_str} | ({"dtype": dtypes[0]} if len(dtypes) == 1 else {})
    return found


def _argument(name: str, given: Any) -> Argument:
    fields = dict(given) if isinstance(given, Mapping) else {"shape": given}
    if isinstance(fields.get("shape"), list | tuple):
        fields["shape"] = " ".join(map(str, fields["shape"]))
    if "dtype" in fields:
        fields["dtype"] = getattr(fields["dtype"], "__name__", str(fields["dtype"]))
    fields |= {
        key: str(fields[key]) for key in ("partitions", "indexes", "lengths", "min") if type(fields.get(key)) is int
    }
    return _decoded(Argument, name, fields)


def _decoded(record: type[Any], name: str, fields: dict[str, Any]) -> Any:
    try:
        return records.decode_record(record, fields | {"name": name}, "it")
    except InputError as error:
        raise InputError(f"{name!r:.40}: {str(error).replace('it.', '').replace('are name, ', 'are ')}") from None


def _some_values(signature: Signature) -> dict[str, int]:
    return dict.fromkeys(signature.sizes, 720) | numbers_in(signature.simplest_options)


def _with_limits(signature: Signature, given: Any, multiple: Any) -> Signature:
    require(isinstance(given, Mapping), f'"sizes" must be a dict, not {given!r:.60}')
    for name in given:
        require(name in signature.sizes, f"{name!r:.40} must be one of the sizes {', '.join(signature.sizes)}")
    every = []
    for name in signature.sizes:
        fields = given.get(name, {})
        if not isinstance(fields, Mapping):
            fields = {"values": fields if isinstance(fields, list | tuple | range) else [fields]}
        written = {key: _written(value) for key, value in fields.items()}
        limits = _decoded(Limits, name, {"multiple": str(multiple)} | written)
        require(limits.values or "values" not in fields, f"{name} lists no value")
        require(limits.multiple != "0", f"{name} cannot be a multiple of 0")
        if limits != Limits(name):
            every.append(limits)
    signature = dataclasses.replace(signature, limits=tuple(every))
    signature.least(signature.simplest_options)
    for name, values in signature.options.items():
        for value in values:
            _check_usable(signature, name, value)
    for limits in every:
        if not names_in(f"{limits.multiple} {limits.min} {limits.max}"):
            allowed = signature.allowed(limits.name, _some_values(signature))
            for size in limits.values:
                require(size in allowed, f"the other limits of {limits.name} rule out its value {size}")
    return signature


def _written(value: Any) -> Any:
    """A limit as JSON would hold it."""
    if type(value) is int:
        return str(value)
    return list(value) if isinstance(value, tuple | range) else value


def _check_domain(signature: Signature, given: Mapping[str, Any]) -> None:
    """Refuses what a domain may say of other operators, and what names a size or an option that the kernel lacks."""
    for key in ("ranks", "result_dtypes"):
        require(key not in given, f"{key} means nothing for a kernel, whose ARGS and reference say that")
    require(_listed(given.get("ops", "kernel")) == ["kernel"], "ops means nothing for a kernel")
    for kind in _listed(given.get("contexts", [])):
        require(kind in OPERATOR.contexts, f"contexts has {kind!r:.40}; choose from {', '.join(OPERATOR.contexts)}")
    tiles = [
        tile for name, values in signature.options.items() for value in values for tile in numbers_in({name: value})
    ]
    own = {f"size.{name}" for name in signature.sizes} | {f"option.{name}" for name in signature.options}
    own |= features.flags_of(dict.fromkeys(signature.sizes, 1), dict.fromkeys(tiles, 1)).keys()
    where = given.get("where", {})
    require(isinstance(where, Mapping), f'"where" must be a dict, not {where!r:.60}')
    for name in where:
        require(name in own or not features.named(str(name)), f"this kernel has no feature {name!r:.60}")
    for name, values in signature.options.items():
        words = [str(value) for value in values]
        for word in _listed(where.get(f"option.{name}", [])):
            require(word in (*words, True, False), f"option.{name}={word!r:.40} must be one of {words}")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _check_usable(signature: Signature, name: str, value: Any) -> None:
    """A value that leaves no size, whatever the other options are, would silently never be drawn."""
    every = itertools.product(*((value,) if other == name else each for other, each in signature.options.items()))
    for values in itertools.islice(every, _MAX_ITEMS):
        try:
            signature.least(dict(zip(signature.options, values)))
            return
        except InputError as error:
            problem = error
    raise InputError(f"with {name}={value!r}, {problem}")


def _check_call(function: Any, arguments: list[str], options: Mapping[str, Any]) -> None:
    try:
        bound = inspect.signature(function).bind(*arguments, **options).arguments
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{name}=..." for name in options)])
        raise InputError(f"it cannot be called with ({call}): {error}") from None
    except ValueError:  # It has no signature to inspect.
        return
    named = {name: value for name, value in bound.items() if isinstance(value, str)}  # `*x` takes a tuple.
    if set(arguments) <= named.keys() and (swapped := [name for name in arguments if named[name] != name]):
        raise InputError(f"it takes {' and '.join(swapped)} in another order than ARGS lists them")
