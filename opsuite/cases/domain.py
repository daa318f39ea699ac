"""The cases that a session may draw, or that a target takes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from opsuite.cases import needs
from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, Need
from opsuite.errors import InputError
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.ops.base import CONTEXTS
from opsuite.ops.kernel.signature import Signature
from opsuite.program.dtypes import DTYPES, canonical
from opsuite.program.records import Json
from opsuite.steps.contraction import Contraction


@dataclasses.dataclass(frozen=True, kw_only=True)
class Domain:
    """A set of cases. The default holds them all."""

    ops: Sequence[str] = tuple(OPERATORS)
    dtypes: Sequence[str] = tuple(DTYPES)
    """Of the operands."""
    result_dtypes: Sequence[str] | None = None
    """None is the same as `dtypes`."""
    ranks: Sequence[int] | None = None
    """Of every operand."""
    multiple: int = 1
    """Divides every size of every operand. Above 1 it also rules out empty operands."""
    contexts: Sequence[str] = CONTEXTS
    devices: int = 8
    """The largest mesh."""
    platform: str | None = None
    """What the cases will run on, where that is known. It decides which libraries' own algorithms are drawn."""
    where: Mapping[str, Need] = dataclasses.field(default_factory=dict)
    """Further needs, on features."""
    signature: Signature | None = None
    """Of the target's kernel. It comes from the target, and is not for users to give."""

    def __post_init__(self) -> None:
        for name in ("ops", "dtypes", "result_dtypes", "ranks", "contexts"):
            value = getattr(self, name)
            if value is not None:
                values = value if isinstance(value, list | tuple | set | frozenset | range) else [value]
                object.__setattr__(self, name, tuple(map(canonical, values) if "dtypes" in name else values))
        for name, known in (("ops", tuple(OPERATORS)), ("contexts", CONTEXTS), ("ranks", tuple(range(17)))):
            for value in getattr(self, name) or ():
                if value not in known:
                    raise InputError(f"{name} has {value!r}; choose from {', '.join(map(str, known))}")
        if type(self.multiple) is not int or self.multiple < 1:
            raise InputError(f"multiple={self.multiple!r} must be a positive integer")
        if type(self.devices) is not int or self.devices < 0:
            raise InputError(f"devices={self.devices!r} must be a number of devices")
        object.__setattr__(self, "where", needs.checked(Condition(self.where)).needs)

    @classmethod
    def from_json(cls, data: Any, further_keys: Sequence[str] = ()) -> "Domain":
        """`further_keys` are those that the caller has taken out to read itself. A refusal lists them too."""
        names = [field.name for field in dataclasses.fields(cls) if field.name != "signature"]
        if not isinstance(data, Mapping) or data.keys() - names:
            raise InputError(
                f"a domain is a dict with keys from {', '.join([*names, *further_keys])}, not {data!r:.200}"
            )
        return cls(**data)

    def to_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if name != "signature"} | {"where": dict(self.where)}

    @property
    def results(self) -> Sequence[str]:
        return self.dtypes if self.result_dtypes is None else self.result_dtypes

    def results_of(self, op: str) -> Sequence[str]:
        own = OPERATORS[op].result_dtypes
        return [name for name in own if name in self.results] or own or self.results

    def contexts_of(self, op: str) -> list[str]:
        """The kinds of context that may be drawn around `op`."""
        return [k for k in OPERATORS[op].contexts if k in self.contexts and (k != "sharding" or self.devices > 1)]

    def __and__(self, other: "Domain") -> "Domain":
        def common(a: Sequence[Any] | None, b: Sequence[Any] | None) -> Any:
            if a is None:
                return b
            if b is None:
                return a
            return [item for item in a if item in b]

        for name in self.where.keys() & other.where.keys():
            if self.where[name] != other.where[name]:
                raise InputError(f"one domain asks for {name}={self.where[name]} and the other for {other.where[name]}")
        return Domain(
            ops=common(self.ops, other.ops),
            dtypes=common(self.dtypes, other.dtypes),
            result_dtypes=common(self.results, other.results),
            ranks=common(self.ranks, other.ranks),
            multiple=math.lcm(self.multiple, other.multiple),
            contexts=common(self.contexts, other.contexts),
            devices=min(self.devices, other.devices),
            platform=self.platform or other.platform,
            where={**self.where, **other.where},
            signature=self.signature or other.signature,
        )

    def excludes(self, case: Case) -> str | None:
        """Why `case` lies outside, if it does."""
        if case.op not in self.ops:
            return f"operator {case.op}"
        for kind in case.kinds:
            if kind not in self.contexts:
                return f"context {kind}"
        if case.dtype not in self.dtypes:
            return f"dtype {case.dtype}"
        # A kernel declares its other dtypes itself.
        if case.op in BUILT_IN and (reason := self._excludes_types(case)):
            return reason
        for n in case.context.neighbours:
            if n.dtype and n.dtype not in (*self.dtypes, *self.results):
                return f"dtype {n.dtype}"
        if math.prod(case.plan.mesh) > max(self.devices, 1):
            return f"more than {self.devices} devices"
        if self.where and not Condition(self.where).holds(case.features):
            barred = [name for name, need in self.where.items() if need is False and name in case.features]
            return f"a case with `{barred[0]}`" if barred else f"anything but {Condition(self.where)}"
        return None

    def _excludes_types(self, case: Case) -> str | None:
        use = case.plan.uses[0]
        operands = [node for node in use.operands[:2] if not case.geometry.dtype]
        for dtype in (operand.type.dtype for operand in operands if not case.plan.role_of(operand)):
            if dtype not in self.dtypes:
                return f"dtype {dtype}"
        # Of a vendor operator, a target's function sees the operands of the contractions inside.
        inner = [operand for node in use.nodes if isinstance(node.step, Contraction) for operand in node.operands[:2]]
        for type in (operand.type for operand in inner or use.operands[:2]):
            if case.rhs_dtype and type.dtype not in self.dtypes:  # A convolution converts operands of two types.
                return f"dtype {type.dtype}"
            if self.ranks is not None and type.rank not in self.ranks:
                return f"rank {type.rank}"
            if self.multiple > 1 and any(size == 0 or size % self.multiple for size in type.shape):
                return f"sizes that are not multiples of {self.multiple}"
        if case.geometry.dtype:  # Any graph may hold masks and indices.
            if others := set(case.plan.dtypes) - {*self.dtypes, *self.results, "bool", "int32"}:
                return f"dtype {min(others)}"
        elif case.geometry.operator.chooses_result_dtype and case.plan.result_dtype not in self.results_of(case.op):
            return f"result dtype {case.plan.result_dtype}"
        return None
