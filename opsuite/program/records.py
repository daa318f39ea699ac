"""Frozen dataclasses as plain data: to JSON and back, and one field at a time.

A field's default is its plainest value. JSON leaves it out, and shrinking moves toward it.
"""

import dataclasses
import functools
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar

from opsuite.errors import CaseError, InputError
from opsuite.program.dtypes import canonical

R = TypeVar("R")
Json = dict[str, Any]
"""An object on its way to or from a file or a pipe."""
_JSON_NAMES = {int: "an integer", float: "a number", str: "a string", bool: "true or false"}


@functools.cache
def hints(record_type: type) -> dict[str, Any]:
    """The type of each field."""
    all_hints = typing.get_type_hints(record_type)
    return {field.name: all_hints[field.name] for field in dataclasses.fields(record_type)}


@functools.cache
def defaults(record_type: type) -> dict[str, Any]:
    missing = dataclasses.MISSING
    fields = dataclasses.fields(record_type)
    given = {f.name: f.default if f.default_factory is missing else f.default_factory() for f in fields}
    return {name: value for name, value in given.items() if value is not missing}


def encode(record: Any, whole: bool = False) -> Json:
    """With `whole`, the fields at their defaults are there too. A name loses the underscore at its end."""
    plainest = {} if whole else defaults(record.__class__)
    return {
        name.removesuffix("_"): item if type(item) in _JSON_NAMES else encoded(item, whole)
        for name in hints(record.__class__)
        if (item := getattr(record, name)) is not (plain := plainest.get(name, dataclasses.MISSING)) and item != plain
    }


def encoded(value: Any, whole: bool = False) -> Any:
    if isinstance(value, tuple):
        return [encoded(item, whole) for item in value]
    if hasattr(value, "to_json"):
        return value.to_json()
    if hasattr(value, "__dataclass_fields__"):
        return encode(value, whole)
    return {key: encoded(item, whole) for key, item in value.items()} if isinstance(value, Mapping) else value


def decode(hint: Any, data: Any, path: str) -> Any:
    """The value of type `hint` that `data` encodes. Errors name the place by `path`."""
    origin = typing.get_origin(hint)
    arguments = typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return data if type(data) in arguments else decode(arguments[0], data, path)
    if origin is Literal:
        if data in arguments:
            return data
        expected = "one of " + ", ".join(map(repr, arguments))
    elif origin is tuple:
        count = None if arguments[-1] is ... else len(arguments)
        if isinstance(data, list) and count in (None, len(data)):
            return tuple(decode(arguments[i if count else 0], x, f"{path}[{i}]") for i, x in enumerate(data))
        expected = f"a list of {count}" if count else "a list"
    elif hasattr(hint, "from_json"):
        try:
            return hint.from_json(data)
        except InputError as error:
            raise CaseError(f"{path}: {error}") from None
    elif origin is Mapping or dataclasses.is_dataclass(hint):
        if isinstance(data, dict) and origin:
            return {key: decode(arguments[1], item, f"{path}.{key}") for key, item in data.items()}
        if isinstance(data, dict):
            return decode_record(hint, data, path)
        expected = "an object"
    elif type(data) is hint or (hint is float and type(data) is int):
        return hint(data)
    else:
        expected = _JSON_NAMES[hint]
    raise CaseError(f"{path} must be {expected}, not {data!r:.60}")


def decode_record(record_type: Any, data: Json, path: str) -> Any:
    names = {name.removesuffix("_"): name for name in hints(record_type)}
    if unknown := data.keys() - names:
        raise CaseError(f"{path} has no field {min(unknown)!r:.60}; its fields are {', '.join(names)}")
    values = {names[key]: decode(hints(record_type)[names[key]], x, f"{path}.{key}") for key, x in data.items()}
    if missing := hints(record_type).keys() - values - defaults(record_type).keys():
        raise CaseError(f"{path} lacks the field {min(missing)!r}")
    dtypes = (f.name for f in dataclasses.fields(record_type) if f.metadata.get("dtype") and values.get(f.name))
    return record_type(**values | {name: canonical(values[name]) for name in dtypes})


def changed(record: R, /, **changes: Any) -> Iterator[R]:
    """Yields `record` with `changes`, unless that is invalid or no change."""
    try:
        result = dataclasses.replace(record, **changes)  # type: ignore[type-var]
    except CaseError:
        return
    if result != record:
        yield result


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Of a field that holds one item or a tuple of them."""
    return value if isinstance(value, tuple) else (value,)


def as_list(value: Any) -> list[Any]:
    """Of what a user gives: one item, or a list or a tuple of them."""
    return list(value) if isinstance(value, list | tuple) else [value]


def without(items: tuple[R, ...], index: int) -> tuple[R, ...]:
    return items[:index] + items[index + 1 :]


def replaced(items: tuple[R, ...], index: int, item: R) -> tuple[R, ...]:
    return (*items[:index], item, *items[index + 1 :])
