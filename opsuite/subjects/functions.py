"""A target's own versions of functions of `jax.lax` and `jax.nn`."""

import dataclasses
from typing import Any, Self

from opsuite.ops import OPERATORS
from opsuite.ops.base import CONTEXTS
from opsuite.protocol.target import Target
from opsuite.results.environment import Traits
from opsuite.subjects.base import Subject, declared_domain

FUNCTIONS = sorted(
    {name for operator in OPERATORS.values() for name in operator.functions}
    | {op for op, operator in OPERATORS.items() if operator.takes_whole_target}
)


def functions_in(namespace: Any) -> dict[str, Any]:
    return {name: function for name in FUNCTIONS if callable(function := getattr(namespace, name, None))}


def own_functions_in(namespace: Any) -> dict[str, Any]:
    """Without those that were merely imported from JAX."""
    return {
        name: function
        for name, function in functions_in(namespace).items()
        if not (getattr(function, "__module__", None) or "").startswith(("jax._src.lax", "jax._src.nn"))
    }


class Functions(Subject):
    precedence = 4
    defines = f"any of {', '.join(FUNCTIONS)}"
    traits = Traits(varies_settings=False)

    def __init__(self, target: Target, namespace: Any):
        self.members = own_functions_in(namespace) or functions_in(namespace)
        domain = declared_domain(target, namespace)
        # Other entry points lead to JAX itself, and a kernel need not check its arguments unless it says so.
        left_out = ("doors", "invalid") if domain.contexts == CONTEXTS else ("doors",)
        self.domain = dataclasses.replace(
            domain,
            ops=[op for op in domain.ops if {op, *OPERATORS[op].functions} & set(self.members)],
            contexts=[kind for kind in domain.contexts if kind not in left_out],
        )

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        return cls(target, namespace) if functions_in(namespace) else None
