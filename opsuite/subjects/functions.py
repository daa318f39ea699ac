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
# Any file may have a helper called `exp`, `qr` or `fft`, so the functions of these operators say little of it.
_OF_PLAIN_NAMES = {"accuracy": "elementwise", "linalg": "routine", "fft": ""}
"""Each with the feature that names a case's function, if it has several."""
FUNCTIONS = sorted(
    {name for op, operator in OPERATORS.items() if op not in _OF_PLAIN_NAMES for name in operator.functions}
    | {op for op, operator in OPERATORS.items() if operator.takes_whole_target}
)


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


def _plainly_named_in(namespace: Any, op: str) -> dict[str, Any]:
    """The file's own, or else those that it takes from JAX."""
    found = functions_in(namespace, OPERATORS[op].functions)
    libraries = {name: _module_of(function).partition(".")[0] for name, function in found.items()}
    own = {name: found[name] for name, library in libraries.items() if library not in ("jax", *_OF_THE_HOST)}
    return own or {name: found[name] for name, library in libraries.items() if library == "jax"}


class Functions(Subject):
    precedence = 4
    defines = f"any of {', '.join(FUNCTIONS)}; or another function of `jax.lax`, such as exp, fft or linalg's qr"
    traits = Traits(varies_settings=False)

    def __init__(self, target: Target, namespace: Any):
        self.members = own_functions_in(namespace) or functions_in(namespace)
        domain = declared_domain(target, namespace)
        named = [op for op in _OF_PLAIN_NAMES if op in domain.ops and domain.ops != tuple(OPERATORS)]
        ops = named if self.members else _OF_PLAIN_NAMES
        for op in ops:
            self.members = {**self.members, **_plainly_named_in(namespace, op)}
        # Other entry points lead to JAX itself, and a kernel need not check its arguments unless it says so.
        left_out = ("doors", "invalid") if domain.contexts == CONTEXTS else ("doors",)
        self.domain = dataclasses.replace(
            domain,
            ops=[op for op in domain.ops if {op, *OPERATORS[op].functions} & set(self.members)],
            contexts=[kind for kind in domain.contexts if kind not in left_out],
        )
        for op, feature in _OF_PLAIN_NAMES.items():
            if feature and (own := [name for name in OPERATORS[op].functions if name in self.members]):
                # A case of another operator has no such feature.
                self.domain = dataclasses.replace(self.domain, where={feature: [*own, False], **self.domain.where})

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        has_any = functions_in(namespace) or any(_plainly_named_in(namespace, op) for op in _OF_PLAIN_NAMES)
        return cls(target, namespace) if has_any else None
