"""The features that take their names from a kernel's own sizes and options."""

import re
from collections.abc import Mapping
from typing import Any

from opsuite.program.features import TILES, Feature, Features

_NAME = r"([\w\[\]]+)"
_FAMILIES = (
    (rf"size\.{_NAME}\.not_multiple_of\.{_NAME}", "`{1}` does not divide `{0}`.", bool),
    (rf"size\.{_NAME}\.above\.{_NAME}", "`{0}` is more than `{1}`.", bool),
    (rf"size\.{_NAME}\.above_size\.{_NAME}", "`{0}` is more than `{1}`.", bool),
    (rf"size\.{_NAME}\.unlike\.{_NAME}", "`{0}` differs from `{1}`.", bool),
    (rf"size\.{_NAME}_not_multiple_of_(\d+)", "{1} does not divide `{0}`.", bool),
    (rf"size\.{_NAME}", "`{0}`.", int),
    (rf"option\.{_NAME}", "`{0}`.", str),
)
EXAMPLES = ["size.k", "size.k_not_multiple_of_8", "size.k.not_multiple_of.tile", "size.k.above.tile"]
EXAMPLES += ["size.k.above_size.m", "size.k.unlike.m", "option.tile"]


def of_call(sizes: Mapping[str, int], options: Mapping[str, Any], tiles: Mapping[str, int]) -> Features:
    flags: dict[str, bool] = {}
    for name, size in sizes.items():
        flags |= {f"size.{name}_not_multiple_of_{width}": size % width > 0 for width in TILES}
        for option, tile in tiles.items():
            flags[f"size.{name}.not_multiple_of.{option}"] = size % tile > 0
            flags[f"size.{name}.above.{option}"] = size > tile
        for other, rival in sizes.items():
            flags[f"size.{name}.above_size.{other}"] = size > rival
            flags[f"size.{name}.unlike.{other}"] = name < other and size != rival
    found: Features = {name: True for name, holds in flags.items() if holds}
    found |= {f"size.{name}": size for name, size in sizes.items()}
    return found | {f"option.{name}": str(value) for name, value in options.items()}


def relates_to_tile(name: str) -> bool:
    return ".not_multiple_of." in name or ".above." in name


def named(name: str) -> Feature | None:
    """The feature of such a name. It has no way to be worked out alone."""
    for pattern, about, type in _FAMILIES:
        if match := re.fullmatch(pattern, name):
            return Feature(name, about.format(*match.groups()), NotImplementedError, type)
    return None
