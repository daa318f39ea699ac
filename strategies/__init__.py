"""Hypothesis strategies for cases, geometries, sizes and partitions. Import `opsuite.strategies`."""

from collections.abc import Callable
from typing import Any

from opsuite.ops import BUILT_IN

_PLAIN = ["cases", "geometries", "sizes", "partitions"]
__all__ = [*_PLAIN, *(f"{op}_cases" for op in BUILT_IN)]


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from opsuite.strategies import public  # A session draws without Hypothesis, and need not wait for it.

    return getattr(public, name) if name in _PLAIN else public.cases_of(name.removesuffix("_cases"))


def __dir__() -> list[str]:
    return list(__all__)
