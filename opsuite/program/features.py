"""The named facts of which domains, conditions and coverage speak."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

Value = bool | int | str
Features = dict[str, Value]
"""By name. One that is absent is false."""
TILES = (2, 4, 8, 16, 32, 64, 128)


@dataclasses.dataclass(frozen=True)
class Feature:
    name: str
    about: str
    """One sentence. That of a number or a name says what it is, and that of a flag when it holds."""
    of: Callable[[Any], Any]
    type: type = bool
    values: Collection[str] = ()
    """Of a name, where they are known."""
    otherwise: str = ""
    """The sentence for a flag that does not hold, where there is a plainer one than its denial."""
    for_outsiders: str = ""
    """The sentence without opsuite's own terms, where `about` has any."""


def evaluated(features: Iterable[Feature], subject: object) -> Features:
    """Those that are not false."""
    values = ((feature, feature.of(subject)) for feature in features)
    return {f.name: f.type(value) for f, value in values if value or (f.type is int and value is not None)}


def extent(name: str, about: str, of: Callable[[Any], int]) -> Iterator[Feature]:
    """A size, and for each tile width whether that fails to divide it."""
    yield Feature(name, about, of, int)
    for width in TILES:
        yield Feature(
            f"{name}_not_multiple_of_{width}",
            f"{width} does not divide `{name}`.",
            lambda x, width=width: of(x) % width,  # type: ignore[misc]
            otherwise=f"{width} divides `{name}`.",
        )


def of_sizes(sizes: Callable[[Any], Iterable[int]]) -> Iterator[Feature]:
    """What any operator can say of the sizes of its axes."""
    yield Feature("empty", "An axis has no element.", lambda x: 0 in sizes(x))
    yield Feature(
        "ragged_tile", "An axis is above 8, and no multiple of it.", lambda x: any(n > 8 and n % 8 for n in sizes(x))
    )
    yield Feature("long_axis", "An axis is above 32,768.", lambda x: any(n > 32768 for n in sizes(x)))
