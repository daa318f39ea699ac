"""The features that take their names from a kernel's own sizes and options."""

import re
from collections.abc import Mapping
from typing import Any

from opsuite.program.features import TILES, Feature, Features

_NAME = r"([\w\[\]]+)"
# The pattern of the name, the type, the sentence, and that for a flag that does not hold.
_FAMILIES = (
    (rf"size\.{_NAME}\.not_multiple_of\.{_NAME}", bool, "`{1}` does not divide `{0}`.", "`{1}` divides `{0}`."),
    (rf"size\.{_NAME}\.above(?:_size)?\.{_NAME}", bool, "`{0}` is more than `{1}`.", "`{0}` is at most `{1}`."),
    (rf"size\.{_NAME}\.unlike\.{_NAME}", bool, "`{0}` differs from `{1}`.", "`{0}` equals `{1}`."),
    (rf"size\.{_NAME}_not_multiple_of_(\d+)", bool, "{1} does not divide `{0}`.", "{1} divides `{0}`."),
    (rf"size\.{_NAME}", int, "`{0}`.", ""),
    (rf"option\.{_NAME}", str, "`{0}`.", ""),
)
EXAMPLES = ["size.k", "size.k_not_multiple_of_8", "size.k.not_multiple_of.tile", "size.k.above.tile"]
EXAMPLES += ["size.k.above_size.m", "size.k.unlike.m", "option.tile"]


def of_call(sizes: Mapping[str, int], options: Mapping[str, Any], tiles: Mapping[str, int]) -> Features:
    found: Features = {name: True for name, holds in flags_of(sizes, tiles).items() if holds}
    found |= {f"size.{name}": size for name, size in sizes.items()}
    return found | {f"option.{name}": str(value) for name, value in options.items()}


def flags_of(sizes: Mapping[str, int], tiles: Mapping[str, int]) -> dict[str, bool]:
    flags: dict[str, bool] = {}
    for name, size in sizes.items():
        flags |= {f"size.{name}_not_multiple_of_{width}": size % width > 0 for width in TILES}
        for option, tile in tiles.items():
            flags[f"size.{name}.not_multiple_of.{option}"] = size % tile > 0
            flags[f"size.{name}.above.{option}"] = size > tile
        for other, rival in sizes.items():
            flags[f"size.{name}.above_size.{other}"] = size > rival
            if name < other:
                flags[f"size.{name}.unlike.{other}"] = size != rival
    return flags


def relates_to_tile(name: str) -> bool:
    return ".not_multiple_of." in name or ".above." in name


def compares_sizes(name: str) -> bool:
    return ".above_size." in name or ".unlike." in name


def crossings(features: Features) -> list[str]:
    """In words, each size that lies beyond a tile."""
    found = filter(None, (named(name) for name, holds in features.items() if holds and ".above." in name))
    return [feature.about.removesuffix(".") for feature in found]


def named(name: str) -> Feature | None:
    """The feature of such a name. It has no way to be worked out alone."""
    for pattern, type, about, otherwise in _FAMILIES:
        if match := re.fullmatch(pattern, name):
            names = match.groups()
            return Feature(name, about.format(*names), NotImplementedError, type, otherwise=otherwise.format(*names))
    return None
