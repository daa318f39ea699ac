"""A target's own versions of functions of `jax.lax` and `jax.nn`."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from opsuite.ops import OPERATORS
from opsuite.ops.base import CONTEXTS
from opsuite.protocol.target import Target
from opsuite.results.environment import Traits
from opsuite.subjects.base import Subject, declared_domain

_OF_THE_HOST = ("", "builtins", "math", "_operator", "numpy", "scipy")
_SWEEP = OPERATORS["accuracy"]
FUNCTIONS = sorted(
    {name for operator in OPERATORS.values() if operator is not _SWEEP for name in operator.functions}
    | {op for op, operator in OPERATORS.items() if operator.takes_whole_target}
)
"""Apart from the elementwise ones. Any file may have a helper called `exp` or `div`, so those say little of it."""


def functions_in(namespace: Any, names: Sequence[str] = FUNCTIONS) -> dict[str, Any]:
    return {name: function for name in names if callable(function := getattr(namespace, name, None))}


def own_functions_in(namespace: Any) -> dict[str, Any]:
    """Without those that were merely imported from JAX."""
    return {
        name: function
        for name, function in functions_in(namespace).items()
        if not _module_of(function).startswith(("jax._src.lax", "jax._src.nn"))
    }


def _module_of(function: Any) -> str:
    return getattr(function, "__module__", None) or ""


def _elementwise_in(namespace: Any) -> dict[str, Any]:
    """The file's own, or else those that it takes from JAX."""
    found = functions_in(namespace, _SWEEP.functions)
    libraries = {name: _module_of(function).partition(".")[0] for name, function in found.items()}
    own = {name: found[name] for name, library in libraries.items() if library not in ("jax", *_OF_THE_HOST)}
    return own or {name: found[name] for name, library in libraries.items() if library == "jax"}


class Functions(Subject):
    precedence = 4
    defines = f"any of {', '.join(FUNCTIONS)}; or an elementwise function of `jax.lax`, such as exp"
    traits = Traits(varies_settings=False)

    def __init__(self, target: Target, namespace: Any):
        self.members = own_functions_in(namespace) or functions_in(namespace)
        domain = declared_domain(target, namespace)
        names_sweeps = _SWEEP.name in domain.ops and domain.ops != tuple(OPERATORS)
        if names_sweeps or not self.members:
            self.members = {**self.members, **_elementwise_in(namespace)}
        # Other entry points lead to JAX itself, and a kernel need not check its arguments unless it says so.
        left_out = ("doors", "invalid") if domain.contexts == CONTEXTS else ("doors",)
        self.domain = dataclasses.replace(
            domain,
            ops=[op for op in domain.ops if {op, *OPERATORS[op].functions} & set(self.members)],
            contexts=[kind for kind in domain.contexts if kind not in left_out],
        )
        if swept := [name for name in _SWEEP.functions if name in self.members]:
            # A case of another operator has no such feature.
            self.domain = dataclasses.replace(self.domain, where={"elementwise": [*swept, False], **domain.where})

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        return cls(target, namespace) if functions_in(namespace) or _elementwise_in(namespace) else None
