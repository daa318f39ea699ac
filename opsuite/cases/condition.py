"""A requirement on features: when a fault shows, or what a target takes."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from opsuite.errors import InputError
from opsuite.program.features import Features

Need = bool | int | str | list[Any] | dict[str, int]
"""A value to equal, a list of values to be among, or a range such as `{"min": 9}`."""


def meets(need: Need, value: bool | int | str) -> bool:
    if isinstance(need, dict):
        return type(value) is int and need.get("min", value) <= value <= need.get("max", value)
    if isinstance(need, bool):
        return need == (value is not False)
    return any(value == option and type(value) is type(option) for option in listed(need))


def listed(need: Need) -> list[Any]:
    """The values that a need other than a range allows."""
    return need if isinstance(need, list) else [need]


@dataclasses.dataclass(frozen=True)
class Condition:
    """Holds where every need is met."""

    needs: Mapping[str, Need] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.needs, Mapping):
            raise InputError(f"a condition maps features to values, and {self.needs!r:.60} does not")
        for name, need in self.needs.items():
            is_range = isinstance(need, dict) and need.keys() <= {"min", "max"}
            if not (isinstance(need, int | str | list) or (is_range and all(type(n) is int for n in need.values()))):
                raise InputError(f"{name}={need!r:.60} must be a value, a list, or a range with min or max")

    def __hash__(self) -> int:
        return hash(json.dumps(self.to_json(), sort_keys=True))

    @classmethod
    def from_json(cls, data: Any) -> "Condition":
        return cls(data)

    def to_json(self) -> dict[str, Need]:
        return dict(self.needs)

    def holds(self, features: Features) -> bool:
        return all(meets(need, features.get(name, False)) for name, need in self.needs.items())

    def __str__(self) -> str:
        return " and ".join(_phrase(name, need) for name, need in self.needs.items()) or "nothing in particular"


def _phrase(name: str, need: Need) -> str:
    if isinstance(need, bool):
        return name if need else f"not {name}"
    if isinstance(need, dict):
        return " and ".join(f"{name} {'>=' if end == 'min' else '<='} {n}" for end, n in need.items())
    options = listed(need)
    return f"{name} = {options[0]}" if len(options) == 1 else f"{name} in ({', '.join(map(str, options))})"
