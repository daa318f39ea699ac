"""The modules that XLA writes between its passes."""

import re
from collections.abc import Iterator
from pathlib import Path


def dump_options(folder: str, every: bool = False) -> dict[str, str]:
    """Those that have XLA write the module there after each pass that changes it, or after `every` pass."""
    return {"xla_dump_to": folder, "xla_dump_hlo_pass_re": ".+" if every else ".*"}


def passes_in(dump: Path) -> list[tuple[str, str]]:
    """In order, each pass after which XLA wrote the module into this folder, and the pass that came next."""
    return [(name, following) for name, following, _ in _dumped(dump)]


def _dumped(dump: Path) -> Iterator[tuple[str, str, Path]]:
    for file in sorted(dump.iterdir()):
        if match := re.search(r"\.after_([^.]+)\.before_([^.]+)\.txt$", file.name):
            yield match[1], match[2], file
