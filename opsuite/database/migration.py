"""Brings what any release has stored into the present format. Nothing else knows of an older one.

It works on JSON as it is read, so a file stays as it is until its record changes.
"""

import re
from typing import Any

from opsuite.cases.case import DATA_VERSION
from opsuite.errors import InputError
from opsuite.program.records import Json
from opsuite.results.symptoms import normalised

FORMAT = 2
_QUOTED_FOLDER = re.compile(r"""(?<= ['"])[^"\n]*?/(?=[^/\n]*?['"])""")


class NewerFormat(InputError):
    """Written by a later opsuite. It is never read, changed or removed."""


def finding(stored: Any) -> Json:
    """The fields of a finding's file."""
    format, fields = _opened(stored)
    data_version = fields.pop("data_version", None)
    if type(data_version) is not int:
        raise InputError("it has no data_version")
    if data_version > DATA_VERSION:
        raise NewerFormat(f"its data is of version {data_version}; upgrade opsuite")
    if format == FORMAT:
        return fields
    fields = {name: value for name, value in fields.items() if value}
    try:
        _version_cases(fields, "case", "original", "others")
        _version_cases(fields.get("variation", {}), "nearest_pass")
        _version_cases(fields.get("flaky", {}), "before", "beside")
        fields["outcome"].get("evidence", {}).pop("fill_index", None)
        _add_rules(fields)
        _add_present_symptom(fields)
    except (AttributeError, KeyError, TypeError):
        pass  # The file is damaged, and decoding it will name the field at fault.
    return fields


def record(stored: Any) -> Json:
    """The fields of a sighting's file, or a run's."""
    format, fields = _opened(stored)
    if format < FORMAT:
        _version_cases(fields, "cases")
    return fields


def case(stored: Any) -> Any:
    """A case that opsuite wrote. Releases left out a data version of 1, where a person leaves out the newest."""
    if isinstance(stored, dict):
        return {"data_version": 1} | stored
    return stored


def _opened(stored: Any) -> tuple[int, Json]:
    if not isinstance(stored, dict) or type(stored.get("format")) is not int:
        raise InputError("it has no format number")
    fields = dict(stored)
    format = fields.pop("format")
    if format > FORMAT:
        raise NewerFormat(f"it is of format {format}, and this opsuite reads up to {FORMAT}; upgrade opsuite")
    return format, fields


def _version_cases(fields: Json, *names: str) -> None:
    for name in names:
        if isinstance(fields.get(name), list):
            fields[name] = [case(item) for item in fields[name]]
        elif name in fields:
            fields[name] = case(fields[name])


def _add_rules(fields: Json) -> None:
    """The first release matched by the condition that it told, and did not test that both ways."""
    if "rules" in fields or "conditions" not in fields or fields.get("known", {}).get("catalogue"):
        return
    fields["rules"] = fields["conditions"]
    if "variation" in fields:
        fields["variation"]["exact"] = False


def _add_present_symptom(fields: Json) -> None:
    """An earlier release may have left in an error's text what varies from case to case, such as part of a path."""
    outcome = fields["outcome"]
    if outcome["verdict"] != "error" and not outcome["specific"]:
        return
    message, opening, function = outcome["symptom"].partition(" (in ")
    wordings = [message]
    summary = outcome["summary"]
    quoted = _QUOTED_FOLDER.findall(summary + "\n" + outcome["evidence"].get("log", ""))
    for folder in sorted(quoted, key=len, reverse=True):
        summary = summary.replace(folder, "")
    if outcome["verdict"] == "error" and summary != outcome["summary"]:
        wordings.append(summary)
    symptoms = [*fields.get("symptoms", []), *(normalised(text) + opening + function for text in wordings)]
    fields["symptoms"] = [symptom for symptom in dict.fromkeys(symptoms) if symptom != outcome["symptom"]]
