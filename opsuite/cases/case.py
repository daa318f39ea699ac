"""The one value that every part of opsuite passes around."""

import dataclasses
import functools
import hashlib
import json
from typing import Any

from opsuite.cases.context import Context
from opsuite.cases.features import features_of
from opsuite.cases.lowering import Plan
from opsuite.errors import require
from opsuite.ops import OPERATORS
from opsuite.ops.base import Geometry, Options
from opsuite.program import records
from opsuite.program.dtypes import DTYPES, canonical
from opsuite.program.features import Features

DATA_VERSION = 2
"""The newest."""
_BARE = Context()
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclasses.dataclass(frozen=True)
class Case:
    """One thing to check. It holds no arrays: its data follows from `seed`."""

    geometry: Geometry
    dtype: str = "float32"
    result_dtype: str | None = None
    """`preferred_element_type`."""
    rhs_dtype: str | None = None
    """The second operand's dtype, where it differs from `dtype`."""
    context: Context = _BARE
    seed: int = 0
    label: str = dataclasses.field(default="", compare=False)
    """The name that a file or dataset gave it. It is no part of the case's identity."""
    data_version: int = DATA_VERSION
    """Names the fills that make its data. Once released, a version never changes what it gives."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", canonical(self.geometry.dtype or self.dtype))
        for name in ("result_dtype", "rhs_dtype"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, canonical(getattr(self, name)))
        if self.rhs_dtype == self.dtype:
            object.__setattr__(self, "rhs_dtype", None)
        if self.result_dtype == self.dtype and not self.rhs_dtype:
            object.__setattr__(self, "result_dtype", None)
        require(0 <= self.seed < 2**32, f"seed={self.seed} must be from 0 to 2**32 - 1")
        known = 1 <= self.data_version <= DATA_VERSION
        require(known, f"data_version={self.data_version} is not one that this opsuite knows; upgrade opsuite")
        _ = self.geometry.operands(self.options) if self.context is _BARE or self.context == _BARE else self.plan

    def __reduce__(self) -> tuple[Any, ...]:
        return Case.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"Case.from_json({self.to_json()!r})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # Or Hypothesis would print every field, defaults included.

    @property
    def op(self) -> str:
        return self.geometry.op

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of context that are in use."""
        return self.geometry.kinds + self.context.kinds

    @property
    def options(self) -> Options:
        return Options(self.dtype, self.rhs_dtype, self.result_dtype, self.context.precision)

    @functools.cached_property
    def plan(self) -> Plan:
        return Plan(self.geometry, self.options, self.context)

    @functools.cached_property
    def features(self) -> Features:
        """The named facts that hold of this case."""
        return features_of(self.plan)

    @property
    def corners(self) -> list[str]:
        """Those that it reaches."""
        return [name for name in self.geometry.operator.corners if self.features.get(name)] + self.geometry.corners()

    @functools.cached_property
    def id(self) -> str:
        return self.id_without()

    def id_without(self, *fields: str) -> str:
        identity = {key: value for key, value in self._json.items() if key not in ("label", *fields)}
        if self.data_version == 1:  # These cases had their ids before there were versions.
            identity.pop("data_version", None)
        return hashlib.sha256(_sorted_json(identity).encode()).hexdigest()[:12]

    @functools.cached_property
    def _json(self) -> dict[str, Any]:
        return self.to_json()

    @property
    def name(self) -> str:
        """One readable line."""
        types = ",".join(DTYPES[name].short for name in (self.dtype, self.rhs_dtype) if name)
        types += f"->{DTYPES[self.result_dtype].short}" if self.result_dtype else ""
        return f"{self.op} {types} {self.geometry.describe()} {self.context.describe()}".strip()

    def to_json(self) -> dict[str, Any]:
        return {"op": self.op, **records.encode(self), "dtype": self.dtype, "data_version": self.data_version}

    @staticmethod
    def from_json(data: Any) -> "Case":
        """The case that `to_json` wrote. Raises `CaseError` with the field at fault."""
        require(isinstance(data, dict), f"a case must be a JSON object, not {data!r:.60}")
        fields = records.hints(Case)
        op = data.get("op")
        require(isinstance(op, str) and op in OPERATORS, f"op={op!r:.60} must be one of {', '.join(OPERATORS)}")
        unknown = data.keys() - {"op", *fields}
        require(not unknown, f"a case has no field {min(unknown, default='')!r:.60}; it has op, {', '.join(fields)}")
        fields = fields | {"geometry": OPERATORS[op].geometry}
        given: dict[str, Any] = {"geometry": {}} | {key: value for key, value in data.items() if key != "op"}
        return Case(**{key: records.decode(fields[key], value, key) for key, value in given.items()})
