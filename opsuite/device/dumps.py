"""The modules that XLA writes between its passes."""

import dataclasses
import re
from pathlib import Path

_AFTER_A_PASS = re.compile(r"\.\d+\.([^.]+)\.after_([^.]+)\.before_([^.]+)\.txt$")


@dataclasses.dataclass(frozen=True)
class Dumped:
    """The module between two passes of a pipeline."""

    path: Path
    pipeline: str
    after: str
    before: str


def dump_options(folder: str, every: bool = False) -> dict[str, str]:
    """Those that have XLA write the module there after each pass that changes it, or after `every` pass."""
    return {"xla_dump_to": folder, "xla_dump_hlo_pass_re": ".+" if every else ".*"}


def dumped_passes(folder: Path) -> list[Dumped]:
    """In order."""
    paths = sorted(folder.iterdir())
    return [Dumped(path, *found.groups()) for path in paths if (found := _AFTER_A_PASS.search(path.name))]
