"""The options of every command that reads files or datasets."""

import argparse
import re

from opsuite.formats.base import DIRECTIONS, LAYOUTS
from opsuite.formats.registry import READERS
from opsuite.options import TIERS

_DIRECTION_NAMES = {"fwd": "forward", "bwd-data": "backward-data", "bwd-weight": "backward-weight"}


def add_arguments(parser: argparse.ArgumentParser, format_flag: str = "--format") -> None:
    group = parser.add_argument_group("reading sources")
    group.add_argument(
        format_flag, dest="format", choices=list(READERS), help="the files' format (default: told by their content)"
    )
    group.add_argument("--layout", type=_layout, choices=LAYOUTS, help="for convolutions whose file names none")
    group.add_argument(
        "--direction",
        action="append",
        type=_direction,
        choices=[*DIRECTIONS, "all"],
        help="the passes to run of a convolution in a vendor's file; may be repeated",
    )
    group.add_argument(
        "--tier", action="append", type=_hyphenated, choices=TIERS, help="only this tier; may be repeated"
    )
    group.add_argument("--strict", action="store_true", help="stop at a bad row, instead of warning and going on")
    group.add_argument("--scale-down", action="store_true", help="shrink large cases until they can be checked quickly")


def _layout(text: str) -> str:
    """Takes the 1-D and 3-D names too, and CK's NHWGC and NGCHW."""
    name = re.sub("D?H?W", "HW", text.upper()).replace("GC", "C")
    return name if name in LAYOUTS else text


def _direction(text: str) -> str:
    return _DIRECTION_NAMES.get(_hyphenated(text), _hyphenated(text))


def _hyphenated(text: str) -> str:
    return text.lower().replace("_", "-")
