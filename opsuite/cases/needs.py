"""Conditions as people write and read them: checked against the features that exist, and told in words."""

import difflib
import math
from collections.abc import Collection, Iterator
from typing import Literal

from opsuite.cases.condition import Condition, Need, listed
from opsuite.cases.features import declared
from opsuite.errors import InputError, require
from opsuite.ops import OPERATORS
from opsuite.ops.base import Options
from opsuite.ops.kernel import features as kernel_features
from opsuite.program.dtypes import DTYPES, canonical
from opsuite.program.features import Feature

Wording = Literal["full", "report", "title"]
"""Only `full` names features. A `report` has none of opsuite's own terms, and a `title` is short, plain text."""


def checked(condition: Condition) -> Condition:
    """With dtypes spelt as features spell them. Refuses a need that no case can meet, which would go unnoticed."""
    result = Condition({name: _checked(_feature(name), need) for name, need in condition.needs.items()})
    ops = [op for op in OPERATORS if op in listed(result.needs.get("op", op))]
    for name, need in result.needs.items():
        if ops and need is not False:
            require(any(_feature_of(op, name) for op in ops), f"{name} is no feature of {' or '.join(ops)}")
    return result


def _feature(name: str) -> Feature:
    if feature := declared().get(name) or kernel_features.named(str(name)):
        return feature
    near = difflib.get_close_matches(str(name).lower(), declared(), 1)
    hint = f"did you mean {near[0]!r}?" if near else "docs/features.md lists them"
    raise InputError(f"there is no feature {name!r}; {hint}")


def _feature_of(op: str, name: str) -> Feature | None:
    own = kernel_features.named(name) if op == "kernel" else None
    return own or declared(op).get(name)


def _checked(feature: Feature, need: Need) -> Need:
    name = feature.name
    require(need not in ([], {}), f"{name} lists no value")
    if isinstance(need, list):
        return [_checked(feature, item) for item in need]
    given = int if isinstance(need, dict) else type(need)
    noun = {bool: "true or false", int: "a number", str: "a name"}[feature.type]
    require(given in (bool, feature.type), f"the feature {name!r} is {noun}, and cannot be {need!r:.60}")
    if isinstance(need, dict):
        require(need.get("min", 0) <= need.get("max", math.inf), f"{name} has a min above its max")
    if isinstance(need, str) and feature.values is DTYPES:
        return canonical(need)
    if isinstance(need, str) and (values := _values(feature)):
        require(need in values, f"{name}={need!r:.40} must be one of {', '.join(values)}")
    return need


def _values(feature: Feature) -> Collection[str]:
    if feature.name in ("door", "mistake"):
        return sorted(set(_other_calls(feature.name)))
    return feature.values


def _other_calls(kind: str) -> Iterator[str]:
    """The names of the doors, or of the mistakes. Each geometry says its own, and the corners have them all."""
    for operator in OPERATORS.values():
        for example in operator.corners.values():
            geometry, *dtypes = example if isinstance(example, tuple) else (example,)
            options = Options(**dict(zip(("dtype", "result_dtype"), dtypes)))  # type: ignore[arg-type]
            operands = [spec.name for spec in geometry.operands(options)]
            yield from geometry.doors(operands, options) if kind == "door" else geometry.mistakes(operands, options)


def in_words(condition: Condition, wording: Wording = "full") -> list[str]:
    """A clause for each need, but the operator."""
    op = condition.needs.get("op")
    features = declared() | declared(op) if isinstance(op, str) and op in OPERATORS else declared()
    clauses = []
    for name, need in condition.needs.items():
        feature = features.get(name) or kernel_features.named(name)
        if not feature:
            clauses.append(str(Condition({name: need})))
        elif name != "op":
            clauses.append(_clause(feature, need, wording))
    if wording == "title":
        return [clause.replace("`", "") for clause in clauses]
    return clauses


def _clause(feature: Feature, need: Need, wording: Wording) -> str:
    subject = _in_a_sentence(_about(feature, wording))
    if isinstance(need, bool) and feature.type is bool:
        return subject if need else _in_a_sentence(feature.otherwise or f"It is not so that {subject}")
    if wording == "full" and feature.type is int and feature.name in declared():
        subject += f" (`{feature.name}`)"
    if isinstance(need, bool):
        return f"{subject} is given" if need else f"{subject} is not given"
    if not isinstance(need, dict):
        return f"{subject} is {' or '.join(map(str, listed(need)))}"
    if need.get("min") == need.get("max"):
        return f"{subject} is {need.get('min')}"
    ends = [f"at least {bound}" if end == "min" else f"at most {bound}" for end, bound in need.items()]
    return f"{subject} is {' and '.join(ends)}"


def _about(feature: Feature, wording: Wording) -> str:
    if wording == "report":
        return feature.for_outsiders or feature.about
    if wording == "title":
        return feature.about.removeprefix("Along some axis, ")
    return feature.about


def _in_a_sentence(about: str) -> str:
    return about[0].lower() + about[1:].removesuffix(".")
