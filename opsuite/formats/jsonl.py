"""opsuite's own cases, one JSON object a line, as `opsuite list` writes them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.errors import InputError
from opsuite.formats.base import Entry, ReadOptions
from opsuite.formats.text import read_lines


def recognise(path: Path, text: str) -> bool:
    return path.suffix.lower() == ".jsonl" or bool(re.match(r'(\s*#.*\n)*+\s*\{.*"(op|geometry)"\s*:', text))


def read(path: Path, options: ReadOptions) -> Iterator[Entry]:
    for where, line in read_lines(path):
        if line.strip()[:1] in ("", "#"):
            continue
        try:
            yield Case.from_json(json.loads(line))
        except json.JSONDecodeError as error:
            raise InputError(f"{where}: not one JSON case a line: {error.msg} at column {error.colno}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{where}: {error}") from None
