"""The conformance set. Its files are written once, by `python -m maintenance.conformance`, and never changed."""

import functools
import gzip
import json
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.datasets.dataset import Dataset
from opsuite.datasets.rows import values
from opsuite.errors import InputError

FOLDER = Path(__file__).with_name("conformance_sets")
NEWEST = 2
# For each profile and version: its file, and how many of that file's first cases it has.
PROFILES = {
    ("first-light", 1): ("first-light-1", 150),
    ("default", 1): ("full-1", 1400),
    ("full", 1): ("full-1", 4200),
    ("first-light", 2): ("first-light-2", 200),
    ("default", 2): ("full-2", 1600),
    ("full", 2): ("full-2", 4500),
}


@functools.cache
def _lines(stem: str) -> list[bytes]:
    return gzip.decompress((FOLDER / f"{stem}.jsonl.gz").read_bytes()).splitlines()


def profile(text: str) -> tuple[str, Dataset]:
    """From `NAME` or `NAME@VERSION`: its name with its version, and its cases."""
    name, _, version = text.partition("@")
    by_name = {f"{name}@{version}": place for (name, version), place in PROFILES.items()}
    if (full := f"{name}@{version or NEWEST}") not in by_name:
        raise InputError(f"there is no profile {text!r:.40}; choose from {', '.join(by_name)}")
    stem, count = by_name[full]

    def build(number: int) -> Case:
        # The first sets leave out a data version of 1.
        return Case.from_json({"data_version": 1} | json.loads(_lines(stem)[number]) | {"label": f"{full}/{number}"})

    return full, Dataset(f"conform-{name}", build, values(number=range(count)), origin=f"opsuite: the profile {full}")


DATASETS = tuple(profile(name)[1] for name, version in PROFILES if version == NEWEST)
