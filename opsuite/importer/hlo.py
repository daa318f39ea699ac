"""HLO text as StableHLO, by XLA's own parser and converter."""

import re

from opsuite import internals
from opsuite.importer import meshes
from opsuite.importer.refusal import Refused

_HEADER = re.compile(r"(?m)^\s*(?:HloModule|ENTRY)\s")
_ALL_TO_ALL_ALONG = re.compile(r"(\) all-to-all\(.*?replica_groups=)(mesh\[[^]]*\]) (\{[^}]*\})")


def is_hlo(text: str) -> bool:
    return bool(_HEADER.search(text[: 1 << 20]))


def _with_groups_listed(found: re.Match[str]) -> str:
    """Of an all-to-all of tuples along mesh axes, the converter makes an operation that does not verify."""
    groups = meshes.groups_along(found[3], meshes.mesh_in(found[2]))
    return found[1] + str(groups).replace("[", "{").replace("]", "}")


def to_stablehlo(text: str) -> bytes:
    try:
        module = internals.parsed_hlo(text)  # What is wrong with it is said of the text as it was written.
        if _ALL_TO_ALL_ALONG.search(text):
            module = internals.parsed_hlo(_ALL_TO_ALL_ALONG.sub(_with_groups_listed, text))
        return internals.hlo_as_stablehlo(module)
    except RuntimeError as error:
        raise Refused.by_parser(error, r"(\d+):\d+: error: (.*)") from None
