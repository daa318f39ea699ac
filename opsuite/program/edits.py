"""Records that differ from a given one in a single field: simpler ones, and ones that go further."""

import dataclasses
import typing
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeVar

from opsuite.program.records import as_tuple, changed, defaults, hints, replaced, without

R = TypeVar("R")
_Edit = Callable[[Any, Any, Any], Iterator[Any]]

SIZE = {"size": True}
"""Metadata for a field that holds array sizes."""
LINKED = {"linked": True}
"""Metadata for a field, such as a permutation, that only its owner knows how to change."""
DTYPE = {"linked": True, "dtype": True}
"""Metadata for a field that names a dtype."""


def axes_of(array: int) -> dict[str, Any]:
    """Metadata for a step's field that holds axes of an operand, or of the result for -1."""
    return {"linked": True, "axes_of": array}


def along(array: int) -> dict[str, Any]:
    """Metadata for a step's field that has one item for each axis of an operand, or of the result for -1."""
    return {"along": array}


def smaller(value: int, plainest: int, unit: int = 1) -> list[int]:
    """Integers from `plainest` toward `value`, boldest first; with a `unit`, its multiples too."""
    gap = value - plainest
    sign = 1 if gap > 0 else -1
    distance = abs(gap)
    # Faults start at a tile's width or just past it, so try those before plain halving.
    tiles = [2**k + d - plainest for k in range(3, distance.bit_length() + 1) for d in (0, 1)] if gap > 0 else []
    steps = {0, 1, 2, 3, *tiles[:2], *tiles[2::4], *tiles[-6:]}
    steps |= {distance - (distance >> k) for k in range(1, distance.bit_length())} | {distance - 1, distance - 2}
    if unit > 1:
        steps |= {n - plainest for n in (unit, 2 * unit, 3 * unit, value // 2 // unit * unit, value - unit)}
    return [plainest + sign * step for step in sorted(steps) if 0 <= step < distance]


def simpler(record: R, unit: int = 1) -> Iterator[R]:
    """Valid records with one field, or one item of a tuple, nearer its default."""

    def edit(value: Any, plainest: Any, hint: Any) -> Iterator[Any]:
        if type(value) is int and type(plainest) is int:
            # An empty axis is no plainer than an axis of one, and a cut no plainer than a pad.
            yield from [1, 2] if value == 0 < plainest else smaller(value, plainest, unit)
            if value < 0:
                yield -value
        elif plainest is not dataclasses.MISSING:
            yield plainest
        if isinstance(value, tuple) and typing.get_args(hint)[-1:] == (...,):
            yield from (without(value, index) for index in range(len(value)))
        if type(value) is int and plainest is None:
            yield from smaller(value, 0)

    return _edits(record, edit)


def further(record: R) -> Iterator[R]:
    """Valid records with one field larger, or set to another of its choices."""

    def edit(value: Any, plainest: Any, hint: Any) -> Iterator[Any]:
        if type(value) is bool:
            yield not value
        elif type(value) is int:
            yield from (value + 1, value + 2) if value >= 0 else (value - 1,)
            if plainest == 1:
                yield 2 * value + 5
            elif value == 0:
                yield -1
            if value > 4:  # Whole tiles, of this width and of twice it.
                yield from (2 ** value.bit_length(), 3 * 2 ** (value.bit_length() - 1))
        for option in (hint, *typing.get_args(hint)):
            if typing.get_origin(option) is Literal:
                yield from typing.get_args(option)

    return _edits(record, edit)


def _edits(record: Any, edit: _Edit) -> Iterator[Any]:
    for field in dataclasses.fields(record):
        if not field.metadata.get("linked"):
            plainest = defaults(record.__class__).get(field.name, dataclasses.MISSING)
            item_plainest = 1 if field.metadata.get("size") else 0
            hint = hints(record.__class__)[field.name]
            for value in _values(getattr(record, field.name), plainest, item_plainest, hint, edit):
                yield from changed(record, **{field.name: value})


def _values(value: Any, plainest: Any, item_plainest: int, hint: Any, edit: _Edit) -> Iterator[Any]:
    yield from edit(value, item_plainest if type(value) is int and plainest is dataclasses.MISSING else plainest, hint)
    if dataclasses.is_dataclass(value):
        yield from _edits(value, edit)
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            for new in _values(item, dataclasses.MISSING, item_plainest, None, edit):
                yield replaced(value, index, new)


def sizes(record: Any) -> list[int]:
    """Every value in the record's `SIZE` fields."""
    found: list[int] = []

    def note(size: int) -> int:
        found.append(size)
        return size

    _resized(record, note)
    return found


def resized(record: R, resize: Callable[[int], int]) -> R:
    """The record with `resize` applied to every value in its `SIZE` fields. May raise `CaseError`."""
    return _resized(record, resize)


def _resized(value: Any, resize: Callable[[int], int], is_size: bool = False) -> Any:
    if isinstance(value, tuple):
        return tuple(_resized(item, resize, is_size) for item in value)
    if not hasattr(value, "__dataclass_fields__"):
        return resize(value) if is_size else value
    fields = {
        field.name: _resized(getattr(value, field.name), resize, bool(field.metadata.get("size")))
        for field in dataclasses.fields(value)
        if not field.metadata.get("linked")
    }
    return (
        value
        if all(new == getattr(value, name) for name, new in fields.items())
        else dataclasses.replace(value, **fields)
    )


def retyped(record: Any, dtypes: Mapping[str, str]) -> Any:
    """The record with the dtypes in its `DTYPE` fields replaced."""
    named = {f.name: getattr(record, f.name) for f in dataclasses.fields(record) if f.metadata.get("dtype")}
    return dataclasses.replace(record, **{name: dtypes.get(dtype, dtype) for name, dtype in named.items()})


def without_axes(step: Any, dropped: Sequence[Collection[int]]) -> Any:
    """The step once each operand, and last the result, has lost these axes."""
    changes: dict[str, Any] = {}
    fields = dataclasses.fields(step) if any(dropped) else ()
    for field in fields:
        value = getattr(step, field.name)
        if "along" in field.metadata:
            changes[field.name] = tuple(x for i, x in enumerate(value) if i not in dropped[field.metadata["along"]])
        if "axes_of" in field.metadata:
            gone = dropped[field.metadata["axes_of"]]
            axes = changes.get(field.name, value)
            moved = tuple(a - sum(g < a for g in gone) for a in as_tuple(axes) if a not in gone)
            changes[field.name] = moved if type(axes) is tuple else moved[0]
    return dataclasses.replace(step, **changes)
